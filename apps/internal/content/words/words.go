// Package words writes numbers, times and names the same way in Slack, the command and the console.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Cut shortens text to so many characters, and marks the cut.
func Cut(text string, characters int) string {
	if short := fmt.Sprintf("%.*s", characters, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// FirstFew returns up to so many lines, and then one that counts the rest.
func FirstFew(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("… and %d more", len(lines)-most))
}

// Number writes a count with commas between the thousands.
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// People writes "1 person" or "2,000 people".
func People(n int64) string {
	if n == 1 {
		return "1 person"
	}
	return Number(n) + " people"
}

// Counted writes "1 page" or "2,000 pages".
func Counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(int64(n)) + " " + noun + "s"
}

// Elapsed writes a duration to a precision that suits its size.
func Elapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return max(d, 0).Round(time.Millisecond).String() // the clock may have been set back
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Span writes a delay as an author would, such as "2 days" or "90 minutes".
func Span(d time.Duration) string {
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if d > 0 && d%unit == 0 {
			return Counted(int64(d/unit), [...]string{"day", "hour", "minute", "second"}[i])
		}
	}
	return Elapsed(d)
}

// Moment writes a time in UTC.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

var plainWord = lazyregexp.New(`^[\pL\d_][\pL\d_.:/-]*$`)

// Argument writes a campaign's name so that it can be pasted at the end of a shell command.
func Argument(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	quoted := "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	if strings.HasPrefix(name, "-") {
		return "-- " + quoted
	}
	return quoted
}

// HowToDisable writes the two ways to disable a campaign.
func HowToDisable(name string) string {
	return "apply its file with enabled: false, or run UPDATE drumbeat.campaigns SET enabled = false WHERE name = '" + strings.ReplaceAll(name, "'", "''") + "';"
}

// Batch writes "batch 7, of 1,000 people".
func Batch(id int64, people int) string {
	return fmt.Sprintf("batch %d, of %s", id, People(int64(people)))
}

// Sentence gives a text its full stop, unless it is a question.
func Sentence(text string) string {
	if strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
