package liquid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/goodsign/monday"
	"github.com/itchyny/timefmt-go"
	"golang.org/x/text/language"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// A time that names no zone, like a date, is taken to be in the reader's, and so is shown as it is written.
var timeLayouts = []string{
	time.RFC3339, time.DateOnly, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04Z07:00",
	"2006-01-02 15:04:05Z07", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700", "2006/01/02",
	"January 2, 2006", "Jan 2, 2006", "2 January 2006", "2 Jan 2006", time.RFC1123Z,
}

func (r *renderer) timeOf(value any) (at time.Time, ok bool) {
	zone := cmp.Or(r.Zone, time.UTC)
	if seconds, isWhole := asNumber(value).(int64); isWhole && (seconds >= 0 || !isText(value)) {
		return time.Unix(seconds, 0).In(zone), true
	}
	text := strings.TrimSpace(TextOf(value))
	if strings.EqualFold(text, "now") || strings.EqualFold(text, "today") {
		return r.Now.In(zone), true
	}
	for _, layout := range timeLayouts {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at.In(zone), true
		}
	}
	return at, false
}

// dateStyles are formats whose order is the locale's own.
var dateStyles = map[string]map[monday.Locale]string{"short": monday.ShortFormatsByLocale, "long": monday.LongFormatsByLocale, "full": monday.FullFormatsByLocale}

func checkDateFormat(format string) error {
	if dateStyles[format] == nil && format != "" && !strings.Contains(format, "%") {
		return fmt.Errorf(`the date's format %.40q would be put out as it is; write one such as "%%Y-%%m-%%d", or "short", "long" or "full"`, format)
	}
	return nil
}

var (
	// Any directive matches, so that the second half of %% is not taken for the start of one.
	directive  = lazyregexp.New(`%[-_^#0]*\d*.`)
	dayOfMonth = lazyregexp.New(`%[-_0]?[de]`)
	// nameLayouts has, for each directive that is a word, the same in Go's layout.
	nameLayouts = map[byte]string{'B': "January", 'b': "Jan", 'h': "Jan", 'A': "Monday", 'a': "Mon", 'p': "PM"}
)

// formatDate follows Liquid in leaving alone what is not a time.
func formatDate(r *renderer, input any, arguments []any) (any, error) {
	const longestFormat = 200
	format := TextOf(arguments[0])
	at, isTime := r.timeOf(input)
	if !isTime || format == "" || len(format) > longestFormat {
		return input, nil
	}
	names := localeOf(r.Locale).calendar
	if style := dateStyles[format]; style != nil {
		return monday.Format(at, cmp.Or(style[names], style[monday.LocaleEnGB]), names), nil
	}
	if names != monday.LocaleEnUS {
		format = withLocalNames(format, at, names)
	}
	return timefmt.Format(at, format), nil
}

func withLocalNames(format string, at time.Time, names monday.Locale) string {
	hasDay := dayOfMonth.MatchString(format)
	return directive.ReplaceAllStringFunc(format, func(found string) string {
		layout := nameLayouts[found[len(found)-1]]
		if layout == "" {
			return found
		}
		name := monday.Format(at, layout, names)
		if hasDay && strings.HasPrefix(layout, "Jan") { // some languages decline a month that follows its day
			_, name, _ = strings.Cut(monday.Format(at, "2 "+layout, names), " ")
		}
		if strings.Contains(found, "^") {
			return strings.ToUpper(name)
		}
		return name
	})
}

// calendarSet is the locales whose months and days have names. The first, for any other, is English.
type calendarSet struct {
	locales []monday.Locale
	matcher language.Matcher
}

var calendars = sync.OnceValue(func() calendarSet {
	set := calendarSet{locales: slices.Concat([]monday.Locale{monday.LocaleEnUS}, slices.Sorted(slices.Values(monday.ListLocales())))}
	tags := make([]language.Tag, len(set.locales))
	for i, name := range set.locales {
		tags[i] = language.Make(string(name))
	}
	set.matcher = language.NewMatcher(tags)
	return set
})

func (s calendarSet) of(tag language.Tag) monday.Locale {
	_, i, confidence := s.matcher.Match(tag)
	if confidence < language.High {
		i = 0
	}
	return s.locales[i]
}
