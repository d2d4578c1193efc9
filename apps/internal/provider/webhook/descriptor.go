package webhook

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func init() {
	provider.Register(provider.Descriptor{Name: "webhook", Channel: channel.Webhook, Default: true, Configure: configure})
}

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	p := Provider{Host: host}
	p.URL = lookup(config.Setting{Name: "WEBHOOK_URL", Secret: true, Form: config.HTTPURL, Required: "the endpoint that is to take the messages",
		Doc: "The endpoint. A user and password in it are sent as Basic auth"})
	p.Secret = lookup(config.Setting{Name: "WEBHOOK_SECRET", Secret: true, Form: config.WebhookSecret, Required: "whsec_ followed by the output of: openssl rand -base64 32",
		Doc: "`whsec_` and 24 to 64 bytes in base64, as from `openssl rand -base64 32`"})
	return provider.Setup{Wanted: p.URL != "" || p.Secret != "", New: func(context.Context) (provider.Provider, error) { return p, nil }}
}
