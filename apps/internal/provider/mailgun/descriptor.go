package mailgun

import (
	"context"
	"errors"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func init() {
	provider.Register(provider.Descriptor{Name: "mailgun", Channel: channel.Email, Default: true, HasLog: true, Configure: configure})
}

var domainName = config.Matching("a domain, such as mg.example.com", `^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	p := &Provider{Host: host}
	p.APIKey = lookup(config.Setting{Name: "MAILGUN_API_KEY", Secret: true, Form: config.Key, Required: "a Mailgun API key that can send and read logs",
		Doc: "An account key. A domain's sending key cannot read the log that settles lost answers"})
	p.Domain = lookup(config.Setting{Name: "MAILGUN_DOMAIN", Form: domainName, Required: "your Mailgun sending domain, such as mg.example.com",
		Doc: "The sending domain"})
	p.URL = lookup(config.Setting{Name: "MAILGUN_URL", Default: "https://api.mailgun.net", Form: config.HTTPURL,
		Doc: "`https://api.eu.mailgun.net` for a domain in the EU"})
	signingKey := lookup(config.Setting{Name: "MAILGUN_WEBHOOK_KEY", Secret: true, Form: config.Key, Doc: "The key that signs its webhooks, which are refused without it"})
	setup := provider.Setup{
		Wanted:  p.APIKey != "" || p.Domain != "",
		New:     func(context.Context) (provider.Provider, error) { return p, nil },
		Webhook: provider.Webhook{Read: WebhookReader(signingKey)},
	}
	if signingKey == "" {
		setup.NoEvents = errors.New("DRUMBEAT_MAILGUN_WEBHOOK_KEY is not set here")
	}
	return setup
}
