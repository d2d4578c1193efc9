package app

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/mailgun"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/ses"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/smtp"
)

// emailProvider is called once the settings are known to be there. It makes no request.
func (a *App) emailProvider(ctx context.Context) (provider.Provider, error) {
	s := a.Settings
	switch s.EmailProvider {
	case "ses":
		account, err := a.aws.config(ctx, arn.ARN{Service: "ses", Region: s.SESRegion}.String())
		if err != nil {
			return nil, err
		}
		return ses.New(ses.Options{AWS: account, URL: s.SESURL, ConfigurationSet: s.SESConfigurationSet, Transport: a.transport, Now: a.now}), nil
	case "smtp":
		p, err := smtp.New(s.SMTPURL, a.now)
		if err != nil {
			return nil, config.Invalid("SMTP_URL", err)
		}
		return p, nil
	}
	return mailgun.New(mailgun.Options{URL: s.MailgunURL, APIKey: s.MailgunAPIKey, Domain: s.MailgunDomain, Transport: a.transport, Now: a.now}), nil
}

// emailWebhooks is by the last part of the path. It must not need the settings for sending.
func (a *App) emailWebhooks() map[string]provider.WebhookReader {
	return map[string]provider.WebhookReader{
		"mailgun": mailgun.WebhookReader(a.Settings.MailgunWebhookKey),
		"ses":     ses.WebhookReader(a.Settings.SESTopicARN, a.transport),
	}
}

// hearsOfBounces returns nil if the email provider's events would be believed, and otherwise what to set.
func (a *App) hearsOfBounces() error {
	switch s := a.Settings; {
	case s.EmailProvider == "smtp":
		return errors.New("DRUMBEAT_EMAIL_PROVIDER is smtp here, which reports no events")
	case s.EmailProvider == "ses" && s.SESTopicARN == "":
		return errors.New("DRUMBEAT_SES_TOPIC_ARN is not set here")
	case s.EmailProvider == "ses" && s.SESConfigurationSet == "":
		return errors.New("DRUMBEAT_SES_CONFIGURATION_SET is not set here")
	case s.EmailProvider == "mailgun" && s.MailgunWebhookKey == "":
		return errors.New("DRUMBEAT_MAILGUN_WEBHOOK_KEY is not set here")
	}
	return nil
}
