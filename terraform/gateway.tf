# The one function that faces the internet. It is a resource apart from the workers, since their
# settings hold its URL. Its role, log group and error rate follow from its entry in functions.tf.

locals {
  gateway_url = one([for url in aws_lambda_function_url.gateway : trimsuffix(url.function_url, "/")])
  public_url  = var.public_url == null ? local.gateway_url : trimsuffix(var.public_url, "/")
}

resource "aws_lambda_function" "gateway" {
  for_each = local.gateways

  function_name    = "${var.name}-${each.key}"
  role             = aws_iam_role.this[each.key].arn
  runtime          = "provided.al2023"
  architectures    = ["arm64"]
  handler          = "bootstrap"
  filename         = local.zips[each.key]
  source_code_hash = fileexists(local.zips[each.key]) ? filebase64sha256(local.zips[each.key]) : null
  memory_size      = each.value.memory_mb
  timeout          = each.value.timeout
  tags             = var.tags

  reserved_concurrent_executions = var.reserve_concurrency ? each.value.concurrency : -1

  environment {
    variables = merge(var.extra_environment, local.gateway_settings, local.own_settings[each.key])
  }

  dynamic "vpc_config" {
    for_each = local.in_vpc ? [true] : []

    content {
      subnet_ids         = var.subnet_ids
      security_group_ids = var.security_group_ids
    }
  }

  depends_on = [aws_iam_role_policy.this]

  lifecycle {
    precondition {
      condition     = fileexists(local.zips[each.key])
      error_message = "${local.zips[each.key]} is missing. Run make dist, or set lambda_directory."
    }
  }
}

# Sent mail links here for ever, and AWS never gives a deleted URL back. See docs/guides/deploy.md.
#
# A public URL needs both lambda:InvokeFunctionUrl and lambda:InvokeFunction. The provider grants
# them as it makes the URL, but before 6.28 only the first.
resource "aws_lambda_function_url" "gateway" {
  for_each = aws_lambda_function.gateway

  function_name      = each.value.function_name
  authorization_type = "NONE"

  lifecycle {
    # A module cannot ask for its provider's version, but this attribute also came with 6.28.
    precondition {
      condition     = contains(keys(each.value), "response_streaming_invoke_arn")
      error_message = "The gateway needs version 6.28 or later of the AWS provider, or its links would answer 403. Run: terraform init -upgrade"
    }
  }
}
