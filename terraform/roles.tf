locals {
  consume_actions = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
  # Lambda manages a VPC's network interfaces with the function's role, and these take no narrower resource.
  network_actions = [
    "ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets", "ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
  ]

  home       = regex("^arn:(?P<partition>[^:]+):sns:(?P<region>[^:]+):(?P<account>\\d+):", aws_sns_topic.events.arn)
  ses_prefix = "arn:${local.home.partition}:ses:${lookup(var.provider_settings, "ses_region", local.home.region)}:${local.home.account}"
  ses_arns   = [for kind in local.email_provider.ses_resources : "${local.ses_prefix}:${kind}/*"]

  # A statement with no resource is left out.
  statements = {
    for name, function in local.functions : name => [
      {
        Sid      = "WriteLogs"
        Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
        Resource = ["${aws_cloudwatch_log_group.this[name].arn}:*"]
      },
      {
        Sid      = "ReadSecrets"
        Action   = ["secretsmanager:GetSecretValue"]
        Resource = distinct(values(local.function_secrets[name]))
      },
      {
        Sid       = "DecryptSecrets"
        Action    = ["kms:Decrypt"]
        Resource  = var.secret_kms_key_arns
        Condition = { StringLike = { "kms:ViaService" = "secretsmanager.*" } }
      },
      {
        Sid      = "ConsumeWork"
        Action   = concat(local.consume_actions, ["sqs:ChangeMessageVisibility"])
        Resource = [for queue in function.consumes : aws_sqs_queue.work[queue].arn]
      },
      {
        Sid      = "ConsumeDeadLetters"
        Action   = local.consume_actions
        Resource = [for queue in aws_sqs_queue.dead : queue.arn if function.takes_dead]
      },
      {
        Sid      = "FeedQueues"
        Action   = ["sqs:SendMessage"]
        Resource = [for queue in function.feeds : aws_sqs_queue.work[queue].arn]
      },
      {
        Sid = "SendThroughSES"
        # One operation, by its names in both versions of SES's API.
        Action   = ["ses:SendBulkEmail", "ses:SendBulkTemplatedEmail"]
        Resource = contains(function.sends_on, "email") ? local.ses_arns : []
      },
      {
        Sid      = "PublishEvents"
        Action   = ["sns:Publish"]
        Resource = function.publishes_events ? [aws_sns_topic.events.arn] : []
      },
      {
        Sid      = "WriteResults"
        Action   = ["s3:PutObject"]
        Resource = function.writes_results ? ["${aws_s3_bucket.results.arn}/runs/*"] : []
      },
      {
        Sid      = "LetLambdaJoinTheVPC"
        Action   = local.network_actions
        Resource = local.in_vpc ? ["*"] : []
      },
      {
        Sid       = "KeepTheCodeFromTheNetwork"
        Effect    = "Deny"
        Action    = local.network_actions
        Resource  = local.in_vpc ? ["*"] : []
        Condition = { Null = { "lambda:SourceFunctionArn" = "false" } }
      },
    ]
  }
}

resource "aws_iam_role" "this" {
  for_each = local.functions

  # Roles are global, and a prefix lets one name serve in several regions.
  name_prefix = "${substr("${var.name}-${each.key}", 0, 37)}-"
  tags        = var.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "this" {
  for_each = local.functions

  name = "drumbeat"
  role = aws_iam_role.this[each.key].name

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for statement in local.statements[each.key] : merge({ Effect = "Allow" }, statement) if length(statement.Resource) > 0]
  })
}
