variable "create_gateway" {
  description = "Make the public endpoint for unsubscribe links and Mailgun's webhooks, and put the links in mail. Needs version 6.28 of the AWS provider. Turning it off again breaks every link already sent."
  type        = bool
  default     = false
  nullable    = false
}

variable "public_url" {
  description = "DRUMBEAT_PUBLIC_URL: an address of your own that leads to the output gateway_url, such as https://mail.example.com. By default, links name gateway_url itself."
  type        = string
  default     = null

  validation {
    condition     = var.public_url == null || can(regex("^https://[A-Za-z0-9.-]{1,100}(:\\d{1,5})?(/[\\w.~/-]{0,100})?$", var.public_url))
    error_message = "Give an https URL with no query and no password, such as https://mail.example.com."
  }

  validation {
    condition     = var.public_url == null || var.create_gateway
    error_message = "Set create_gateway = true as well, or nothing would answer the links."
  }
}

variable "gateway_concurrency" {
  description = "The gateway's reservation, under reserve_concurrency. Each unit allows up to 10 requests a second, and holds one database connection."
  type        = number
  default     = 50
  nullable    = false

  validation {
    condition     = var.gateway_concurrency >= 1 && var.gateway_concurrency % 1 == 0
    error_message = "Give a whole number, 1 or more."
  }
}
