package fetch

import (
	"net/url"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	blank = "*"
	// No date needs a longer URL, and the work grows with the square of its length.
	longestCalendarURL = 300

	// The parts of a date, as regular expressions.
	year      = `(19|20|21)\d\d`
	monthName = `jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?`
	month     = `(0?[1-9]|1[0-2]|` + monthName + `)`
	day       = `(0?[1-9]|[12]\d|3[01])`
	yyyymm    = year + `(0[1-9]|1[0-2])`
)

var (
	dateParameters = strings.Fields(`year yr month mon week wk day date ym ymd jahr monat woche datum annee mois semaine`)
	// These name a thing. On a calendar's own page, any other number is a step through time.
	itemParameters = strings.Fields(`id p eid uid event eventid item cat category`)
	calendarWords  = strings.Fields(`calendar calendars cal agenda kalender calendrier calendario`)
	weekWords      = strings.Fields(`week w`)
	// What may stand in or beside a date without making it an article's address.
	dateFillers = strings.Fields(`year month week day date list view w t z index html htm php asp aspx jsp`)

	wordOrNumber = lazyregexp.New(`\pL+|[0-9]+`)
	wordStart    = lazyregexp.New(`([a-z])([A-Z])`)

	// isDate takes a month or a day of some year, in a usual order.
	isDate = matcher(yyyymm+`(0[1-9]|[12]\d|3[01])`, year+" "+month, month+" "+year,
		year+" "+month+" "+day, day+" "+month+" "+year, month+" "+day+" "+year)
	isWeek      = matcher(year + ` 0*([1-9]|[1-4]\d|5[0-3])`)
	isMonthName = matcher(monthName)
	isYearPair  = matcher("y=" + year)
	// WordPress has ?m=202701.
	isMonthPair = matcher("m=" + yyyymm)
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
		if date := strings.Join(parts, " "); isDate(date) || inWeeks && isWeek(date) || namesCalendar(segments[i]) && len(parts) > 0 && len(parts) <= 3 {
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
	hasYear := slices.ContainsFunc(pairs, isYearPair)
	found := false
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		parts, ok := dateParts(value)
		if !ok || len(parts) == 0 || hasWord(name, itemParameters) {
			continue
		}
		byInitial := hasYear && slices.Contains([]string{"y", "m", "w", "d"}, name)
		if onCalendar || hasWord(name, dateParameters) || namesCalendar(name) || isDate(strings.Join(parts, " ")) || byInitial || isMonthPair(pair) {
			pairs[i], found = name+"="+blank, true
		}
	}
	return found
}

// tokens returns the words and numbers in a part of a URL, in lower case. It reads startDate as two words.
func tokens(escaped string) []string {
	return wordOrNumber.FindAllString(strings.ToLower(wordStart.ReplaceAllString(unescape(escaped), "$1 $2")), -1)
}

func hasWord(escaped string, words []string) bool {
	return slices.ContainsFunc(tokens(escaped), func(token string) bool { return slices.Contains(words, token) })
}

// namesCalendar goes by the last word: team-calendar is one, and calendar-tips is not.
func namesCalendar(escaped string) bool {
	for _, token := range slices.Backward(tokens(escaped)) {
		if !isNumber(token) && !isMonthName(token) && !slices.Contains(dateFillers, token) {
			return slices.Contains(calendarWords, token)
		}
	}
	return false
}

// dateParts returns the numbers and month names in a part of a URL, and whether it says nothing else.
func dateParts(escaped string) (parts []string, ok bool) {
	for _, token := range tokens(escaped) {
		switch {
		case isNumber(token) || isMonthName(token):
			parts = append(parts, token)
		case !slices.Contains(dateFillers, token) && !slices.Contains(calendarWords, token):
			return nil, false
		}
	}
	return parts, true
}

// matcher returns a test of whether a whole text has one of the forms.
func matcher(forms ...string) func(string) bool {
	return lazyregexp.New(`^(` + strings.Join(forms, "|") + `)$`).MatchString
}
