package operate

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// mostSamples bounds those that are shown for a branch. Each language has one besides.
const mostSamples = 30

// Sample is one person's message.
type Sample struct {
	message.Recipient
	Message *message.Message
	// Variant is empty for a campaign that has none.
	Variant string
	// Shows is the branches that no earlier sample has.
	Shows []*message.Branch
}

// addContent counts what one rendered recipient gets, and keeps them as a sample if they are the first in their variant and language, or in a branch.
func (p *Plan) addContent(variant string, m *message.Message, r message.Recipient) {
	count(p.ByVariant, variant, r.UserID)
	if variant = cmp.Or(variant, p.Variants[0].Name); len(p.Definition.Variants) == 0 {
		variant = ""
	}
	var first []*message.Branch
	for _, b := range r.Branches() {
		if p.Branches[b] == nil {
			first = append(first, b)
		}
		count(p.Branches, b, r.UserID)
	}
	if key := [2]string{variant, r.Locale}; !p.sampled[key] || len(first) > 0 && len(p.Samples) < mostSamples {
		r.Values, p.sampled[key] = slices.Clone(r.Values), true
		p.Samples = append(p.Samples, Sample{r, messageOf(m, r), variant, first})
	}
	count(p.Languages, r.Locale, r.UserID)
	var counted []string
	for v, value := range m.Shown(&r) {
		label := v.Label()
		switch {
		case slices.Contains(counted, label):
			continue
		case strings.TrimSpace(value) == "":
			count(p.Empty, label, r.UserID)
			p.LeftBlank[label] = p.LeftBlank[label] || v.Default == ""
		case slices.Contains(p.inQueries, label) && breaksQuery(value):
			count(p.unencoded, label, r.UserID)
		default:
			continue
		}
		counted = append(counted, label)
	}
}

func messageOf(m *message.Message, r message.Recipient) *message.Message {
	return m.For(r.Locale).Shared([]message.Recipient{r})
}

// breaksQuery reports whether a value would be misread, or cut short, in the query of a URL.
func breaksQuery(value string) bool {
	return strings.ContainsAny(value, "+&#") || strings.ContainsFunc(value, unicode.IsSpace)
}
