package smtp

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func init() {
	provider.Register(provider.Descriptor{Name: "smtp", Channel: channel.Email, Configure: configure})
}

var urlForm = config.Matching("a URL that starts with smtp:// or smtps://", `^(?i)smtps?://.`)

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	url := lookup(config.Setting{Name: "SMTP_URL", Secret: true, Form: urlForm, Required: "your mail server, such as smtp://user:password@mail.example.com:587",
		Doc: "`smtp://user:password@host:587` or `smtps://user:password@host:465`. The options after `?` are `starttls`, `ca`, `connections` and `hello`"})
	return provider.Setup{Wanted: url != "", New: func(context.Context) (provider.Provider, error) {
		p, err := New(url, host.Now)
		if err != nil {
			return nil, config.Invalid("SMTP_URL", err)
		}
		return p, nil
	}}
}
