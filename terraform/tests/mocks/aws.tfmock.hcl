# The provider checks the form of these ARNs.

mock_resource "aws_iam_role" {
  defaults = { arn = "arn:aws:iam::123456789012:role/drumbeat" }
}

mock_resource "aws_lambda_function" {
  defaults = { arn = "arn:aws:lambda:us-east-1:123456789012:function:drumbeat" }
}

mock_resource "aws_lambda_function_url" {
  defaults = { function_url = "https://abc.lambda-url.us-east-1.on.aws/" }
}

mock_resource "aws_cloudwatch_event_rule" {
  defaults = { arn = "arn:aws:events:us-east-1:123456789012:rule/drumbeat-tick" }
}

override_resource {
  target = aws_sns_topic.alarms
  values = { arn = "arn:aws:sns:us-east-1:123456789012:drumbeat-alarms" }
}

override_resource {
  target = aws_sns_topic.events
  values = { arn = "arn:aws:sns:us-east-1:123456789012:drumbeat-events" }
}
