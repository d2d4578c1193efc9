version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/drumbeat-mail/drumbeat]

linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, noctx, revive, unconvert]
