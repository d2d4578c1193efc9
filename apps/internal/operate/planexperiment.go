package operate

import (
	"context"
	"maps"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/locales"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// HasTest reports whether some people would wait for a winner.
func (p *Plan) HasTest() bool { return p.split.HasTest() }

// warnOfExperiment says what would keep an experiment from showing anything.
func (o *Operator) warnOfExperiment(ctx context.Context, p *Plan) {
	d := p.Definition
	if d.GoalSQL != "" {
		fault := o.Audience.CheckGoal(ctx, d.GoalSQL, o.Clock.Now())
		p.warnIf(fault != nil, "its conversions could not be counted: %v", fault)
	}
	p.warnIf(d.HoldoutPercent > 0 && d.GoalSQL == "", "it has a holdout, but no goal_sql to compare that by")
	p.warnIf(d.TestPercent > 0 && d.TestPercent < 100 && len(d.Variants) < 2, "it has one variant, so there is nothing to test, and everyone gets that at once")
	if len(d.Variants) < 2 {
		return
	}
	for _, v := range p.Variants {
		p.warnIf(p.ByVariant[v.Name] == nil && p.Recipients > 0, "nobody would try the variant %s, since the test is so small; raise test_percent", v.Name)
	}
	for _, translation := range p.Message.Translations {
		p.warnIf(sameInAllVariants(d, translation.Locale), "no variant has a translation %s, so its readers cannot tell them apart; add one to each", translation.Locale)
	}
	if !p.HasTest() && d.WinnerBy == "" {
		return
	}
	tracked := map[experiment.Measure]*bool{experiment.ByOpens: d.Opens, experiment.ByClicks: d.Clicks}
	if on, byEvents := tracked[p.WinnerBy]; byEvents && (on == nil || !*on || !channel.Of(d.Channel).HasEvents) {
		p.warnIf(true, "the winner is chosen by who %s, which would not be counted, so the choice would wait for drumbeat winner; for an email set %s = true, or use goal_sql",
			p.WinnerBy, map[experiment.Measure]string{experiment.ByOpens: "track_opens", experiment.ByClicks: "track_clicks"}[p.WinnerBy])
	}
}

// sameInAllVariants reports whether a translation of the campaign hides all that its variants change.
func sameInAllVariants(d campaign.Definition, locale string) bool {
	var own message.Content
	for typed, content := range d.Translations {
		if locales.Normal(typed) == locale {
			own = content
		}
	}
	for _, v := range d.Variants {
		shows := v.Subject != "" && own.Subject == "" || v.From != "" && own.From == "" || v.ReplyTo != "" && own.ReplyTo == "" || v.Data != nil ||
			v.Text+v.HTML+v.ProviderTemplate != "" && own.Text+own.HTML+own.ProviderTemplate == ""
		if shows || slices.ContainsFunc(slices.Collect(maps.Keys(v.Translations)), func(typed string) bool { return locales.Normal(typed) == locale }) {
			return false
		}
	}
	return true
}
