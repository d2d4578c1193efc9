package app

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/send"
)

// RuleWarnings lists how the rules that protect recipients would make a run differ from its plan's figures, or fail to protect them.
func (a *App) RuleWarnings(d ledger.Definition, plan *send.Plan, t Timing) (warnings []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	unset := a.Providers.Missing(d.Channel)
	warn(unset != nil && d.Channel != message.Email, "nothing would send it from here: %v", unset)
	warn(d.Channel == message.Email && message.NormalTopic(d.Topic) != message.ServiceTopic && !a.Ledger.HasLinks, "%s", ledger.NoLinkWarning)
	usesTemplate := slices.ContainsFunc(append([]*message.Message{plan.Message}, plan.Message.Translations...),
		func(m *message.Message) bool { return m.ProviderTemplate != "" })
	warn(plan.Message.OneClick && usesTemplate, "no footer can be added to a provider's template, so see that it shows the variable unsubscribe_url")

	hasCanary := d.Canary > 0 && d.Canary < plan.Audience
	warn(d.Canary > 0 && !hasCanary, "the canary is as large as the audience, so everyone goes at once")
	warn(hasCanary, "a canary of %s goes first, and the rest then wait for %s more", ledger.People(d.Canary), d.CanaryWait)
	warn(hasCanary && (d.Channel == message.Push || d.Channel == message.Webhook), "this channel has no delivery events, so the canary waits for drumbeat resume")
	sampled := d.Canary * plan.Recipients() / max(plan.Audience, 1)
	warn(hasCanary && 2*sampled < d.Canary, "most of the audience is skipped, so the canary would reach only about %s; raise it", ledger.People(sampled))
	deaf := a.Providers.Email.NoEvents
	warn(hasCanary && d.Channel == message.Email && deaf != nil, "%v; if that is so of the gateway too, the canary gets no events and waits for drumbeat resume", deaf)

	if unknown := plan.ByZone[""]; unknown != nil {
		warn(true, "quiet hours go by the campaign's timezone, %s, for %s whose own is missing or not known, such as user %s",
			d.Timezone, ledger.People(unknown.People), unknown.Examples[0])
	}
	quiet, last := quietAt(plan, t.start())
	warn(quiet > 0, "at the start it is quiet hours for %s, of whom the last wait until %s", ledger.People(quiet), ledger.Moment(last))

	for _, domain := range slices.Sorted(maps.Keys(plan.ByDomain)) {
		people := plan.ByDomain[domain]
		takes := a.domainPaces[domain].Cost(people)
		warn(t.start().Add(takes).After(t.End(plan.Recipients())), "the %s at %s take %s, at its own pace of %s",
			ledger.People(int64(people)), domain, ledger.Elapsed(takes), a.domainPaces[domain])
	}
	return warnings
}

func quietAt(plan *send.Plan, at time.Time) (people int64, last time.Time) {
	for zone, tally := range plan.ByZone {
		if end := plan.QuietHours.End(at, zone); !end.IsZero() {
			if people += tally.People; end.After(last) {
				last = end
			}
		}
	}
	return people, last
}
