# Drumbeat beside a PostgreSQL that you already have. See docs/guides/deploy.md.

terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.25"
    }
  }
}

data "aws_subnet" "first" {
  id = var.subnet_ids[0]
}

# These find each secret's ARN, and do not read its value.
data "aws_secretsmanager_secret" "this" {
  for_each = toset(concat(
    ["database_url", "mailgun_api_key"],
    var.create_gateway ? ["mailgun_webhook_key"] : [],
    var.use_slack ? ["slack_webhook_url"] : [],
  ))

  name = "drumbeat/${each.key}"
}

module "drumbeat" {
  source = "../.."

  subnet_ids          = var.subnet_ids
  security_group_ids  = [aws_security_group.drumbeat.id]
  secret_arns         = { for key, secret in data.aws_secretsmanager_secret.this : key => secret.arn }
  mailgun_domain      = var.mailgun_domain
  alarm_emails        = [var.alarm_email]
  reserve_concurrency = var.reserve_concurrency
  create_gateway      = var.create_gateway
  create_api          = var.create_api
  public_url          = var.public_url
}

resource "aws_security_group" "drumbeat" {
  name_prefix = "drumbeat-"
  description = "Drumbeat functions"
  vpc_id      = data.aws_subnet.first.vpc_id
}

resource "aws_vpc_security_group_egress_rule" "https" {
  description       = "Mailgun, Slack and AWS"
  security_group_id = aws_security_group.drumbeat.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}

# Without this, a link check would find every http:// link broken.
resource "aws_vpc_security_group_egress_rule" "http" {
  description       = "The crawler"
  security_group_id = aws_security_group.drumbeat.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = 80
  to_port           = 80
}

resource "aws_vpc_security_group_egress_rule" "database" {
  description                  = "PostgreSQL"
  security_group_id            = aws_security_group.drumbeat.id
  referenced_security_group_id = var.database_security_group_id
  ip_protocol                  = "tcp"
  from_port                    = 5432
  to_port                      = 5432
}

resource "aws_vpc_security_group_ingress_rule" "database" {
  description                  = "Drumbeat"
  security_group_id            = var.database_security_group_id
  referenced_security_group_id = aws_security_group.drumbeat.id
  ip_protocol                  = "tcp"
  from_port                    = 5432
  to_port                      = 5432
}
