// Package mailgun sends email through Mailgun, and finds calls in its log.
package mailgun

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	mailgungo "github.com/mailgun/mailgun-go/v4"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// The custom variables come back in events. The call's is also for a log that does not index our Message-Id.
	callMarker, personMarker = "drumbeat_call", "drumbeat_to"
	// No page of a list or of the log is near this long.
	longestAnswer = 4 << 20
)

// Options says how to reach an account.
type Options struct {
	provider.Host
	URL, APIKey, Domain string
}

// Provider is one Mailgun domain.
type Provider struct{ Options }

var _ provider.Log = (*Provider)(nil)

// New returns a provider. It makes no request.
func New(options Options) *Provider {
	options.URL = strings.TrimSuffix(strings.TrimRight(options.URL, "/"), "/v3")
	return &Provider{options}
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
	seen := &provider.Recorder{Transport: withVariables{p.Transport, variablesJSON(variables, call.Recipients)}}
	_, id, err := p.api(seen.Client()).Send(ctx, m)
	return provider.ForAll(call, p.judge(id, err, seen, len(call.Recipients)))
}

func (p *Provider) api(client *http.Client) *mailgungo.MailgunImpl {
	api := mailgungo.NewMailgun(p.Domain, p.APIKey)
	api.SetAPIBase(p.URL + "/v3")
	api.SetClient(client)
	return api
}

func (p *Provider) judge(id string, err error, seen *provider.Recorder, recipients int) provider.Result {
	_, refused := errors.AsType[*mailgungo.UnexpectedResponseError](err)
	switch {
	case errors.Is(err, mailgungo.ErrInvalidMessage):
		return provider.Result{Verdict: provider.CampaignFault, Reason: "the message needs a sender, and a body that is not empty"}
	case !seen.Made:
		return provider.NoAnswer(false, err)
	case seen.Answer == nil:
		return seen.Failure
	case refused && !seen.Answer.CutOff:
		return judgeRefusal(seen.Answer, recipients, p.Now())
	case err == nil && id != "" && !seen.Answer.CutOff:
		return provider.Result{Verdict: provider.Accepted}
	}
	return provider.Result{Verdict: provider.Lost, Reason: "the answer was cut off, or was not Mailgun's"}
}

// request is for what mailgun-go cannot ask.
func (p *Provider) request(ctx context.Context, method, path, contentType string, body io.Reader) (*provider.Answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.URL+path, body)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("api", p.APIKey)
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := p.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	return &provider.Answer{Status: response.StatusCode, Header: response.Header, Body: text}, err
}

func (p *Provider) messageID(callID string) string { return callID + "@" + p.Domain }
