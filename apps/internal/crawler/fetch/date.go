package fetch

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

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

func isYear(text string) bool  { return len(text) == 4 && within(text, 1900, 2199) }
func isMonth(text string) bool { return monthNames[text] || len(text) <= 2 && within(text, 1, 12) }
func isDay(text string) bool   { return len(text) <= 2 && within(text, 1, 31) }

func within(text string, least, most int) bool {
	number, err := strconv.Atoi(text)
	return err == nil && least <= number && number <= most
}
