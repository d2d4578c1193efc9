variable "mailgun_domain" {
  description = "Your sending domain, such as mg.example.com."
  type        = string
}

variable "alarm_email" {
  description = "Who gets the alarms."
  type        = string
}

variable "reserve_concurrency" {
  description = "Set it to false in a new account, whose quota allows no reservation."
  type        = bool
  default     = true
}

variable "use_slack" {
  description = "Whether the secret drumbeat/slack_webhook_url exists. Without it, notices go to the logs."
  type        = bool
  default     = false
}

variable "create_gateway" {
  description = "Serve unsubscribe links and Mailgun's webhooks at a public URL. Needs the secret drumbeat/mailgun_webhook_key."
  type        = bool
  default     = false
}

variable "create_api" {
  description = "Take single messages at the gateway, and make their lane."
  type        = bool
  default     = false
}

variable "public_url" {
  description = "An address of your own that leads to the gateway, for the links to name."
  type        = string
  default     = null
}
