package operate

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// warnOfThroughput is for a campaign whose pace is more than its first account can carry.
func (o *Operator) warnOfThroughput(ctx context.Context, p *Plan) {
	if p.Recipients == 0 || p.noSecrets {
		return
	}
	var segments int64
	for length, tally := range p.Segments {
		segments += int64(length) * tally.People
	}
	first, _ := o.Providers.ProviderOf(ctx, p.Accounts[0], p.Definition.Channel) // another warning names the settings that are missing
	warning := provider.PaceWarning(ctx, first, p.Message.From, p.Pace, float64(segments)/float64(p.Recipients))
	p.warnIf(warning != "", "%s", warning)
}
