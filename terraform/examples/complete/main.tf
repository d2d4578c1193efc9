# Drumbeat in an empty account, with a VPC, PostgreSQL and Redis of its own. See docs/guides/deploy.md.

terraform {
  # Write-only arguments keep the database's password out of the state.
  required_version = ">= 1.11"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.25"
    }
  }
}

# These find each secret's ARN, and do not read its value.
data "aws_secretsmanager_secret" "this" {
  for_each = toset(concat(
    ["mailgun_api_key"],
    var.create_gateway ? ["mailgun_webhook_key"] : [],
    var.use_slack ? ["slack_webhook_url"] : [],
  ))

  name = "drumbeat/${each.key}"
}

module "drumbeat" {
  source = "../.."

  subnet_ids          = aws_route_table_association.private[*].subnet_id
  security_group_ids  = [aws_security_group.clients.id]
  mailgun_domain      = var.mailgun_domain
  alarm_emails        = [var.alarm_email]
  reserve_concurrency = var.reserve_concurrency
  create_gateway      = var.create_gateway
  create_api          = var.create_api
  public_url          = var.public_url

  secret_arns = merge({ for key, secret in data.aws_secretsmanager_secret.this : key => secret.arn }, {
    database_url = aws_secretsmanager_secret_version.database_url.secret_id
    redis_url    = aws_secretsmanager_secret_version.redis_url.secret_id
  })
}
