output "events_topic_arn" {
  description = "The SNS topic that gets a batch.sent event for each accepted batch."
  value       = aws_sns_topic.events.arn
}

output "alarms_topic_arn" {
  description = "The SNS topic that gets every alarm."
  value       = aws_sns_topic.alarms.arn
}

output "results_bucket" {
  description = "The S3 bucket that holds each finished run's files, under runs/."
  value       = aws_s3_bucket.results.bucket
}

output "function_names" {
  description = "The Lambdas' names, by scheduler, extractor, notifier, crawler, sender-LANE, and any sender-instant and gateway."
  value       = { for name, function in local.lambdas : name => function.function_name }
}

output "role_arns" {
  description = "The Lambdas' roles, by the same keys, for the policy of a secret or a key."
  value       = { for name, role in aws_iam_role.this : name => role.arn }
}

output "environment" {
  description = "The settings for the drumbeat command to act on this installation. Secrets appear as their ARNs."
  value = merge(
    local.environments["crawler"], local.environments["notifier"], local.gateway_settings, lookup(local.own_settings, "gateway", {}),
    merge([for name in local.lanes_on : local.own_settings["sender-${name}"]]...),
  )
}

output "gateway_url" {
  description = "The gateway's Function URL, to which a domain of your own must lead. Null without a gateway."
  value       = local.gateway_url
}

output "public_url" {
  description = "The address that unsubscribe links name. Null without a gateway."
  value       = local.public_url
}

output "console_url" {
  description = "Where to open the console. Null without a gateway."
  value       = var.create_gateway ? "${local.public_url}/console/" : null
}

output "mailgun_webhook_url" {
  description = "Where Mailgun must post its events. Null without a gateway."
  value       = var.create_gateway ? "${local.gateway_url}/webhooks/mailgun" : null
}

output "ses_webhook_url" {
  description = "What to subscribe to the SNS topic of SES's events. Null without a gateway."
  value       = var.create_gateway ? "${local.gateway_url}/webhooks/ses" : null
}

output "twilio_webhook_url" {
  description = "Where Twilio must post incoming messages. It signs the address, so this one follows public_url. Null without a gateway."
  value       = var.create_gateway ? "${local.public_url}/webhooks/twilio" : null
}

output "api_url" {
  description = "Where to post a single message. Null without create_api."
  value       = var.create_api ? "${local.public_url}/v1/notifications" : null
}
