package operate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// RuleWarnings lists how the rules that protect recipients would make a run differ from its plan's figures, or fail to protect them.
func (o *Operator) RuleWarnings(d campaign.Definition, plan *Plan, t Timing) (warnings []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	unset := o.Providers.Missing(d.Channel)
	warn(unset != nil && d.Channel != channel.Default, "nothing would send it from here: %v", unset)
	warn(channel.Of(d.Channel).OffersUnsubscribe && message.NormalTopic(d.Topic) != message.ServiceTopic && o.Screener.Links == nil, "%s", notice.NoLinkWarning)
	usesTemplate := slices.ContainsFunc(append([]*message.Message{plan.Message}, plan.Message.Translations...),
		func(m *message.Message) bool { return m.ProviderTemplate != "" })
	warn(plan.Message.OneClick && usesTemplate, "no footer can be added to a provider's template, so see that it shows the variable unsubscribe_url")

	hasCanary := d.Canary > 0 && d.Canary < plan.Audience
	warn(d.Canary > 0 && !hasCanary, "the canary is as large as the audience, so everyone goes at once")
	warn(hasCanary, "a canary of %s goes first, and the rest then wait for %s more", words.People(d.Canary), d.CanaryWait)
	warn(hasCanary && !channel.Of(d.Channel).HasEvents, "this channel has no delivery events, so the canary waits for drumbeat resume")
	sampled := d.Canary * plan.Recipients() / max(plan.Audience, 1)
	warn(hasCanary && 2*sampled < d.Canary, "most of the audience is skipped, so the canary would reach only about %s; raise it", words.People(sampled))
	noEvents := o.Providers.Email.NoEvents
	warn(hasCanary && d.Channel == channel.Email && noEvents != nil, "%v; if that is so of the gateway too, the canary gets no events and waits for drumbeat resume", noEvents)

	if unknown := plan.ByZone[""]; unknown != nil {
		warn(true, "quiet hours go by the campaign's timezone, %s, for %s whose own is missing or not known, such as user %s",
			d.Timezone, words.People(unknown.People), unknown.Examples[0])
	}
	quiet, last := quietAt(plan, t.start())
	warn(quiet > 0, "at the start it is quiet hours for %s, of whom the last wait until %s", words.People(quiet), words.Moment(last))

	for _, domain := range slices.Sorted(maps.Keys(plan.ByDomain)) {
		people := plan.ByDomain[domain]
		takes := o.DomainPaces[domain].Cost(people)
		warn(t.start().Add(takes).After(t.End(plan.Recipients())), "the %s at %s take %s, at its own pace of %s",
			words.People(int64(people)), domain, words.Elapsed(takes), o.DomainPaces[domain])
	}
	return warnings
}

func quietAt(plan *Plan, at time.Time) (people int64, last time.Time) {
	for zone, tally := range plan.ByZone {
		if end := plan.QuietHours.End(at, zone); !end.IsZero() {
			people += tally.People
			if end.After(last) {
				last = end
			}
		}
	}
	return people, last
}
