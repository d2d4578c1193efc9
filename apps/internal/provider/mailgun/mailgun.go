// Package mailgun sends email through Mailgun, and finds calls in its log.
package mailgun

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	mailgungo "github.com/mailgun/mailgun-go/v4"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// marker is a custom variable with the call's ID, in case the log does not index our Message-Id.
const marker = "drumbeat_call"

// Options says how to reach an account.
type Options struct {
	URL, APIKey, Domain string
	// Transport must not repeat a request that the server may have received.
	Transport http.RoundTripper
	Now       func() time.Time
}

// Provider is one Mailgun domain.
type Provider struct {
	Options
	http *http.Client
	api  *mailgungo.MailgunImpl
}

var (
	_ provider.Provider = (*Provider)(nil)
	_ provider.Log      = (*Provider)(nil)
)

// New returns a provider. It makes no request.
func New(options Options) *Provider {
	options.URL = strings.TrimSuffix(strings.TrimRight(options.URL, "/"), "/v3")
	p := &Provider{Options: options, api: mailgungo.NewMailgun(options.Domain, options.APIKey)}
	p.http = &http.Client{
		Transport: exchanger{options.Transport},
		// Following a 307 would post the mail a second time.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	p.api.SetAPIBase(options.URL + "/v3")
	p.api.SetClient(p.http)
	return p
}

// Account implements provider.Provider.
func (p *Provider) Account() string { return "mailgun:" + strings.ToLower(p.Domain) }

// CallLimit implements provider.Provider.
func (*Provider) CallLimit() int { return mailgungo.MaxNumberOfRecipients }

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	m, variables, err := p.compose(call)
	if err != nil {
		return provider.ForAll(call, provider.Result{Verdict: provider.CampaignFault, Reason: err.Error()})
	}
	seen := newExchange(func(buffer []byte) []byte { return variables.appendJSON(buffer, call.Recipients) })
	defer seen.end()
	_, id, err := p.api.Send(seen.attach(ctx), m)
	return provider.ForAll(call, p.judge(id, err, seen, len(call.Recipients)))
}

func (p *Provider) judge(id string, err error, seen *exchange, recipients int) provider.Result {
	if refusal, ok := errors.AsType[*mailgungo.UnexpectedResponseError](err); ok {
		return judgeRefusal(refusal.Actual, seen.header, refusal.Data, recipients, p.Now())
	}
	switch {
	case err == nil && id != "":
		return provider.Result{Verdict: provider.Accepted}
	case errors.Is(err, mailgungo.ErrInvalidMessage):
		return provider.Result{Verdict: provider.CampaignFault, Reason: "the message needs a sender, and a body that is not empty"}
	case seen.header != nil:
		return provider.Result{Verdict: provider.Lost, Reason: "the answer was cut off, or was not Mailgun's"}
	}
	return provider.NoAnswer(seen.connected(), err)
}

// post makes a request that mailgun-go has no method for.
func (p *Provider) post(ctx context.Context, path, contentType string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.SetBasicAuth("api", p.APIKey)
	request.Header.Set("Content-Type", contentType)
	response, err := p.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

func (p *Provider) messageID(callID string) string { return callID + "@" + p.Domain }
