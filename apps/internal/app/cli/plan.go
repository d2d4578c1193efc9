package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

func (c *cli) planCommand() *cobra.Command {
	var noLinks bool
	command := &cobra.Command{
		Use:   "plan CAMPAIGN",
		Short: "Do a dry run over the whole audience",
		Long: `Reads a campaign's whole audience as a run would now, and sends nothing. It shows
who would be skipped and why, how many take each branch, empty variables, how long
it would take, a sample of each language and branch, and the links that are broken.
It adds the variants, the waves of a local time, and the whole sequence, if it has those.
It exits 1 if the run would fail, or be paused by its content or by check_links.`,
		Example: `  drumbeat plan new-terms`,
		RunE: c.withLedger(func(ctx context.Context, a *app.App, args []string) error {
			name, progress := args[0], c.progressLine()
			checkLinks := func(content message.Content) (crawl.Findings, error) {
				progress.erase()
				if noLinks {
					return nil, nil
				}
				return c.checkLinks(ctx, a, content)
			}
			plan, err := a.Operator.Plan(ctx, name, func(people int64) { progress.show("Read so far: " + words.People(people)) }, checkLinks)
			progress.erase()
			if err != nil {
				return err
			}
			c.sayf("%s", planPage{plan})
			if limit := plan.Definition.MaxAudience; limit != nil && plan.Audience > *limit {
				return fmt.Errorf("campaign %q would fail: its audience of %s is over its max_audience of %s; check the audience, or raise max_audience",
					name, words.Number(plan.Audience), words.Number(*limit))
			}
			if plan.Definition.CheckLinks {
				return brokenLinks(name, plan.Links)
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&noLinks, "no-links", false, "do not fetch its links")
	return command
}

const sampleLines = 40

// planPage is what plan shows a person.
type planPage struct{ *operate.Plan }

func (p planPage) String() string {
	sections := []string{
		fmt.Sprintf("Plan for campaign %q. Nothing has been sent.", p.Schedule.Campaign), topicRules(p.Definition.Topic, p.Rules),
		p.people(), p.branches(), p.emptyVariables(), p.segments(), p.times(), p.waves(), sequenceTable(p.Sequence),
	}
	slices.SortStableFunc(p.Samples, func(a, b operate.Sample) int {
		return cmp.Or(strings.Compare(a.Variant, b.Variant), strings.Compare(a.Locale, b.Locale))
	})
	for _, sample := range p.Samples {
		sections = append(sections, p.sample(sample))
	}
	if len(p.Links) > 0 {
		sections = append(sections, linksPage(p.Links, p.Message))
	}
	var warnings []string
	for _, warning := range p.Warnings {
		warnings = append(warnings, "Warning: "+words.Sentence(warning))
	}
	return paragraphs(append(sections, strings.Join(warnings, "\n"))...)
}

// topicRules is empty for a topic that has none.
func topicRules(topic string, rules campaign.TopicRules) string {
	var rows [][]string
	for _, rule := range rules.Describe() {
		rows = append(rows, []string{rule})
	}
	return section(fmt.Sprintf("Rules of the topic %q", message.NormalTopic(topic)), "l", rows)
}

func (p planPage) people() string {
	rows := [][]string{{"Audience", words.Number(p.Audience)}, {"To send", words.Number(p.Recipients)}}
	if len(p.Message.Translations) > 0 {
		for _, locale := range slices.Sorted(maps.Keys(p.Languages)) {
			rows = append(rows, []string{"  in " + message.LanguageName(locale), words.Number(p.Languages[locale].People)})
		}
	}
	for _, v := range p.Variants {
		if tried := p.ByVariant[v.Name]; tried != nil && len(p.Definition.Variants) > 0 {
			rows = append(rows, []string{"  with the variant " + v.Name, words.Number(tried.People), examples(tried)})
		}
	}
	if rest := p.ByVariant[""]; rest != nil && p.HasTest() {
		rows = append(rows, []string{"  with the winner, by who " + p.WinnerBy.Verb(), words.Number(rest.People), examples(rest)})
	}
	rows = append(rows, byReason("To skip", p.Skipped)...)
	if len(p.Failed) > 0 {
		rows = append(rows, byReason("To fail", p.Failed)...)
	}
	return table("lrl", rows)
}

func byReason(title string, tallies map[string]*operate.Tally) (rows [][]string) {
	var total int64
	for _, reason := range operate.LargestFirst(tallies) {
		rows, total = append(rows, []string{"  " + reason, words.Number(tallies[reason].People), examples(tallies[reason])}), total+tallies[reason].People
	}
	return slices.Insert(rows, 0, []string{title, words.Number(total)})
}

func (p planPage) branches() string {
	var sections []string
	for _, variant := range p.Variants {
		for _, language := range variant.Languages() {
			var rows [][]string
			for _, b := range language.Branches() {
				if tally := p.Branches[b]; tally != nil {
					rows = append(rows, []string{b.Where, fmt.Sprintf("%.60s", b.Text), words.Number(tally.People), examples(tally)})
				} else if p.Languages[language.Locale] != nil {
					rows = append(rows, []string{b.Where, fmt.Sprintf("%.60s", b.Text), "0"})
				}
			}
			sections = append(sections, section("Branches"+p.ofVariant(variant.Name)+p.inLanguage(language.Locale), "llrl", rows))
		}
	}
	return paragraphs(sections...)
}

func (p planPage) ofVariant(name string) string {
	if len(p.Definition.Variants) == 0 {
		return ""
	}
	return ", of the variant " + name
}

func (p planPage) waves() string {
	var rows [][]string
	for _, w := range p.Waves {
		rows = append(rows, []string{p.moment(w.Starts), words.People(w.People), "until " + p.moment(w.Ends), w.Where()})
	}
	return section("Waves", "lrll", rows)
}

func (p planPage) moment(at time.Time) string {
	return at.In(zoneOf(p.Schedule)).Format("Mon 2006-01-02 15:04:05 MST")
}

func (p planPage) inLanguage(locale string) string {
	if len(p.Message.Translations) == 0 && locale == "" {
		return ""
	}
	return ", in " + message.LanguageName(locale)
}

func (p planPage) emptyVariables() string {
	var rows [][]string
	for _, column := range operate.LargestFirst(p.Empty) {
		effect := "has a default"
		if p.LeftBlank[column] {
			effect = "left blank"
		}
		rows = append(rows, []string{"{{ " + column + " }}", words.Number(p.Empty[column].People), effect, examples(p.Empty[column])})
	}
	return section("Empty variables", "lrll", rows)
}

func (p planPage) segments() string {
	var rows [][]string
	var total int64
	for _, length := range slices.Sorted(maps.Keys(p.Segments)) {
		tally := p.Segments[length]
		total += int64(length) * tally.People
		rows = append(rows, []string{fmt.Sprintf("%d each", length), words.People(tally.People), examples(tally)})
	}
	text := section("SMS segments: "+words.Number(total), "lrl", rows)
	if p.Outsider != 0 {
		text += fmt.Sprintf("\n  A message with a character outside GSM-7, such as %q, has 70 characters to a segment and not 160.", p.Outsider)
	}
	return text
}

func examples(t *operate.Tally) string {
	if t.People > int64(len(t.Examples)) {
		return "IDs: " + strings.Join(t.Examples, ", ") + ", …"
	}
	return "IDs: " + strings.Join(t.Examples, ", ")
}

func (p planPage) times() string {
	rows, start := [][]string{{"Starts", "when you run: drumbeat start " + words.Argument(p.Schedule.Campaign)}}, ", if it starts now"
	if p.Definition.Follows != "" {
		rows[0][1], start = "by itself, whenever someone is due", ", if they were all due now"
	}
	for i, moment := range p.Starts {
		if i == 0 {
			rows, start = [][]string{{"Starts", p.moment(moment)}}, ""
		} else {
			rows = append(rows, []string{"  then", p.moment(moment)})
		}
	}
	var waits string
	if len(p.Waits) > 0 {
		waits = ", with the waits for " + strings.Join(p.Waits, " and ")
	}
	takes, ends := fmt.Sprintf("%s, at %s%s", words.Elapsed(p.Takes), p.Pace, waits), p.moment(p.End)+start
	switch {
	case p.Pace.Off() && waits == "":
		takes, ends = "as long as the provider does, since the pace is off", ""
	case p.Pace.Off():
		takes, ends = fmt.Sprintf("at least %s%s; the pace is off", words.Elapsed(p.Takes), waits), "no sooner than "+ends
	}
	if p.NoEnd != "" {
		ends = "not known, since " + p.NoEnd
	}
	rows = append(rows, []string{"Takes", takes})
	if ends != "" {
		rows = append(rows, []string{"Ends", ends})
	}
	if p.NamesAccounts() {
		rows = append(rows, []string{"Accounts", strings.Join(p.Accounts, ", then ")})
	}
	if p.Lane.Configured == nil {
		rows = append(rows, []string{"Pace", "by this command's settings, since " + p.Lane.String()})
	}
	return table("ll", rows)
}

func (p planPage) sample(s operate.Sample) string {
	m, r := s.Message, s.Recipient
	title := "Sample, as user " + r.UserID + p.ofVariant(s.Variant) + p.inLanguage(r.Locale)
	for _, b := range s.Shows {
		title += fmt.Sprintf("\n  takes %.60s (%s)", b.Text, b.Where)
	}
	var lines []string
	for _, header := range [][2]string{
		{"From", message.Decoded(m.From)}, {"Reply-To", message.Decoded(m.ReplyTo)}, {"To", string(r.Address)}, {"Subject", m.Subject.Render(r)},
	} {
		if header[1] != "" {
			lines = append(lines, header[0]+": "+header[1])
		}
	}
	for _, header := range m.Headers {
		lines = append(lines, header.Name+": "+message.Decoded(header.Value))
	}
	if len(m.Tags) > 0 {
		lines = append(lines, "Tags: "+strings.Join(m.Tags, ", "))
	}
	for _, field := range m.Data {
		lines = append(lines, fmt.Sprintf("Data: %s = %.200q", field.Name, field.Value.Render(r)))
	}
	for _, a := range m.Attachments {
		lines = append(lines, fmt.Sprintf("Attached: %s, %s bytes", a.Name, words.Number(int64(len(a.Content)))))
	}
	if len(r.Devices) > 0 {
		lines = append(lines, fmt.Sprint("Devices: ", len(r.Devices)))
	}
	body := strings.Split(strings.TrimRight(m.Text.Render(r), "\r\n"), "\n")
	if m.ProviderTemplate != "" {
		body = []string{fmt.Sprintf("The provider fills in its template %q. To see it, use drumbeat test.", m.ProviderTemplate)}
		for i, column := range m.Columns {
			body = append(body, fmt.Sprintf("%s = %.200q", column, r.Values[i]))
		}
	}
	if len(body) > sampleLines+1 && len(s.Shows) == 0 { // a branch may be anywhere in it
		body = append(body[:sampleLines], fmt.Sprintf("… and %d more lines. To see it all, use drumbeat test.", len(body)-sampleLines))
	}
	return title + "\n" + indent(strings.Join(slices.Concat(lines, []string{""}, body), "\n"))
}
