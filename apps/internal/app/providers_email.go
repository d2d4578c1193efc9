package app

import (
	"context"
	"errors"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/mailgun"
)

// emailProvider is called once the settings are known to be there. It makes no request.
func (a *App) emailProvider(context.Context) (provider.Provider, error) {
	s := a.Settings
	return mailgun.New(mailgun.Options{URL: s.MailgunURL, APIKey: s.MailgunAPIKey, Domain: s.MailgunDomain, Transport: a.transport, Now: a.now}), nil
}

// emailWebhooks is by the last part of the path. It must not need the settings for sending.
func (a *App) emailWebhooks() map[string]provider.WebhookReader {
	return map[string]provider.WebhookReader{"mailgun": mailgun.WebhookReader(a.Settings.MailgunWebhookKey)}
}

// hearsOfBounces returns nil if the email provider's events would be believed, and otherwise what to set.
func (a *App) hearsOfBounces() error {
	if a.Settings.MailgunWebhookKey == "" {
		return errors.New("DRUMBEAT_MAILGUN_WEBHOOK_KEY is not set here")
	}
	return nil
}
