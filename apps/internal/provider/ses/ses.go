// Package ses sends email through Amazon SES, and reads the events that it posts through SNS.
package ses

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const mostEntries = 50

// Provider is SES in one region.
type Provider struct {
	provider.Host
	region string
	// configurationSet may be empty.
	configurationSet string
	api              *sesv2.Client
}

// newProvider makes no request. An empty url is the region's.
func newProvider(host provider.Host, account aws.Config, url, configurationSet string) *Provider {
	return &Provider{host, account.Region, configurationSet, sesv2.NewFromConfig(account, func(o *sesv2.Options) {
		o.Retryer, o.RetryMaxAttempts, o.Logger = aws.NopRetryer{}, 0, logging.Nop{}
		o.BaseEndpoint = cmp.Or(unlessEmpty(url), o.BaseEndpoint)
	})}
}

// Account implements provider.Provider.
func (p *Provider) Account() string { return "ses:" + p.region }

// CallLimit implements provider.Provider.
func (*Provider) CallLimit() int { return mostEntries }

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	input, variables, err := p.compose(call)
	if err != nil {
		return provider.ForAll(call, provider.CampaignFault.Because(err.Error()))
	}
	results := make([]provider.Result, len(call.Recipients))
	var sent []message.Recipient
	var places []int
	for i, r := range call.Recipients {
		if entry, err := newEntry(call, variables, r); err != nil {
			results[i] = provider.Refused.Because(err.Error())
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
