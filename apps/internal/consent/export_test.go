package consent

const RefusalsSQL = refusalsSQL
