# Which channels are on, and what each one's provider is told.

locals {
  channels = ["email", "push", "sms", "webhook"]

  # Secrets and settings alike: a key's first word names its provider. A caller may have marked either map sensitive.
  given_keys = nonsensitive(concat(keys(var.secret_arns), keys(var.provider_settings)))
  required_keys = {
    mailgun = ["mailgun_api_key"]
    ses     = []
    smtp    = ["smtp_url"]
    apns    = ["apns_key", "apns_key_id", "apns_team_id", "apns_topic"]
    fcm     = ["fcm_credentials"]
    twilio  = ["twilio_account_sid", "twilio_auth_token"]
    webhook = ["webhook_url", "webhook_secret"]
  }
  ready_providers = [for name, required in local.required_keys : name if length(setsubtract(required, local.given_keys)) == 0]
  channel_providers = {
    for channel, names in { email = [var.email_provider], push = ["apns", "fcm"], sms = ["twilio"], webhook = ["webhook"] } :
    channel => setintersection(names, local.ready_providers)
  }

  lanes_on      = [for name in keys(var.lanes) : name if length(lookup(local.channel_providers, name, [])) > 0]
  instant_lanes = var.create_api ? local.lanes_on : []

  # What only the gateway checks is not for sending.
  sending_keys = {
    for name in keys(var.lanes) : name => [
      for key in local.given_keys : key
      if contains(lookup(local.channel_providers, name, []), split("_", key)[0]) && !contains(["mailgun_webhook_key", "ses_topic_arn"], key)
    ]
  }
}

# A warning, because configurations with a spare lane are older than the channels.
check "every_lane_has_a_provider" {
  assert {
    condition     = length(local.lanes_on) == length(var.lanes)
    error_message = "These lanes stand idle: ${join(", ", setsubtract(keys(var.lanes), local.lanes_on))}. The channels are ${join(", ", local.channels)}, and each needs its provider in secret_arns and provider_settings. See docs/guides/deploy.md."
  }
}
