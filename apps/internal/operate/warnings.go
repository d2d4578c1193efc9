package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/schedule"
)

const cronTimesShown = 5

func (p *Plan) warnIf(applies bool, format string, args ...any) {
	if applies {
		p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
	}
}

// planSchedule finds when a campaign would start, and warns of what stands in its way.
func (o *Operator) planSchedule(ctx context.Context, p *Plan) error {
	d, s := p.Definition, p.Schedule
	runs, err := o.Report.Runs.Statuses(ctx, s.Campaign, 1)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) { // a draft is not stored yet
		return err
	}
	if err := p.findStarts(o.Clock.Now(), runs); err != nil {
		return err
	}
	p.warnIf(!s.Enabled, "the campaign has enabled = false, so it will not start")
	p.warnIf(o.HasAllowList, "DRUMBEAT_ALLOW_RECIPIENTS is set here, so everyone else is skipped")
	p.warnIf(p.OtherAudience, "this plan is not for run %d, which keeps the audience that it started with", p.RunID)
	if d.Source != "" {
		trouble, err := o.Crawler.SourceTrouble(ctx, d.Source)
		if err != nil {
			return err
		}
		p.warnIf(trouble != "", "source %q cannot be read: %s", d.Source, trouble)
		p.warnIf(p.Paused && !p.NoNews, "run %d is paused, and the sample is what a resume sends", p.RunID)
	} else if len(runs) > 0 && s.Cron == nil && d.Follows == "" {
		p.warnIf(runs[0].Sent > 0, "run %d has already mailed %s, and this plan is for a new run", runs[0].RunID, words.People(runs[0].Sent))
	}
	p.warnIf(p.NoNews, "source %q has nothing new so far, so the sample's page is made up; a run that finds nothing sends nothing", d.Source)
	ahead, err := o.Report.Campaigns.Ahead(ctx, s.CampaignID)
	p.warnIf(ahead > 0 && !p.lanePace.Off(), "other runs have %s pending, who could delay this one by up to %s",
		words.People(ahead), words.Elapsed(p.lanePace.Cost(int(ahead))))
	return err
}

func (p *Plan) findStarts(now time.Time, runs []report.RunStatus) error {
	switch s := p.Schedule; {
	case s.Cron != nil:
		cron, err := campaign.ParseCron(*s.Cron, s.Timezone)
		if err != nil {
			return err
		}
		for at := cron.Next(now); len(p.Starts) < cronTimesShown && !at.IsZero() && (s.ExpiresAt == nil || at.Before(*s.ExpiresAt)); at = cron.Next(at) {
			p.Starts = append(p.Starts, at)
		}
	case s.SendAt == nil || slices.ContainsFunc(runs, func(r report.RunStatus) bool { return r.ScheduledFor.Equal(*s.SendAt) }):
	case now.Sub(*s.SendAt) > schedule.Lateness:
		p.warnIf(true, "send_at is over an hour ago, so that start is missed")
	default:
		p.Starts = []time.Time{*s.SendAt}
	}
	p.start = now
	if len(p.Starts) > 0 && p.Starts[0].After(now) {
		p.start = p.Starts[0]
	}
	return nil
}

// warnOfRules says where a rule that protects recipients would change the plan's figures, or would not work.
func (o *Operator) warnOfRules(p *Plan) {
	d := p.Definition
	p.warnIf(channel.Of(d.Channel).OffersUnsubscribe && message.NormalTopic(d.Topic) != message.ServiceTopic && o.Screener.Links == nil, "%s", notice.NoLinkWarning)
	p.warnIf(p.Message.OneClick && p.Message.StoredTemplate() != "", "no footer can be added to a provider's template, so see that it shows the variable unsubscribe_url")

	hasCanary := p.hasCanary()
	p.warnIf(d.Canary > 0 && !hasCanary, "the canary is as large as the audience, so everyone goes at once")
	p.warnIf(hasCanary, "a canary of %s goes first, and the rest then wait for %s more", words.People(d.Canary), d.CanaryWait)
	p.warnIf(hasCanary && !channel.Of(d.Channel).HasEvents, "this channel has no delivery events, so the canary waits for drumbeat resume")
	sampled := d.Canary * p.Recipients / max(p.Audience, 1)
	p.warnIf(hasCanary && 2*sampled < d.Canary, "most of the audience is skipped, so the canary would reach only about %s; raise it", words.People(sampled))

	if unknown := p.byZone[""]; unknown != nil {
		rule := "quiet hours go"
		if p.local.IsSet() {
			rule = "local_time goes"
		}
		p.warnIf(true, rule+" by %s, for %s whose own is missing or not known, such as user %s",
			p.fallbackZone(), words.People(unknown.People), unknown.Examples[0])
	}
	var waiting int64
	var last time.Time
	for zone, tally := range p.byZone {
		end := p.quiet.End(p.start, zone)
		if !end.IsZero() {
			waiting += tally.People
		}
		if end.After(last) {
			last = end
		}
	}
	p.warnIf(waiting > 0 && !p.local.IsSet(), "at the start it is quiet hours for %s, of whom the last wait until %s", words.People(waiting), words.Moment(last))

	byDomain := map[string]int64{}
	for c, people := range p.cohorts {
		byDomain[c.domain] += people
	}
	for _, domain := range slices.Sorted(maps.Keys(byDomain)) {
		people, own := byDomain[domain], p.domainPaces[domain]
		takes := own.Cost(int(people))
		p.warnIf(takes > p.Pace.Cost(int(p.Recipients)), "the %s at %s take %s, at its own pace of %s", words.People(people), domain, words.Elapsed(takes), own)
	}
}

// fallbackZone words the time zone of quiet hours for someone who has none.
func (p *Plan) fallbackZone() string {
	own, topics := "the campaign's timezone, "+p.Definition.Timezone, "the topic's timezone, "+p.Rules.Timezone
	switch {
	case p.Rules.QuietHours == "" || p.Rules.Timezone == "":
		return own
	case p.Definition.QuietHours == "":
		return topics
	}
	return own + ", and " + topics
}

func (p *Plan) warnOfContent() {
	for _, s := range p.Samples {
		prefix := p.Rules.Prefix.For(s.Locale)
		first := cmp.Or(s.Message.Subject.Render(s.Recipient), s.Message.Text.Render(s.Recipient))
		if label := strings.TrimSpace(prefix); label != "" && strings.HasPrefix(strings.TrimPrefix(first, prefix), label) {
			p.warnIf(true, "the message begins with %q, which its topic adds too, and so would show it twice; leave it out", label)
			break
		}
	}
	broken := len(p.Links.With(crawl.Broken))
	p.warnIf(broken > 0, "it has %s", words.Counted(broken, "broken link"))
	for _, t := range p.Message.Translations {
		p.warnIf(p.Languages[t.Locale] == nil && p.Recipients > 0, "nobody has a locale that matches the translation %s", t.Locale)
	}
	p.Warnings = append(p.Warnings, campaign.Compiled{Definition: p.Definition, Variants: p.Variants}.Warnings()...)
	for _, label := range slices.Sorted(maps.Keys(p.unencoded)) {
		p.warnIf(true, "{{ %s }} is in the query of a link, where it would be misread for %s, such as user %s; write {{ %[1]s | url_encode }} there",
			label, words.People(p.unencoded[label].People), p.unencoded[label].Examples[0])
	}
	p.warnIf(len(p.Failed) > 0, "the content cannot be rendered for some people, who would fail")
	p.warnIf(p.Recipients == 0, "nobody would be sent to")
}
