package send

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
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
	QuietHours filter.QuietHours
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
func (s *Sender) Plan(ctx context.Context, definition ledger.Definition, progress func(int64)) (*Plan, error) {
	c := &campaign{Definition: definition}
	if err := s.prepare(ctx, c); err != nil {
		return nil, err
	}
	p := &Plan{Message: c.message, Languages: map[string]*Language{}, Skipped: map[string]*Tally{}, Empty: map[string]*Tally{}}
	p.ByDomain, p.ByZone, p.Segments = map[string]int{}, map[string]*Tally{}, map[int]*Tally{}
	// Those who would wait are still sent to.
	p.QuietHours, c.quietHours = c.quietHours, filter.QuietHours{}
	var userIDs []string
	screen := func() error {
		screened, err := s.screenPeople(ctx, c, userIDs)
		if err != nil {
			return err
		}
		s.addToPlan(p, screened)
		progress(p.Audience)
		userIDs = userIDs[:0]
		return nil
	}
	err := c.people.Stream(ctx, func(m audience.Member) error {
		if p.Audience++; m.SharesMailbox {
			count(p.Skipped, "duplicate_address", m.UserID)
		} else if userIDs = append(userIDs, m.UserID); len(userIDs) == plannedAtOnce {
			return screen()
		}
		return nil
	})
	if err == nil && len(userIDs) > 0 {
		err = screen()
	}
	return p, err
}

func (s *Sender) addToPlan(p *Plan, screened *screening) {
	for domain, people := range s.countByDomain(screened.recipients) {
		p.ByDomain[domain] += people
	}
	var link string
	if s.Links != nil {
		link = s.Links.URL + consent.LinkPath + "…" // a real one would let whoever reads the plan unsubscribe someone
	}
	for i := range screened.recipients {
		r := &screened.recipients[i]
		if screened.Channel == message.SMS {
			// As long as a real link, near enough.
			r.UnsubscribeURL = strings.ReplaceAll(link, "…", strings.Repeat("0", consent.TokenLength(screened.Topic, r.UserID)))
			segments, outsider := message.Segments(p.Message.For(r.Locale).Text.Render(*r))
			count(p.Segments, segments, r.UserID)
			p.Outsider = cmp.Or(p.Outsider, outsider)
		}
		if r.UnsubscribeURL = link; screened.QuietHours == "" {
			continue
		}
		if filter.FindZone(r.Timezone) == nil {
			r.Timezone = ""
		}
		count(p.ByZone, r.Timezone, r.UserID)
	}
	p.add(screened)
}

func (p *Plan) add(s *screening) {
	for i, id := range s.skips.UserIDs {
		count(p.Skipped, s.skips.Reasons[i], id)
	}
	for _, r := range s.recipients {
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
	if t.People++; len(t.Examples) < examplesKept {
		t.Examples = append(t.Examples, userID)
	}
}
