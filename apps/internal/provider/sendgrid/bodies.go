package sendgrid

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// In bytes, for one person's tags and values.
const mostSubstituted = 10_000

// bodies is a call's text and HTML, with a tag wherever its people differ.
type bodies struct {
	text, html string
	slots      []slot
}

type slot struct {
	tag string
	// values has one for each recipient.
	values []string
	// sameFor is how many leading recipients have the first one's value.
	sameFor int
}

func (s slot) differsAmong(people int) bool { return s.sameFor < people }

func newBodies(call provider.Call) bodies {
	// SendGrid has no way to escape a tag, and may look for tags in a value. None can be in a text that was written before it was drawn.
	v := &email.Variables{
		Open: "-", Prefix: rand.Text()[:10], Close: "-", Recipients: call.Recipients,
		Protect: func(_ *email.Variables, text string) string { return text },
	}
	b := bodies{text: v.Translate(call.Message.Text), html: v.UntrackedHTML(call.Message, "clicktracking=off")}
	for _, variable := range v.All {
		s := slot{tag: v.Open + variable.Name + v.Close, values: make([]string, len(call.Recipients))}
		for i, r := range call.Recipients {
			s.values[i] = variable.Value(r)
			if s.sameFor == i && s.values[i] == s.values[0] {
				s.sameFor++
			}
		}
		b.slots = append(b.slots, s)
	}
	return b
}

// content has the values that everyone shares written in, so a call to one person has no tags and no limit on them.
func (b bodies) content() []content {
	var pairs []string
	for _, s := range b.slots {
		if !s.differsAmong(len(s.values)) {
			pairs = append(pairs, s.tag, s.values[0])
		}
	}
	shared := strings.NewReplacer(pairs...)
	parts := []content{{"text/plain", shared.Replace(b.text)}, {"text/html", shared.Replace(b.html)}}
	return slices.DeleteFunc(parts, func(c content) bool { return c.Value == "" })
}

func (b bodies) substitutions(recipient int) map[string]string {
	values := map[string]string{}
	for _, s := range b.slots {
		if s.differsAmong(len(s.values)) {
			values[s.tag] = s.values[recipient]
		}
	}
	return values
}

var _ provider.Fitter = (*Provider)(nil)

// Fit implements provider.Fitter.
func (*Provider) Fit(call provider.Call) int {
	// How SendGrid counts is not documented, so this is the length as JSON, which is the longest.
	bytes := make([]int, len(call.Recipients))
	slots := newBodies(call).slots
	for people := 2; people <= len(bytes); people++ {
		for _, s := range slots {
			for i := 0; s.sameFor == people-1 && i < len(bytes); i++ { // with this person, it begins to differ
				bytes[i] += len(s.tag) + len(provider.JSON(s.values[i])) + len(`"":,`)
			}
		}
		if slices.Max(bytes[:people]) >= mostSubstituted {
			return people - 1
		}
	}
	return len(bytes)
}
