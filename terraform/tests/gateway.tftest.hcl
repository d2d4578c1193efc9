mock_provider "aws" {
  source = "./tests/mocks"
}

variables {
  subnet_ids         = ["subnet-0a"]
  security_group_ids = ["sg-0a"]
  mailgun_domain     = "mg.example.com"
  alarm_emails       = ["oncall@example.com"]
  create_gateway     = true
  frequency_cap      = "3/24h"
  secret_arns = {
    for key in ["database_url", "mailgun_api_key", "mailgun_webhook_key", "secret", "slack_webhook_url", "audience_url", "redis_url", "events_url"] :
    key => "arn:aws:secretsmanager:us-east-1:123456789012:secret:${key}-AAAAAA"
  }
}

run "gateway" {
  assert {
    condition     = [for url in aws_lambda_function_url.gateway : "${url.function_name} ${url.authorization_type}"] == ["drumbeat-gateway NONE"]
    error_message = "The gateway, and only the gateway, must be open to all."
  }

  assert {
    condition = alltrue([for attribute in ["runtime", "architectures", "handler"] :
      aws_lambda_function.gateway["gateway"][attribute] == aws_lambda_function.this["scheduler"][attribute]
    ]) && aws_lambda_function.gateway["gateway"].vpc_config[0].subnet_ids == toset(var.subnet_ids)
    error_message = "The gateway must run as the workers do, and in the VPC."
  }

  assert {
    condition     = aws_lambda_function.gateway["gateway"].reserved_concurrent_executions == 50
    error_message = "The gateway's connections must be bounded."
  }

  assert {
    condition = keys(aws_lambda_function.gateway["gateway"].environment[0].variables) == tolist([
      "DRUMBEAT_AUDIENCE_URL", "DRUMBEAT_DATABASE_URL", "DRUMBEAT_DEPLOYMENT", "DRUMBEAT_EMAIL_PROVIDER", "DRUMBEAT_MAILGUN_WEBHOOK_KEY", "DRUMBEAT_SECRET",
    ])
    error_message = "The gateway must be told only what it needs."
  }

  assert {
    condition = jsondecode(aws_iam_role_policy.this["gateway"].policy).Statement[*].Sid == [
      "WriteLogs", "ReadSecrets", "LetLambdaJoinTheVPC", "KeepTheCodeFromTheNetwork",
    ]
    error_message = "The gateway must reach no queue, topic or bucket."
  }

  assert {
    condition = [for key, arn in var.secret_arns : key if strcontains(aws_iam_role_policy.this["gateway"].policy, arn)] == [
      "audience_url", "database_url", "mailgun_webhook_key", "secret",
    ]
    error_message = "The gateway must be allowed to read its four secrets, and no other."
  }

  assert {
    condition = [for key in ["mailgun_webhook_key", "secret"] : join(" ", [for name, function in local.lambdas : name
      if contains(values(function.environment[0].variables), var.secret_arns[key]) && strcontains(aws_iam_role_policy.this[name].policy, var.secret_arns[key])
    ])] == ["gateway", "gateway sender-email"]
    error_message = "Each key must reach only those that sign or check with it."
  }

  assert {
    condition = toset(concat(
      [for function in aws_lambda_function.this : function.environment[0].variables.DRUMBEAT_PUBLIC_URL],
      [output.environment.DRUMBEAT_PUBLIC_URL, output.public_url],
    )) == toset(["https://abc.lambda-url.us-east-1.on.aws"])
    error_message = "Every worker, and the command, must link to the Function URL."
  }

  assert {
    condition = [for name, alarm in aws_cloudwatch_metric_alarm.threshold :
      "${name} ${alarm.namespace} ${alarm.metric_name} ${alarm.threshold}" if lookup(alarm.dimensions, "FunctionName", "") == "drumbeat-gateway"
    ] == ["gateway-5xx AWS/Lambda Url5xxCount 0", "gateway-throttles AWS/Lambda Throttles 0"] && length(local.alarms) == 19
    error_message = "The gateway must bring its error rate, and one 5xx or one throttle must raise an alarm."
  }

  assert {
    condition     = strcontains(aws_cloudwatch_dashboard.this.dashboard_body, jsonencode(["AWS/Lambda", "Url4xxCount", "FunctionName", "drumbeat-gateway"]))
    error_message = "The dashboard must show the requests that the gateway refuses."
  }
}

run "a_domain_of_your_own_and_no_reservation" {
  variables {
    public_url          = "https://mail.example.com/"
    reserve_concurrency = false
  }

  assert {
    condition     = alltrue([for function in aws_lambda_function.this : function.environment[0].variables.DRUMBEAT_PUBLIC_URL == "https://mail.example.com"])
    error_message = "Links must name the domain."
  }

  assert {
    condition     = output.mailgun_webhook_url == "https://abc.lambda-url.us-east-1.on.aws/webhooks/mailgun"
    error_message = "Mailgun must still post straight to the Function URL."
  }

  assert {
    condition = (output.twilio_webhook_url == "https://mail.example.com/webhooks/twilio" &&
    aws_lambda_function.gateway["gateway"].environment[0].variables.DRUMBEAT_PUBLIC_URL == "https://mail.example.com")
    error_message = "The gateway must know the address that Twilio signs."
  }

  assert {
    condition     = aws_lambda_function.gateway["gateway"].reserved_concurrent_executions == -1
    error_message = "The gateway must have no reservation."
  }
}

run "test_sends_from_the_console" {
  variables {
    console_test_sends = true
    allow_recipients   = ["@example.com"]
  }

  assert {
    condition = [for key, arn in var.secret_arns : key if strcontains(aws_iam_role_policy.this["gateway"].policy, arn) &&
      contains(values(aws_lambda_function.gateway["gateway"].environment[0].variables), arn)
    ] == ["audience_url", "database_url", "mailgun_api_key", "mailgun_webhook_key", "redis_url", "secret"]
    error_message = "The gateway must get the provider's key and Redis, and still not Slack or the events."
  }

  assert {
    condition = [for name in ["CONSOLE_TEST_SENDS", "ALLOW_RECIPIENTS", "MAILGUN_DOMAIN"] :
      aws_lambda_function.gateway["gateway"].environment[0].variables["DRUMBEAT_${name}"]
    ] == ["true", "@example.com", "mg.example.com"]
    error_message = "A test send must obey the senders' rules."
  }

  assert {
    condition     = output.console_url == "https://abc.lambda-url.us-east-1.on.aws/console/"
    error_message = "The console must be at the public URL."
  }
}
