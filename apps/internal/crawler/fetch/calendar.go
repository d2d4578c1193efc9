package fetch

import (
	"net/url"
	"slices"
	"strings"
)

const (
	blank = "*"
	// No date needs a longer URL, and the work grows with the square of its length.
	longestCalendarURL = 300
)

var (
	dateParameters = wordSet(`year yr month mon week wk day date ym ymd jahr monat woche datum annee mois semaine`)
	// These name a thing. On a calendar's own page, any other number is a step through time.
	itemParameters = wordSet(`id p eid uid event eventid item cat category`)
)

// CalendarShape returns "" unless u is no more than a date in a calendar. It
// then returns u's Host, path and query with the date blanked, which all pages
// of that view of the calendar share. Whatever is not the date or a nonce stays in it.
func CalendarShape(u *url.URL) string {
	if len(u.Path)+len(u.RawQuery) > longestCalendarURL {
		return ""
	}
	segments := strings.FieldsFunc(u.EscapedPath(), func(r rune) bool { return r == '/' })
	pairs := parameters(u)
	onCalendar := slices.ContainsFunc(segments, namesCalendar)
	inPath := blankPath(segments)
	inQuery := blankQuery(pairs, onCalendar)
	if !inPath && !inQuery {
		return ""
	}
	for i, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); isToken(value) && !hasWord(name, itemParameters) {
			pairs[i] = name + "=" + blank
		}
	}
	return Host(u) + "/" + strings.Join(segments, "/") + sortedQuery(pairs)
}

// blankPath blanks the date that a path ends in, and reports whether there was one.
func blankPath(segments []string) bool {
	var parts []string
	start, inWeeks := len(segments), false
	for i := len(segments) - 1; i >= 0; i-- {
		own, ok := dateParts(segments[i])
		if !ok {
			break
		}
		parts = append(own, parts...)
		inWeeks = inWeeks || hasWord(segments[i], weekWords)
		if isDate(parts) || inWeeks && isWeek(parts) || namesCalendar(segments[i]) && len(parts) > 0 && len(parts) <= 3 {
			start = i
		}
		if namesCalendar(segments[i]) && len(parts) > 0 {
			break // A number before the calendar says whose it is.
		}
	}
	for i := start; i < len(segments); i++ {
		if own, _ := dateParts(segments[i]); len(own) > 0 {
			segments[i] = blank
		}
	}
	return start < len(segments)
}

// blankQuery blanks the values that tell a date, and reports whether there were any.
func blankQuery(pairs []string, onCalendar bool) bool {
	hasYear := slices.ContainsFunc(pairs, func(pair string) bool {
		year, ok := strings.CutPrefix(pair, "y=")
		return ok && isYear(year)
	})
	found := false
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		parts, ok := dateParts(value)
		if !ok || len(parts) == 0 || hasWord(name, itemParameters) {
			continue
		}
		byInitial := hasYear && slices.Contains([]string{"y", "m", "w", "d"}, name)
		// WordPress has ?m=202701.
		joinedMonth := name == "m" && len(value) == 6 && isDate([]string{value[:4], value[4:]})
		if onCalendar || hasWord(name, dateParameters) || namesCalendar(name) || isDate(parts) || byInitial || joinedMonth {
			pairs[i], found = name+"="+blank, true
		}
	}
	return found
}
