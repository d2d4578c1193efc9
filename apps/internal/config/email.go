package config

import "errors"

// Email is the settings of the email providers.
type Email struct {
	EmailProvider string

	MailgunAPIKey     string
	MailgunDomain     string
	MailgunURL        string
	MailgunWebhookKey string
}

func loadEmail(env *environment) Email {
	return Email{
		EmailProvider: env.text("EMAIL_PROVIDER", "mailgun", oneOf("mailgun")),

		MailgunAPIKey:     env.secret("MAILGUN_API_KEY", oneWord),
		MailgunDomain:     env.text("MAILGUN_DOMAIN", "", domainName),
		MailgunURL:        env.text("MAILGUN_URL", "https://api.mailgun.net", httpURL),
		MailgunWebhookKey: env.secret("MAILGUN_WEBHOOK_KEY", oneWord),
	}
}

// wanted reports whether anything has been set that only sending email would need.
func (e Email) wanted() bool {
	return e.EmailProvider != "mailgun" || e.MailgunAPIKey != "" || e.MailgunDomain != ""
}

// require reports the settings that sending email needs and that are unset.
func (e Email) require() error {
	var problems []error
	if e.MailgunAPIKey == "" {
		problems = append(problems, Missing("MAILGUN_API_KEY", "a Mailgun API key that can send and read logs"))
	}
	if e.MailgunDomain == "" {
		problems = append(problems, Missing("MAILGUN_DOMAIN", "your Mailgun sending domain, such as mg.example.com"))
	}
	return errors.Join(problems...)
}
