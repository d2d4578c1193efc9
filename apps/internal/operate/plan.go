package operate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
)

const (
	plannedAtOnce = 1000
	examplesKept  = 3
)

// Plan is what a run would do if it started now.
type Plan struct {
	Message  *message.Message
	Audience int64
	// Languages is who would be sent to, by the locale of their translation.
	Languages map[string]*Language
	// Skipped is by reason, and Empty by column.
	Skipped, Empty map[string]*Tally
	// Segments counts the people who get an SMS of each length. Outsider is a character that forces some into UCS-2.
	Segments map[int]*Tally
	Outsider rune
	// ByDomain counts those at each domain that has a pace.
	ByDomain map[string]int
	// With quiet hours, ByZone counts people by their time zone, or under "" if it is not known.
	ByZone     map[string]*Tally
	QuietHours campaign.QuietHours
}

// Tally counts people, and names the first few.
type Tally struct {
	People   int64
	Examples []string
}

// Language is the people who get one translation.
type Language struct {
	People int64
	Sample message.Recipient
}

// Recipients is how many would be sent to.
func (p *Plan) Recipients() (n int64) {
	for _, language := range p.Languages {
		n += language.People
	}
	return n
}

// Plan puts a campaign's whole audience through the steps of a real run, short
// of the claim and the call. It calls progress with the number read so far.
func (o *Operator) Plan(ctx context.Context, definition campaign.Definition, progress func(int64)) (*Plan, error) {
	c, err := o.Screener.Prepare(ctx, definition, screen.ForPlan, 0)
	if err != nil {
		return nil, err
	}
	p := &Plan{Message: c.Message, QuietHours: c.Quiet, Languages: map[string]*Language{}, Skipped: map[string]*Tally{}, Empty: map[string]*Tally{}}
	p.ByDomain, p.ByZone, p.Segments = map[string]int{}, map[string]*Tally{}, map[int]*Tally{}
	var userIDs []string
	screenBatch := func() error {
		screened, err := o.Screener.People(ctx, c, userIDs)
		if err != nil {
			return err
		}
		o.addToPlan(p, screened)
		progress(p.Audience)
		userIDs = userIDs[:0]
		return nil
	}
	err = c.People.Stream(ctx, func(m audience.Member) error {
		p.Audience++
		if m.SharesMailbox {
			count(p.Skipped, "duplicate_address", m.UserID)
			return nil
		}
		userIDs = append(userIDs, m.UserID)
		if len(userIDs) == plannedAtOnce {
			return screenBatch()
		}
		return nil
	})
	if err == nil && len(userIDs) > 0 {
		err = screenBatch()
	}
	return p, err
}

func (o *Operator) addToPlan(p *Plan, screened *screen.Result) {
	for domain, people := range screen.CountByDomain(o.DomainPaces, screened.Recipients) {
		p.ByDomain[domain] += people
	}
	var link string
	if o.Screener.Links != nil {
		link = o.Screener.Links.URL + consent.LinkPath + "…" // a real one would let whoever reads the plan unsubscribe someone
	}
	for i := range screened.Recipients {
		r := &screened.Recipients[i]
		if screened.Channel == channel.SMS {
			// As long as a real link, near enough.
			r.UnsubscribeURL = strings.ReplaceAll(link, "…", strings.Repeat("0", consent.TokenLength(screened.Topic, r.UserID)))
			segments, outsider := channel.Segments(p.Message.For(r.Locale).Text.Render(*r))
			count(p.Segments, segments, r.UserID)
			p.Outsider = cmp.Or(p.Outsider, outsider)
		}
		r.UnsubscribeURL = link
		if screened.QuietHours == "" {
			continue
		}
		if campaign.FindZone(r.Timezone) == nil {
			r.Timezone = ""
		}
		count(p.ByZone, r.Timezone, r.UserID)
	}
	p.add(screened)
}

func (p *Plan) add(s *screen.Result) {
	for i, id := range s.Skips.UserIDs {
		count(p.Skipped, s.Skips.Reasons[i], id)
	}
	for _, r := range s.Recipients {
		language := p.Languages[r.Locale]
		if language == nil {
			language = &Language{Sample: r}
			language.Sample.Values = slices.Clone(r.Values)
			p.Languages[r.Locale] = language
		}
		language.People++
		for i, value := range r.Values {
			filled := r.UnsubscribeURL != "" && p.Message.Columns[i] == message.UnsubscribeURL
			if strings.TrimSpace(value) == "" && !filled && p.Message.For(r.Locale).Uses(i) {
				count(p.Empty, p.Message.Columns[i], r.UserID)
			}
		}
	}
}

func count[K comparable](tallies map[K]*Tally, key K, userID string) {
	if tallies[key] == nil {
		tallies[key] = &Tally{}
	}
	t := tallies[key]
	t.People++
	if len(t.Examples) < examplesKept {
		t.Examples = append(t.Examples, userID)
	}
}
