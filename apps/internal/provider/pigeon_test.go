package provider_test

import (
	"context"
	"net/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func init() {
	provider.Register(provider.Descriptor{Name: "pigeon", Channel: channel.Email, Configure: configure})
}

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	p := pigeon{host: host}
	p.key = lookup(config.Setting{Name: "PIGEON_KEY", Secret: true, Form: config.Key,
		Required: "a Pigeon API key", Doc: "An API key that can send"})
	p.url = lookup(config.Setting{Name: "PIGEON_URL", Default: "https://api.pigeon.example", Form: config.HTTPURL,
		Doc: "Another endpoint, such as a stand-in"})
	return provider.Setup{
		Wanted: p.key != "",
		New:    func(context.Context) (provider.Provider, error) { return p, nil },
	}
}

type pigeon struct {
	host     provider.Host
	url, key string
}

func (pigeon) Account() string { return "pigeon" }

func (pigeon) CallLimit() int { return provider.MostWithoutLog }

func (p pigeon) Send(ctx context.Context, call provider.Call) []provider.Result {
	return provider.Each(ctx, len(call.Recipients), 10, func(i int) provider.Result {
		m, r := call.Message, call.Recipients[i]
		body := provider.JSON(map[string]any{"from": m.From, "to": r.Address, "subject": m.Subject.Render(r), "text": m.Text.Render(r)})
		header := http.Header{"Authorization": {"Bearer " + p.key}}
		answer, failure := p.host.Request(ctx, http.MethodPost, p.url+"/send", header, body)
		switch {
		case answer == nil:
			return failure
		case answer.Status == http.StatusAccepted:
			return provider.Result{Verdict: provider.Accepted}
		}
		return answer.ByStatus("Pigeon", "", p.host.Now())
	})
}
