// Package smtp sends email through a mail server, with one transaction for each recipient.
package smtp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/oauth"
)

func init() {
	provider.Register(provider.Descriptor{Name: "smtp", Channel: channel.Email, Configure: configure})
}

var urlForm = config.Matching("a URL that starts with smtp:// or smtps://", `^(?i)smtps?://.`)

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	url := lookup(config.Setting{Name: "SMTP_URL", Secret: true, Form: urlForm, Required: "your mail server, such as smtp://user:password@mail.example.com:587",
		Doc: "`smtp://user:password@host:587` or `smtps://user:password@host:465`. The options after `?` are `starttls`, `ca`, `connections`, `idle` and `hello`"})
	client := readClient(lookup)
	return provider.Setup{Wanted: url != "", New: func(context.Context) (provider.Provider, error) { return newWith(url, client, host) }}
}

// Provider is one mail server.
type Provider struct {
	server
	pool
	// tokens is nil unless it signs in by XOAUTH2.
	tokens *oauth.Source
	// reuseTimeout is how long a connection that has lain idle has to show that it is alive. A firewall may drop one silently.
	reuseTimeout time.Duration
	encodings    encodings
	uploads      email.Uploads
}

var (
	_ provider.Checker     = (*Provider)(nil)
	_ provider.PaceChecker = (*Provider)(nil)
	_ io.Closer            = (*Provider)(nil)
)

// newWith returns a provider for an smtp:// or smtps:// URL. It makes no connection.
func newWith(url string, client client, host provider.Host) (*Provider, error) {
	s, err := parseURL(url)
	if err != nil {
		return nil, config.Invalid("SMTP_URL", err)
	}
	p := &Provider{server: s, pool: pool{places: semaphore.NewWeighted(int64(s.connections)), now: host.Now}, reuseTimeout: 3 * time.Second}
	if s.usesTokens() {
		p.tokens, err = client.tokens(host)
	}
	return p, err
}

// Account implements provider.Provider.
func (p *Provider) Account() string { return "smtp:" + p.address }

// CallLimit implements provider.Provider.
func (*Provider) CallLimit() int { return provider.MostWithoutLog }

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	if call.Message.ProviderTemplate != "" {
		return provider.ForAll(call, provider.CampaignFault.Because("an SMTP server stores no templates; give text_body or html_body in place of provider_template"))
	}
	composer, err := newComposer(call, p.encodings.of(call.Message.Attachments), p.now())
	if err != nil {
		return provider.ForAll(call, provider.CampaignFault.Because(err.Error()))
	}
	p.beginCall()
	defer p.endCall(!p.closeIdle)
	results := provider.Each(ctx, len(call.Recipients), p.connections, func(i int) provider.Result {
		m, err := composer.compose(i)
		if err != nil {
			return provider.CampaignFault.Because(err.Error())
		}
		if !p.enter(ctx) {
			return provider.Result{Verdict: provider.Untried}
		}
		defer p.leave()
		var hasRoom bool
		if m.upload, hasRoom = p.uploads.Begin(ctx, call.Message.AttachedBytes()); !hasRoom {
			return provider.Result{Verdict: provider.Untried}
		}
		defer m.upload.End()
		return p.deliver(ctx, m)
	})
	// If anyone's files went in time, the others only began too late.
	if slices.Contains(results, provider.Result{Verdict: provider.Accepted}) {
		for i := range results {
			if results[i] == tooSlow {
				results[i] = provider.Result{Verdict: provider.Untried}
			}
		}
	}
	return results
}

func (p *Provider) deliver(ctx context.Context, m outgoing) provider.Result {
	var err error
	// Nothing of the message has gone at MAIL, so a used connection that fails there can safely be replaced.
	// That is also where servers end a session that has had too many messages.
	c := p.takeIdle()
	if c != nil {
		err = p.beginAgain(ctx, c, m)
		if err != nil && !errors.Is(err, errNoUTF8) || c.broken {
			c.drop()
			c = nil
		}
	}
	if c == nil {
		var failure provider.Result
		if c, failure = p.open(ctx); c == nil {
			return failure
		}
		err = c.try(ctx, c.begin, m)
	}
	if err == nil {
		err = c.try(ctx, c.finish, m)
	}
	defer p.putBack(c)
	result := p.judge(ctx, err, c.stage, m.to)
	if len(m.files) > 0 && result.Verdict == provider.Refused && c.stage >= atData && refusesFiles(err) {
		result.Verdict = provider.CampaignFault
	}
	return result
}

// beginAgain begins a message on a used connection. One that has only just answered gets all the time that there is,
// since a server that pipelines may keep its reply to MAIL until it has looked the recipient up.
func (p *Provider) beginAgain(ctx context.Context, c *connection, m outgoing) error {
	if p.now().Sub(c.idleSince) > time.Second {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.reuseTimeout)
		defer cancel()
	}
	return c.try(ctx, c.begin, m)
}

// CheckSending implements provider.Checker. It signs in, so it cannot tell whether the server would relay.
func (p *Provider) CheckSending(ctx context.Context) error {
	if !p.enterAfresh(ctx) {
		return errors.New("the check got no verdict, because every connection is in use; try again later")
	}
	defer p.leave()
	c, failure := p.open(ctx)
	if c == nil {
		return fmt.Errorf("%s; check the network and DRUMBEAT_SMTP_URL", failure.Reason)
	}
	c.drop()
	return nil
}
