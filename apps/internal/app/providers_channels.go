package app

import (
	"errors"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// channelProvider is called once the settings are known to be there. It makes no request.
func (*App) channelProvider(channel string) (provider.Provider, error) {
	return nil, errors.New(channel + " has no provider")
}

// channelWebhooks is by the last part of the path. It must not need the settings for sending.
func (*App) channelWebhooks() map[string]provider.WebhookReader { return nil }
