# What each function is told.

locals {
  # Every worker must agree on these, since any of them may change the ledger.
  shared_settings = merge(
    {
      DRUMBEAT_DEPLOYMENT       = var.deployment
      DRUMBEAT_ALLOW_RECIPIENTS = join(",", var.allow_recipients)
      DRUMBEAT_MAILGUN_DOMAIN   = var.mailgun_domain
      DRUMBEAT_MAILGUN_URL      = var.mailgun_url
      DRUMBEAT_RETRY_DELAY      = "${var.retry_delay_seconds}s"
      DRUMBEAT_MAX_ATTEMPTS     = tostring(var.max_attempts)
      DRUMBEAT_SEND_TIMEOUT     = "${var.send_timeout_seconds}s"
      DRUMBEAT_SNAPSHOT_TIMEOUT = "${var.snapshot_timeout_seconds}s"
      DRUMBEAT_FREQUENCY_CAP    = var.frequency_cap == "off" ? "" : var.frequency_cap
      DRUMBEAT_DOMAIN_PACE      = join(",", [for domain, pace in var.domain_pace : "${domain}=${pace}"])
    },
    { for name, lane in var.lanes : "${local.lane_prefixes[name]}PACE" => lane.pace },
    { for name, lane in var.lanes : "${local.lane_prefixes[name]}CONCURRENCY" => tostring(lane.concurrency) },
  )
  lane_prefixes = { for name in keys(var.lanes) : name => name == "email" ? "DRUMBEAT_" : "DRUMBEAT_${upper(name)}_" }

  pace_form = "[1-9]\\d{0,8}/([1-9]\\d*)?(ms|s|m|h|d)"

  secret_names = [
    "database_url", "mailgun_api_key", "mailgun_webhook_key", "secret", "slack_webhook_url", "audience_url", "redis_url", "events_url", "events_secret",
  ]

  managed_settings = concat(
    keys(local.shared_settings),
    [for key in local.secret_names : "DRUMBEAT_${upper(key)}"],
    [for queue in keys(local.queues) : "DRUMBEAT_${upper(queue)}_QUEUE_URL"],
    ["DRUMBEAT_EVENTS_TOPIC_ARN", "DRUMBEAT_RESULTS_BUCKET", "DRUMBEAT_PUBLIC_URL"],
  )

  function_secrets = {
    for name, function in local.functions : name => {
      for key in distinct(function.secrets) : "DRUMBEAT_${upper(key)}" => var.secret_arns[key] if contains(keys(var.secret_arns), key)
    }
  }

  environments = {
    for name, function in local.workers : name => merge(
      var.extra_environment,
      { for key, value in local.shared_settings : key => value if value != "" },
      local.function_secrets[name],
      { for queue in concat(function.consumes, function.feeds) : "DRUMBEAT_${upper(queue)}_QUEUE_URL" => aws_sqs_queue.work[queue].url },
      function.publishes_events ? { DRUMBEAT_EVENTS_TOPIC_ARN = aws_sns_topic.events.arn } : {},
      function.knows_results ? { DRUMBEAT_RESULTS_BUCKET = aws_s3_bucket.results.bucket } : {},
      var.create_gateway ? { DRUMBEAT_PUBLIC_URL = local.public_url } : {},
    )
  }
}
