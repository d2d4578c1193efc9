# The table of functions. A function's settings, permissions, triggers and alarms all follow from its entry here.

locals {
  # A sender may start a call until its turn ends, and then needs time to record the answer.
  sender_turn_seconds    = 90
  sender_wrap_up_seconds = 5
  cold_start_seconds     = 15
  # For a single message's queries.
  instant_chores_seconds = 10
  # A request gives up after 10 s, and then needs time to say so.
  gateway_request_seconds = 15
  # The crawler starts requests for a shift, and then needs time to record the last.
  crawl_shift_seconds   = 60
  crawl_wrap_up_seconds = 15

  # Every worker but the crawler delivers its own notices, and so needs Slack. None starts with a cap and no Redis.
  common_secrets = concat(["database_url", "slack_webhook_url"], var.frequency_cap == "off" ? [] : ["redis_url"])
  event_secrets  = ["events_url", "events_secret"]
  sender_secrets = concat(local.common_secrets, ["audience_url", "redis_url", "secret"])

  instant_queues  = [for name in local.instant_lanes : "instant-${name}"]
  delivery_queues = local.creates_ses_events ? [local.delivery_queue] : []

  # `settings` names the groups in local.setting_groups that the function gets. Its providers' settings and secrets
  # follow from the channels in `sends_on` and `settles_on`, and from `hears_from`, the providers whose posts it checks.
  function_defaults = {
    lane             = null
    sends_on         = []
    settles_on       = []
    hears_from       = []
    consumes         = []
    feeds            = []
    ticks            = false
    settings         = ["shared"]
    runs_commands    = false
    takes_dead       = false
    publishes_events = true
    knows_results    = false
    writes_results   = false
    concurrency      = null
    disk_mb          = 512
  }
  workers = merge(
    {
      scheduler = merge(local.function_defaults, {
        program   = "scheduler"
        memory_mb = 512
        # Settling one lost answer takes up to two look-ups.
        timeout       = 60 + 2 * var.send_timeout_seconds
        ticks         = true
        settles_on    = local.lanes_on
        feeds         = concat(["extract", local.crawl_queue], local.lanes_on, local.instant_queues)
        secrets       = concat(local.common_secrets, local.event_secrets)
        knows_results = true
      })
      extractor = merge(local.function_defaults, {
        program   = "extractor"
        memory_mb = 1024
        # An audience passes through the disk: 20 million IDs of the longest kind are 2.8 GB.
        disk_mb          = 4096
        timeout          = var.snapshot_timeout_seconds + 60
        consumes         = ["extract", local.retry_queue]
        feeds            = local.lanes_on
        secrets          = concat(local.common_secrets, ["audience_url", "redis_url"]) # the console's plans read the blocklist
        publishes_events = false
      })
      notifier = merge(local.function_defaults, {
        program   = "notifier"
        memory_mb = 1024
        # A result file is written to disk first: 20 million IDs of the longest kind are 2.8 GB.
        timeout    = 900
        disk_mb    = 4096
        ticks      = true
        takes_dead = true
        consumes   = local.delivery_queues
        # It copies an event that is about to expire to the back of the queue.
        feeds          = local.delivery_queues
        secrets        = concat(local.common_secrets, local.event_secrets)
        knows_results  = true
        writes_results = true
      })
      # It reads strangers' pages, so it has the database and nothing else.
      crawler = merge(local.function_defaults, {
        program   = "crawler"
        memory_mb = 512
        # Its 32 requests may each bring a body of 50 MiB.
        disk_mb          = 2048
        timeout          = local.cold_start_seconds + local.crawl_shift_seconds + var.crawl_timeout_seconds + local.crawl_wrap_up_seconds
        settings         = ["crawler"]
        consumes         = [local.crawl_queue]
        secrets          = ["database_url"]
        publishes_events = false
      })
    },
    {
      for name, lane in var.lanes : "sender-${name}" => merge(local.function_defaults, {
        program     = "sender"
        memory_mb   = 512
        timeout     = local.cold_start_seconds + local.sender_turn_seconds + var.send_timeout_seconds + local.sender_wrap_up_seconds
        lane        = name
        sends_on    = [name]
        consumes    = [name]
        feeds       = [local.retry_queue]
        secrets     = concat(local.sender_secrets, local.event_secrets)
        concurrency = lane.concurrency
      })
    },
    {
      for name in var.create_api ? ["instant"] : [] : "sender-${name}" => merge(local.function_defaults, {
        program   = "sender"
        memory_mb = 512
        # A look-up in the provider's log, and then a call.
        timeout          = local.cold_start_seconds + local.instant_chores_seconds + 2 * var.send_timeout_seconds + local.sender_wrap_up_seconds
        lane             = name
        sends_on         = local.instant_lanes
        consumes         = local.instant_queues
        feeds            = local.instant_queues # with a fallback on another channel
        secrets          = local.sender_secrets
        publishes_events = false
        # With any less, Lambda would throttle its own pollers, and that uses up receipts.
        concurrency = length(local.instant_queues) * var.instant_concurrency
      })
    },
  )

  gateway_defaults = merge(local.function_defaults, {
    program          = "gateway"
    memory_mb        = 256
    timeout          = local.cold_start_seconds + local.gateway_request_seconds
    settings         = ["gateway"]
    publishes_events = false
  })
  gateways = merge(
    {
      for name in var.create_gateway ? ["gateway"] : [] : name => merge(local.gateway_defaults, {
        feeds       = local.instant_queues
        sends_on    = var.console_test_sends ? local.lanes_on : []
        hears_from  = keys(local.providers)
        secrets     = concat(["database_url", "audience_url", "secret"], var.console_test_sends ? ["redis_url"] : [])
        settings    = concat(["gateway"], var.console_test_sends ? ["shared", "test_sends"] : [])
        concurrency = var.gateway_concurrency
      })
    },
    # A send brings a post for every message. With a URL and places of their own, these cannot crowd out unsubscribes and the API.
    {
      for name in var.create_gateway && length(setintersection(local.posting_providers, local.providers_in_use)) > 0 ? ["webhooks"] : [] :
      name => merge(local.gateway_defaults, {
        hears_from  = local.posting_providers
        secrets     = ["database_url"]
        settings    = ["gateway", "webhooks"]
        concurrency = var.mailgun_webhook_concurrency
      })
    },
  )

  admins = {
    admin = merge(local.function_defaults, {
      program   = "admin"
      memory_mb = 2048
      timeout   = 900
      # A command's files pass through the disk.
      disk_mb       = 10240
      runs_commands = true
      sends_on      = local.lanes_on
      hears_from    = values(local.account_email_providers)
      secrets       = concat(local.sender_secrets, local.event_secrets)
      settings      = ["shared", "crawler", "gateway"]
      knows_results = true
    })
  }

  functions = merge(local.workers, local.gateways, local.admins)
}
