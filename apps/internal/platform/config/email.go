package config

import "errors"

// Email is the settings of the email providers.
type Email struct {
	EmailProvider string

	MailgunAPIKey     string
	MailgunDomain     string
	MailgunURL        string
	MailgunWebhookKey string

	SESURL              string
	SESRegion           string
	SESConfigurationSet string
	SESTopicARN         string

	SMTPURL string
}

var (
	awsRegion        = matching("an AWS region, such as eu-west-1", `^[a-z]+(-[a-z]+)+-\d+$`)
	configurationSet = matching("the name of an SES configuration set", `^[\w-]{1,64}$`)
	smtpURL          = matching("a URL that starts with smtp:// or smtps://", `^(?i)smtps?://.`)
)

func loadEmail(env *environment) Email {
	return Email{
		EmailProvider: env.text("EMAIL_PROVIDER", "mailgun", oneOf("mailgun", "ses", "smtp")),

		MailgunAPIKey:     env.secret("MAILGUN_API_KEY", oneWord),
		MailgunDomain:     env.text("MAILGUN_DOMAIN", "", domainName),
		MailgunURL:        env.text("MAILGUN_URL", "https://api.mailgun.net", httpURL),
		MailgunWebhookKey: env.secret("MAILGUN_WEBHOOK_KEY", oneWord),

		SESURL:              env.text("SES_URL", "", httpURL),
		SESRegion:           env.text("SES_REGION", "", awsRegion),
		SESConfigurationSet: env.text("SES_CONFIGURATION_SET", "", configurationSet),
		SESTopicARN:         env.text("SES_TOPIC_ARN", "", topicARN),

		SMTPURL: env.secret("SMTP_URL", smtpURL),
	}
}

// wanted reports whether anything has been set that only sending email would need.
func (e Email) wanted() bool {
	return e.EmailProvider != "mailgun" || e.MailgunAPIKey != "" || e.MailgunDomain != "" || e.SMTPURL != ""
}

// require reports the settings that sending email needs and that are unset.
func (e Email) require() error {
	switch {
	case e.EmailProvider == "smtp" && e.SMTPURL == "":
		return Missing("SMTP_URL", "your mail server, such as smtp://user:password@mail.example.com:587")
	case e.EmailProvider != "mailgun":
		return nil
	case e.SMTPURL != "" && e.MailgunAPIKey == "":
		return Missing("EMAIL_PROVIDER", "smtp, to send through DRUMBEAT_SMTP_URL")
	}
	var problems []error
	if e.MailgunAPIKey == "" {
		problems = append(problems, Missing("MAILGUN_API_KEY", "a Mailgun API key that can send and read logs"))
	}
	if e.MailgunDomain == "" {
		problems = append(problems, Missing("MAILGUN_DOMAIN", "your Mailgun sending domain, such as mg.example.com"))
	}
	return errors.Join(problems...)
}
