// Package ses sends email through Amazon SES, and reads the events that it posts through SNS.
package ses

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/smithy-go/logging"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const mostEntries = 50

// Options says how to reach an account.
type Options struct {
	AWS aws.Config
	// URL and ConfigurationSet may be empty.
	URL, ConfigurationSet string
	// Transport must not repeat a request that the server may have received.
	Transport http.RoundTripper
	Now       func() time.Time
}

// Provider is SES in one region.
type Provider struct {
	Options
	api *sesv2.Client
}

var _ provider.Provider = (*Provider)(nil)

// New returns a provider. It makes no request.
func New(options Options) *Provider {
	return &Provider{options, sesv2.NewFromConfig(options.AWS, func(o *sesv2.Options) {
		o.Retryer, o.RetryMaxAttempts, o.Logger = aws.NopRetryer{}, 0, logging.Nop{}
		if options.URL != "" {
			o.BaseEndpoint = &options.URL
		}
	})}
}

// Account implements provider.Provider.
func (p *Provider) Account() string { return "ses:" + p.AWS.Region }

// CallLimit implements provider.Provider.
func (*Provider) CallLimit() int { return mostEntries }

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	input, content, err := p.compose(call)
	if err != nil {
		return provider.ForAll(call, provider.Result{Verdict: provider.CampaignFault, Reason: err.Error()})
	}
	results := make([]provider.Result, len(call.Recipients))
	var sent []message.Recipient
	var places []int
	for i, r := range call.Recipients {
		if entry, err := content.entry(call.Message, r); err != nil {
			results[i] = provider.Result{Verdict: provider.Refused, Reason: err.Error()}
		} else {
			input.BulkEmailEntries, sent, places = append(input.BulkEmailEntries, entry), append(sent, r), append(places, i)
		}
	}
	if call.Recipients = sent; len(sent) > 0 {
		seen := &exchange{transport: p.Transport}
		output, err := p.api.SendBulkEmail(ctx, input, seen.attach)
		for i, result := range p.judge(call, seen, output, err) {
			results[places[i]] = result
		}
	}
	return results
}

// exchange is the HTTP client of one request. The SDK's error does not tell whether the request can have
// arrived, and a trace on the context would also see the requests that fetch credentials.
type exchange struct {
	transport http.RoundTripper

	made     bool
	answer   *provider.Answer
	noAnswer provider.Result
}

func (e *exchange) attach(o *sesv2.Options) { o.HTTPClient = e }

func (e *exchange) Do(request *http.Request) (*http.Response, error) {
	e.made = true
	if e.answer, e.noAnswer = provider.Exchange(e.transport, request); e.answer == nil {
		return nil, errors.New(e.noAnswer.Reason)
	}
	return &http.Response{
		StatusCode: e.answer.Status, Header: e.answer.Header, Request: request,
		Body: io.NopCloser(bytes.NewReader(e.answer.Body)), ContentLength: int64(len(e.answer.Body)),
	}, nil
}
