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

// The custom variables come back in events. The call's is also for a log that does not index our Message-Id.
const callMarker, personMarker = "drumbeat_call", "drumbeat_to"

// Provider is one Mailgun domain.
type Provider struct {
	provider.Host
	URL, APIKey, Domain string
}

var _ provider.Log = (*Provider)(nil)

// base allows for a URL that was given with the API's version.
func (p *Provider) base() string { return strings.TrimSuffix(strings.TrimRight(p.URL, "/"), "/v3") }

// Account implements provider.Provider.
func (p *Provider) Account() string { return "mailgun:" + strings.ToLower(p.Domain) }

// CallLimit implements provider.Provider.
func (*Provider) CallLimit() int { return mailgungo.MaxNumberOfRecipients }

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	m, variables, err := p.compose(call)
	if err != nil {
		return provider.ForAll(call, provider.CampaignFault.Because(err.Error()))
	}
	seen := &provider.Recorder{Transport: withVariables{p.Transport, variablesJSON(variables, call.Recipients)}}
	_, id, err := p.api(seen.Client()).Send(ctx, m)
	return provider.ForAll(call, p.judge(id, err, seen, len(call.Recipients)))
}

func (p *Provider) api(client *http.Client) *mailgungo.MailgunImpl {
	api := mailgungo.NewMailgun(p.Domain, p.APIKey)
	api.SetAPIBase(p.base() + "/v3")
	api.SetClient(client)
	return api
}

func (p *Provider) judge(id string, err error, seen *provider.Recorder, recipients int) provider.Result {
	_, refused := errors.AsType[*mailgungo.UnexpectedResponseError](err)
	switch {
	case errors.Is(err, mailgungo.ErrInvalidMessage):
		return provider.CampaignFault.Because("the message needs a sender, and a body that is not empty")
	case !seen.Made:
		return provider.NoAnswer(false, err)
	case seen.Answer == nil:
		return seen.Failure
	case refused && !seen.Answer.CutOff:
		return judgeRefusal(seen.Answer, recipients, p.Now())
	case err == nil && id != "" && !seen.Answer.CutOff:
		return provider.Result{Verdict: provider.Accepted}
	}
	return provider.Lost.Because("the answer was cut off, or was not Mailgun's")
}

// request is for what mailgun-go cannot ask. It changes nothing, so whether it arrived does not matter.
func (p *Provider) request(ctx context.Context, method, path, contentType string, body []byte) (*provider.Answer, error) {
	header := http.Header{"Authorization": {provider.BasicAuth("api", p.APIKey)}}
	if body != nil {
		header.Set("Content-Type", contentType)
	}
	answer, failure := p.Request(ctx, method, p.base()+path, header, body)
	if answer == nil {
		return nil, errors.New(strings.TrimPrefix(strings.TrimPrefix(failure.Reason, "no answer: "), "no connection: "))
	} else if answer.CutOff {
		return nil, io.ErrUnexpectedEOF
	}
	return answer, nil
}

func (p *Provider) messageID(callID string) string { return callID + "@" + p.Domain }
