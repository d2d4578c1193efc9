# The module as the rehearsal applies it, with what a team would already have. Only for moto.

terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.25"
    }
  }
}

provider "aws" {
  s3_use_path_style   = true
  allowed_account_ids = ["123456789012"] # moto's
}

variable "programs" {
  description = "The directory of the zips."
  type        = string
}

variable "sandbox_url" {
  description = "Stands in for Mailgun and Twilio."
  type        = string
}

variable "secrets" {
  description = "The secrets' values, by the keys of secret_arns."
  type        = map(string)
}

variable "create_gateway" {
  description = "Set by the upgrade, which also adds the API."
  type        = bool
  default     = false
}

resource "aws_vpc" "this" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "this" {
  vpc_id     = aws_vpc.this.id
  cidr_block = "10.0.0.0/24"
}

resource "aws_secretsmanager_secret" "this" {
  for_each = var.secrets

  name = each.key
}

resource "aws_secretsmanager_secret_version" "this" {
  for_each = var.secrets

  secret_id     = aws_secretsmanager_secret.this[each.key].arn
  secret_string = each.value
}

module "drumbeat" {
  source = "../../terraform"

  lambda_directory    = var.programs
  subnet_ids          = [aws_subnet.this.id]
  security_group_ids  = [aws_vpc.this.default_security_group_id]
  secret_arns         = { for key, secret in aws_secretsmanager_secret.this : key => secret.arn }
  mailgun_url         = var.sandbox_url
  mailgun_domain      = "mg.example.com"
  alarm_emails        = ["oncall@example.com"]
  lanes               = { email = { pace = "1000/2s" }, sms = { pace = "100/s" } }
  retry_delay_seconds = 2
  frequency_cap       = "2/24h"
  domain_pace         = { "naver.com" = "600/1m", "daum.net" = "100/10s" }
  crawl_allow         = ["127.0.0.1"]
  crawl_contact       = "crawler@example.com"
  crawl_delay_seconds = 0.1
  create_gateway      = var.create_gateway
  create_api          = var.create_gateway
  extra_environment   = { DRUMBEAT_CONTACTS = "contacts", DRUMBEAT_SMS_REGION = "KR" }
  provider_settings   = { twilio_url = var.sandbox_url, twilio_account_sid = "AC${format("%032d", 0)}", twilio_from = "+15005550006" }
}

resource "aws_sqs_queue" "subscriber" {
  name = "subscriber"
}

resource "aws_sns_topic_subscription" "subscriber" {
  topic_arn            = module.drumbeat.events_topic_arn
  protocol             = "sqs"
  endpoint             = aws_sqs_queue.subscriber.arn
  raw_message_delivery = true
}

output "environment" {
  description = "For the drumbeat command."
  value       = module.drumbeat.environment
}

output "subscriber_url" {
  description = "The queue that gets the events."
  value       = aws_sqs_queue.subscriber.url
}

output "gateway_url" {
  description = "What the links name."
  value       = module.drumbeat.public_url
}

output "webhook_url" {
  description = "Where Mailgun posts."
  value       = module.drumbeat.mailgun_webhook_url
}

output "twilio_url" {
  description = "Where Twilio posts."
  value       = module.drumbeat.twilio_webhook_url
}

output "api_url" {
  description = "Where single messages are posted."
  value       = module.drumbeat.api_url
}
