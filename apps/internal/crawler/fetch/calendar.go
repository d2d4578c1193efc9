package fetch

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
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

var (
	monthNames = wordSet(`january february march april may june july august september october november december
		jan feb mar apr jun jul aug sep sept oct nov dec`)
	calendarWords = wordSet(`calendar calendars cal agenda kalender calendrier calendario`)
	weekWords     = wordSet(`week w`)
	// What may stand in or beside a date without making it an article's address.
	dateFillers = wordSet(`year month week day date list view w t z index html htm php asp aspx jsp`)

	wordOrNumber = regexp.MustCompile(`\pL+|[0-9]+`)
	wordStart    = regexp.MustCompile(`([a-z])([A-Z])`)
)

// tokens returns the words and numbers in a part of a URL, in lower case. It reads startDate as two words.
func tokens(escaped string) []string {
	return wordOrNumber.FindAllString(strings.ToLower(wordStart.ReplaceAllString(unescape(escaped), "$1 $2")), -1)
}

func hasWord(escaped string, words map[string]bool) bool {
	return slices.ContainsFunc(tokens(escaped), func(token string) bool { return words[token] })
}

// namesCalendar goes by the last word: team-calendar is one, and calendar-tips is not.
func namesCalendar(escaped string) bool {
	for _, token := range slices.Backward(tokens(escaped)) {
		if !isNumber(token) && !monthNames[token] && !dateFillers[token] {
			return calendarWords[token]
		}
	}
	return false
}

// dateParts returns the numbers and month names in a part of a URL, and whether it says nothing else.
func dateParts(escaped string) (parts []string, ok bool) {
	for _, token := range tokens(escaped) {
		switch {
		case isNumber(token) || monthNames[token]:
			parts = append(parts, token)
		case !dateFillers[token] && !calendarWords[token]:
			return nil, false
		}
	}
	return parts, true
}

// isDate reports whether parts are a month or a day of some year, in a usual order.
func isDate(parts []string) bool {
	switch len(parts) {
	case 1:
		joined := parts[0]
		return len(joined) == 8 && isDate([]string{joined[:4], joined[4:6], joined[6:]})
	case 2:
		return isYear(parts[0]) && isMonth(parts[1]) || isMonth(parts[0]) && isYear(parts[1])
	case 3:
		a, b, c := parts[0], parts[1], parts[2]
		return isYear(a) && isMonth(b) && isDay(c) || isYear(c) && (isDay(a) && isMonth(b) || isMonth(a) && isDay(b))
	}
	return false
}

func isWeek(parts []string) bool {
	return len(parts) == 2 && isYear(parts[0]) && within(parts[1], 1, 53)
}

func isYear(text string) bool { return len(text) == 4 && within(text, 1900, 2199) }

func isMonth(text string) bool { return monthNames[text] || len(text) <= 2 && within(text, 1, 12) }

func isDay(text string) bool { return len(text) <= 2 && within(text, 1, 31) }

func within(text string, least, most int) bool {
	number, err := strconv.Atoi(text)
	return err == nil && least <= number && number <= most
}
