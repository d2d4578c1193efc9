package extract

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// A group is the people who can share a call. It is a number, since the audience keeps one for each person.
// From the top it has their place in an experiment, their translation, their paced domain, whether they wait for their hour, and their zone.
const (
	placeShift    = 27
	languageShift = 16
	domainShift   = 9
	quietBit      = 1 << 8
	// zoneBits is the offset from UTC, so zones that sort together have their mornings together.
	zoneBits = quietBit - 1

	// There are about 600 zones and fewer locales in use. Beyond these bounds a column is full of something else.
	valuesKept   = 4096
	longestValue = 64
)

// grouper gives each person their group. That is only a hint, since the sender screens them afresh.
type grouper struct {
	content campaign.Compiled
	now     time.Time
	paces   pace.Domains
	// domains is the names in paces, sorted.
	domains          []string
	byLocale, byZone map[string]uint32
	languages        numbering[string]
}

// groupsOf returns an audience.Request's Group, which is nil if nothing splits the campaign's calls.
func groupsOf(content campaign.Compiled, paces pace.Domains, now time.Time) func(audience.Contact) uint32 {
	if channel.Of(content.Channel).Name != channel.Email {
		paces = nil
	}
	if !audience.RequestFor(content).Locale && !content.GoesByZone() && len(paces) == 0 {
		return nil
	}
	g := &grouper{
		content: content, now: now, paces: paces, domains: slices.Sorted(maps.Keys(paces)),
		byLocale: map[string]uint32{}, byZone: map[string]uint32{},
	}
	return func(c audience.Contact) uint32 {
		return g.language(c.Locale)<<languageShift | g.domain(c.Address)<<domainShift | g.zone(c.Timezone)
	}
}

func (g *grouper) language(locale string) uint32 {
	language, known := g.byLocale[locale]
	if known {
		return language
	}
	// Two locales share a call if they get the same translation in every variant.
	var translations string
	for _, variant := range g.content.Variants {
		translations += variant.For(locale).Locale + " "
	}
	language = g.languages.of(translations) % (1 << (placeShift - languageShift))
	if len(g.byLocale) < valuesKept && len(locale) <= longestValue {
		g.byLocale[strings.Clone(locale)] = language
	}
	return language
}

func (g *grouper) domain(address string) uint32 {
	if len(g.paces) == 0 {
		return 0
	}
	parsed, _ := channel.ParseEmail(address) // empty if it is none
	return uint32(slices.Index(g.domains, g.paces.Covering(parsed.Domain())) + 1)
}

func (g *grouper) zone(name string) uint32 {
	if !g.content.GoesByZone() {
		return 0
	}
	zone, known := g.byZone[name]
	if known {
		return zone
	}
	// Looking for a zone that does not exist is slow, so it is not done for each of millions.
	if name != "" && (len(g.byZone) >= valuesKept || len(name) > longestValue) {
		return g.zone("")
	}
	_, offset := g.now.In(cmp.Or(campaign.FindZone(name), campaign.FindZone(g.content.Timezone))).Zone()
	zone = uint32((time.Duration(offset)*time.Second + 24*time.Hour) / (15 * time.Minute))
	if !g.content.Quiet.End(g.now, name).IsZero() || g.content.Local.In(name).After(g.now) {
		zone |= quietBit
	}
	g.byZone[strings.Clone(name)] = zone
	return zone
}

// numbering numbers a few values in the order in which they come.
type numbering[T comparable] []T

func (n *numbering[T]) of(value T) uint32 {
	i := slices.Index(*n, value)
	if i < 0 {
		i, *n = len(*n), append(*n, value)
	}
	return uint32(i)
}
