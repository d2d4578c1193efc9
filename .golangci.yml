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
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, noctx, revive, unconvert]
  settings:
    # Outside tests, a package in apps/internal imports only from lower rows
    # and from its own folder:
    #
    #   row 3  app campaignfile
    #   row 2  schedule extract send notify gateway console crawl
    #   row 1  ledger access audience consent filter frontier provider
    #   row 0  clock config door logging memo metrics postgres message queue pace outbox sheet web
    #
    # Each rule closes one package to all of apps/internal except itself and the
    # rows above it. A new package needs a rule, and its name in the `above`
    # pattern of every lower row.
    depguard:
      rules:
        # Row 0
        clock:
          files:
            - &internal "**/apps/internal/**"
            - "!$test"
            - "!**/apps/internal/clock/**"
            - &above0 "!**/apps/internal/{ledger,access,audience,consent,filter,frontier,provider,schedule,extract,send,notify,gateway,console,crawl,app,campaignfile,testsite}/**"
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/clock, desc: &lower "import only from lower rows"}]
        config:
          files: [*internal, "!$test", "!**/apps/internal/config/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/config, desc: *lower}]
        door:
          files: [*internal, "!$test", "!**/apps/internal/door/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/door, desc: *lower}]
        logging:
          files: [*internal, "!$test", "!**/apps/internal/logging/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/logging, desc: *lower}]
        memo:
          files: [*internal, "!$test", "!**/apps/internal/memo/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/memo, desc: *lower}]
        metrics:
          files: [*internal, "!$test", "!**/apps/internal/metrics/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/metrics, desc: *lower}]
        postgres:
          files: [*internal, "!$test", "!**/apps/internal/postgres/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/postgres, desc: *lower}]
        message:
          files: [*internal, "!$test", "!**/apps/internal/message/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/message, desc: *lower}]
        queue:
          files: [*internal, "!$test", "!**/apps/internal/queue/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/queue, desc: *lower}]
        pace:
          files: [*internal, "!$test", "!**/apps/internal/pace/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/pace, desc: *lower}]
        outbox:
          files: [*internal, "!$test", "!**/apps/internal/outbox/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/outbox, desc: *lower}]
        sheet:
          files: [*internal, "!$test", "!**/apps/internal/sheet/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/sheet, desc: *lower}]
        web:
          files: [*internal, "!$test", "!**/apps/internal/web/**", *above0]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/web, desc: *lower}]

        # Row 1
        ledger:
          files:
            - *internal
            - "!$test"
            - "!**/apps/internal/ledger/**"
            - &above1 "!**/apps/internal/{schedule,extract,send,notify,gateway,console,crawl,app,campaignfile,testsite}/**"
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/ledger, desc: *lower}]
        access:
          files: [*internal, "!$test", "!**/apps/internal/access/**", *above1]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/access, desc: *lower}]
        audience:
          files: [*internal, "!$test", "!**/apps/internal/audience/**", *above1]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/audience, desc: *lower}]
        consent:
          files: [*internal, "!$test", "!**/apps/internal/consent/**", *above1]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/consent, desc: *lower}]
        filter:
          files: [*internal, "!$test", "!**/apps/internal/filter/**", *above1]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/filter, desc: *lower}]
        frontier:
          files: [*internal, "!$test", "!**/apps/internal/frontier/**", *above1]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/frontier, desc: *lower}]
        provider:
          files: [*internal, "!$test", "!**/apps/internal/provider/**", *above1]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/provider, desc: *lower}]

        # Row 2
        schedule:
          files:
            - *internal
            - "!$test"
            - "!**/apps/internal/schedule/**"
            - &above2 "!**/apps/internal/{app,campaignfile,testsite}/**"
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/schedule, desc: *lower}]
        extract:
          files: [*internal, "!$test", "!**/apps/internal/extract/**", *above2]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/extract, desc: *lower}]
        send:
          files: [*internal, "!$test", "!**/apps/internal/send/**", *above2]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/send, desc: *lower}]
        notify:
          files: [*internal, "!$test", "!**/apps/internal/notify/**", *above2]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/notify, desc: *lower}]
        gateway:
          files: [*internal, "!$test", "!**/apps/internal/gateway/**", *above2]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/gateway, desc: *lower}]
        console:
          files: [*internal, "!$test", "!**/apps/internal/console/**", *above2]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/console, desc: *lower}]
        crawl:
          files: [*internal, "!$test", "!**/apps/internal/crawl/**", *above2]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/crawl, desc: *lower}]

        # Row 3
        app:
          files: [*internal, "!$test", "!**/apps/internal/{app,testsite}/**"]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/app, desc: *lower}]
        campaignfile:
          files: [*internal, "!$test", "!**/apps/internal/campaignfile/**"]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/campaignfile, desc: *lower}]

        # Outside the rows. The sandbox and testenv check the rest, so they share no code with it.
        sandbox:
          files: [*internal, "!$test", "!**/apps/internal/{sandbox,testsite}/**"]
          deny: [{pkg: github.com/drumbeat-mail/drumbeat/apps/internal/sandbox, desc: "only tests and programs may use it"}]
        testenv:
          files: ["!$test", "!**/apps/internal/{testenv,testsite}/**"]
          deny:
            - {pkg: github.com/drumbeat-mail/drumbeat/apps/internal/testenv, desc: "only tests may use it"}
            - {pkg: github.com/drumbeat-mail/drumbeat/apps/internal/testsite, desc: "only tests may use it"}
        sandbox-stands-alone:
          list-mode: lax
          files: ["**/apps/internal/sandbox/**", "!$test"]
          allow: [github.com/drumbeat-mail/drumbeat/apps/internal/sandbox]
          deny: &project [{pkg: github.com/drumbeat-mail/drumbeat, desc: "import nothing of the project"}]
        testenv-stands-alone:
          list-mode: lax
          files: ["**/apps/internal/testenv/**", "!$test"]
          allow: [github.com/drumbeat-mail/drumbeat/apps/internal/testenv]
          deny: *project
