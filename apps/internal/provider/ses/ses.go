// Package ses sends email through Amazon SES, and reads the events that it posts through SNS.
package ses

import (
	"context"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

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
	input, variables, err := p.compose(call)
	if err != nil {
		return provider.ForAll(call, provider.Result{Verdict: provider.CampaignFault, Reason: err.Error()})
	}
	results := make([]provider.Result, len(call.Recipients))
	var sent []message.Recipient
	var places []int
	for i, r := range call.Recipients {
		if entry, err := newEntry(call, variables, r); err != nil {
			results[i] = provider.Result{Verdict: provider.Refused, Reason: err.Error()}
		} else {
			input.BulkEmailEntries, sent, places = append(input.BulkEmailEntries, entry), append(sent, r), append(places, i)
		}
	}
	if len(sent) > 0 {
		call.Recipients = sent
		seen, recorded := p.record()
		output, err := p.api.SendBulkEmail(ctx, input, recorded)
		for i, result := range p.judge(call, seen, output, err) {
			results[places[i]] = result
		}
	}
	return results
}

// record returns the option that has the SDK make one request through a recorder. Requests for credentials do not pass through it.
func (p *Provider) record() (*provider.Recorder, func(*sesv2.Options)) {
	seen := &provider.Recorder{Transport: p.Transport}
	return seen, func(o *sesv2.Options) { o.HTTPClient = smithyhttp.ClientDoFunc(seen.RoundTrip) }
}
