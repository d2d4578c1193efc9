mock_provider "aws" {
  source = "./tests/mocks"
}

# The zips are those of make dist, or the empty ones of scripts/terraform-check.sh.
variables {
  subnet_ids         = ["subnet-0a"]
  security_group_ids = ["sg-0a"]
  mailgun_domain     = "mg.example.com"
  alarm_emails       = ["oncall@example.com"]
  secret_arns = {
    database_url      = "arn:aws:secretsmanager:us-east-1:123456789012:secret:database-AAAAAA"
    mailgun_api_key   = "arn:aws:secretsmanager:us-east-1:123456789012:secret:mailgun-AAAAAA"
    slack_webhook_url = "arn:aws:secretsmanager:us-east-1:123456789012:secret:slack-AAAAAA"
  }
}

run "defaults" {
  assert {
    condition = { for name, function in aws_lambda_function.this : name => function.reserved_concurrent_executions } == {
      scheduler = -1, extractor = -1, notifier = -1, crawler = -1, sender-email = 1
    }
    error_message = "The sender, and only the sender, must have a reservation of 1."
  }

  assert {
    condition = alltrue([for name, function in aws_lambda_function.this :
      function.runtime == "provided.al2023" && function.architectures[0] == "arm64" && length(function.vpc_config) == 1 &&
      aws_cloudwatch_log_group.this[name].name == "/aws/lambda/${function.function_name}" && aws_cloudwatch_log_group.this[name].retention_in_days == 30
    ])
    error_message = "Every function must run on provided.al2023 and arm64, in the VPC, with a log that expires."
  }

  assert {
    condition = [for queue in concat(values(aws_sqs_queue.work), values(aws_sqs_queue.dead)) : "${queue.name} ${queue.fifo_queue}" if queue.sqs_managed_sse_enabled] == [
      "drumbeat-crawl false", "drumbeat-email.fifo true", "drumbeat-extract false", "drumbeat-retry false",
      "drumbeat-crawl-dlq false", "drumbeat-email-dlq.fifo true", "drumbeat-extract-dlq false"
    ]
    error_message = "The queues must be encrypted, FIFO for a lane, and named as the notifier expects."
  }

  assert {
    condition = alltrue([for name, queue in aws_sqs_queue.work :
      jsondecode(queue.redrive_policy) == { deadLetterTargetArn = aws_sqs_queue.dead[name == "retry" ? "extract" : name].arn, maxReceiveCount = 5 }
    ])
    error_message = "Each queue must give up to its own dead-letter queue after 5 receipts. The retry queue shares the extract queue's."
  }

  assert {
    condition = toset([
      for mapping in concat(values(aws_lambda_event_source_mapping.work), values(aws_lambda_event_source_mapping.dead)) : mapping.event_source_arn
      if mapping.batch_size == 1 && contains(mapping.function_response_types, "ReportBatchItemFailures")
    ]) == toset(concat(values(aws_sqs_queue.work), values(aws_sqs_queue.dead))[*].arn)
    error_message = "Every queue needs a mapping with batch size 1 and ReportBatchItemFailures."
  }

  assert {
    condition     = aws_cloudwatch_event_rule.tick.schedule_expression == "rate(1 minute)" && keys(aws_cloudwatch_event_target.tick) == ["notifier", "scheduler"]
    error_message = "The tick must wake the scheduler and the notifier each minute."
  }

  assert {
    condition = alltrue([for name in keys(aws_cloudwatch_event_target.tick) :
      aws_lambda_permission.tick[name].function_name == "drumbeat-${name}" && aws_lambda_permission.tick[name].principal == "events.amazonaws.com" &&
      aws_lambda_permission.tick[name].source_arn == aws_cloudwatch_event_rule.tick.arn
    ])
    error_message = "The tick must be allowed to invoke each function that it wakes."
  }

  assert {
    condition = alltrue([for name, policy in aws_iam_role_policy.this : anytrue([for statement in jsondecode(policy.policy).Statement :
      contains(statement.Action, "logs:PutLogEvents") && contains(statement.Resource, "${aws_cloudwatch_log_group.this[name].arn}:*")
    ])])
    error_message = "Every function must be allowed to write its log, which also carries its metrics."
  }

  assert {
    condition = aws_lambda_event_source_mapping.work["retry"].function_name == aws_lambda_function.this["extractor"].arn && alltrue([
      for name in ["extractor", "sender-email"] :
      aws_lambda_function.this[name].environment[0].variables.DRUMBEAT_RETRY_QUEUE_URL == aws_sqs_queue.work["retry"].url
    ])
    error_message = "A sender must feed the retry queue and not consume it, or its reservation of 1 would be throttled."
  }

  assert {
    condition = {
      for name, policy in aws_iam_role_policy.this : name => join(" ", distinct([
        for action in flatten(jsondecode(policy.policy).Statement[*].Action) : action if !can(regex("^(logs|ec2):|Receive|Delete|GetQueue", action))
      ]))
      } == {
      admin        = "secretsmanager:GetSecretValue sns:Publish s3:GetObject s3:PutObject s3:AbortMultipartUpload s3:ListBucket"
      scheduler    = "secretsmanager:GetSecretValue sqs:SendMessage sns:Publish"
      extractor    = "secretsmanager:GetSecretValue sqs:ChangeMessageVisibility sqs:SendMessage"
      sender-email = "secretsmanager:GetSecretValue sqs:ChangeMessageVisibility sqs:SendMessage sns:Publish"
      notifier     = "secretsmanager:GetSecretValue sns:Publish s3:PutObject"
      crawler      = "secretsmanager:GetSecretValue sqs:ChangeMessageVisibility"
    }
    error_message = "A role must allow only what its function calls."
  }

  assert {
    condition     = [for name, policy in aws_iam_role_policy.this : name if strcontains(policy.policy, "secret:mailgun")] == ["admin", "scheduler", "sender-email"]
    error_message = "Only those that call Mailgun may read its key."
  }

  assert {
    condition = alltrue([for name, function in aws_lambda_function.this :
      function.environment[0].variables.DRUMBEAT_SLACK_WEBHOOK_URL == var.secret_arns.slack_webhook_url &&
      !contains(keys(function.environment[0].variables), "DRUMBEAT_REDIS_URL") if name != "crawler"
    ])
    error_message = "Every function but the crawler must have Slack's ARN, and none a secret that was not given."
  }

  assert {
    condition = (aws_s3_bucket_public_access_block.results.restrict_public_buckets &&
    aws_s3_bucket_lifecycle_configuration.results.rule[0].expiration[0].days == 90)
    error_message = "The results must be private, and expire."
  }

  assert {
    condition = (length(aws_lambda_function_url.gateway) == 0 && output.public_url == null && output.mailgun_webhook_url == null &&
    !anytrue([for function in local.lambdas : can(regex("PUBLIC_URL|FREQUENCY_CAP|DOMAIN_PACE", jsonencode(function.environment)))]))
    error_message = "Nothing may be public, linked to or capped unless it was asked for."
  }
}

run "idle_functions_are_woken" {
  variables {
    create_gateway = true
  }

  assert {
    condition = [for name, target in aws_cloudwatch_event_target.wake : name
      if target.input == "{\"wake\":true}" && target.rule == "drumbeat-${name}-wake" && aws_cloudwatch_event_rule.wake[name].schedule_expression == "rate(5 days)" &&
      aws_lambda_permission.wake[name].function_name == "drumbeat-${name}" && aws_lambda_function_event_invoke_config.wake[name].maximum_event_age_in_seconds == 60
    ] == ["admin", "crawler", "extractor", "gateway", "sender-email", "webhooks"]
    error_message = "Every function without a tick must be woken twice within 14 days, by a rule of its own."
  }
}

run "limits_follow_the_settings" {
  variables {
    max_attempts             = 10
    send_timeout_seconds     = 300
    snapshot_timeout_seconds = 100
    allow_recipients         = ["@example.com", "qa@example.org"]
    extra_environment        = { DRUMBEAT_SETTLE = "1h" }
  }

  assert {
    condition = { for name, function in aws_lambda_function.this : name => function.timeout } == {
      scheduler = 660, extractor = 160, sender-email = 410, notifier = 900, crawler = 105
    }
    error_message = "The time-outs must follow the settings."
  }

  assert {
    condition     = concat(values(aws_sqs_queue.work), values(aws_sqs_queue.dead))[*].visibility_timeout_seconds == [165, 470, 220, 220, 960, 960, 960]
    error_message = "Lambda refuses a queue whose visibility is under its function's time-out."
  }

  assert {
    condition     = jsondecode(aws_sqs_queue.work["email"].redrive_policy).maxReceiveCount == 12
    error_message = "A queue must have two receipts more than the ledger has attempts."
  }

  assert {
    condition = [for name in ["MAX_ATTEMPTS", "SEND_TIMEOUT", "SNAPSHOT_TIMEOUT", "ALLOW_RECIPIENTS", "SETTLE"] :
      aws_lambda_function.this["sender-email"].environment[0].variables["DRUMBEAT_${name}"]
    ] == ["10", "300s", "100s", "@example.com,qa@example.org", "1h"]
    error_message = "The functions must have the settings that their limits came from."
  }
}

run "each_secret_reaches_only_those_that_use_it" {
  variables {
    secret_arns = {
      for key in ["database_url", "mailgun_api_key", "slack_webhook_url", "audience_url", "redis_url", "events_url", "events_secret"] :
      key => "arn:aws:secretsmanager:us-east-1:123456789012:secret:${key}-AAAAAA"
    }
  }

  assert {
    condition = {
      for key, arn in var.secret_arns : key => join(" ", [for name, function in aws_lambda_function.this : name
        if lookup(function.environment[0].variables, "DRUMBEAT_${upper(key)}", "") == arn && strcontains(aws_iam_role_policy.this[name].policy, arn)
      ])
      } == {
      database_url      = "crawler extractor notifier scheduler sender-email"
      slack_webhook_url = "extractor notifier scheduler sender-email"
      mailgun_api_key   = "scheduler sender-email"
      audience_url      = "extractor sender-email"
      redis_url         = "extractor sender-email"
      events_url        = "notifier scheduler sender-email"
      events_secret     = "notifier scheduler sender-email"
    }
    error_message = "A function must be given, and allowed to read, the secrets that it uses."
  }
}

run "a_cap_brings_redis_to_every_worker_but_the_crawler" {
  variables {
    frequency_cap = "3/24h"
    domain_pace   = { "naver.com" = "600/1m", "daum.net" = "100/10s" }
    secret_arns = {
      for key in ["database_url", "mailgun_api_key", "redis_url"] : key => "arn:aws:secretsmanager:us-east-1:123456789012:secret:${key}-AAAAAA"
    }
  }

  assert {
    condition = alltrue([for name, function in aws_lambda_function.this :
      [for setting in ["FREQUENCY_CAP", "DOMAIN_PACE", "REDIS_URL"] : function.environment[0].variables["DRUMBEAT_${setting}"]] ==
      ["3/24h", "daum.net=100/10s,naver.com=600/1m", var.secret_arns.redis_url] && strcontains(aws_iam_role_policy.this[name].policy, "redis_url")
      if name != "crawler"
    ])
    error_message = "Each of them must have the cap, the Redis without which it would not start, and the domains' paces."
  }
}

run "spare_lanes_and_settings_of_old_are_still_taken" {
  variables {
    lanes             = { email = { pace = "1000/5s" }, push = { pace = "off" }, crawl = { pace = "off" } }
    extra_environment = { DRUMBEAT_EMAIL_PROVIDER = "mailgun" }
  }

  expect_failures = [check.every_lane_has_a_provider]

  assert {
    condition = keys(aws_sqs_queue.work) == ["crawl", "email", "extract", "push", "retry", "web-crawl"] && !anytrue([
      for pair in setproduct(["scheduler", "extractor"], ["push", "crawl"]) :
      contains(values(aws_lambda_function.this[pair[0]].environment[0].variables), aws_sqs_queue.work[pair[1]].url)
    ])
    error_message = "A lane with no provider must keep its queue, and stay off."
  }

  assert {
    condition = aws_sqs_queue.work["crawl"].name == "drumbeat-crawl.fifo" && alltrue([for name in ["scheduler", "crawler"] :
      aws_lambda_function.this[name].environment[0].variables.DRUMBEAT_CRAWL_QUEUE_URL == aws_sqs_queue.work["web-crawl"].url
    ])
    error_message = "The crawler's queue must make way for a lane of its name."
  }
}

run "new_account_without_a_vpc" {
  variables {
    reserve_concurrency = false
    subnet_ids          = []
    security_group_ids  = []
    secret_kms_key_arns = ["arn:aws:kms:us-east-1:123456789012:key/1234"]
  }

  assert {
    condition     = alltrue([for function in aws_lambda_function.this : function.reserved_concurrent_executions == -1 && length(function.vpc_config) == 0])
    error_message = "No function may have a reservation or a VPC."
  }

  assert {
    condition     = alltrue([for policy in aws_iam_role_policy.this : !strcontains(policy.policy, "\"*\"") && strcontains(policy.policy, "key/1234")])
    error_message = "Outside a VPC every statement must name its resources, and the key must be among them."
  }
}
