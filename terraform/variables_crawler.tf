variable "crawl_allow" {
  description = "DRUMBEAT_CRAWL_ALLOW: the private addresses and networks that the crawler may reach. Any page that it reads can redirect it there, so name as few as you can."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    # Terraform takes a number with a zero before it, and the crawler would not start on one.
    condition = alltrue([for entry in var.crawl_allow :
      (can(cidrhost(entry, 0)) || can(cidrhost("${entry}/32", 0))) && !can(regex("(^|:)0\\d+\\.|[./]0\\d", entry))
    ])
    error_message = "Give each entry as an address or a network, such as 10.0.4.17 or 10.0.4.0/24, and not as a host's name."
  }
}

variable "crawl_contact" {
  description = "DRUMBEAT_CRAWL_CONTACT: a URL or an email address, in the crawler's user agent, at which a site's owner can reach you. By default, Drumbeat's home page."
  type        = string
  default     = null

  validation {
    condition     = var.crawl_contact == null || can(regex("^[!-'*-\\[\\]-~]{1,200}$", var.crawl_contact))
    error_message = "Give a URL or an email address of up to 200 characters, in ASCII and with no spaces or brackets."
  }
}

variable "crawl_delay_seconds" {
  description = "DRUMBEAT_CRAWL_DELAY: the least time between two requests to a host."
  type        = number
  default     = 1
  nullable    = false

  validation {
    condition     = var.crawl_delay_seconds >= 0 && var.crawl_delay_seconds <= 60
    error_message = "Give a number of seconds from 0 to 60, such as 0.5."
  }
}

variable "crawl_timeout_seconds" {
  description = "DRUMBEAT_CRAWL_TIMEOUT: the longest that one of the crawler's requests may take. The crawler's time-out is 90 s more."
  type        = number
  default     = 15
  nullable    = false

  validation {
    condition     = contains(range(1, 61), var.crawl_timeout_seconds)
    error_message = "Give a whole number of seconds from 1 to 60."
  }
}
