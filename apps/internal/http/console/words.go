package console

import (
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var functions = template.FuncMap{
	"number": words.Number, "people": words.People, "runPage": notice.RunPage, "campaignPage": notice.CampaignPage, "argument": words.Argument,
	"when": when, "span": span, "from": from, "ahead": ahead, "percent": percent, "rate": rate, "sentence": sentence, "segments": segments, "join": strings.Join,
	"progress": func(r report.RunStatus) string { return percent(r.Sent+r.Skipped, r.Audience, 1) },
	"meaning":  func(reason string) string { return meanings[reason] },
	"channel":  channel.Of, "counts": operate.Counts, "otherAccount": report.OtherAccount, "mostCSVRows": func() int64 { return mostCSVRows },
	"describeChoice": operate.DescribeChoice, "describeOrigin": operate.DescribeOrigin,
	"share": share, "points": points, "describeComing": operate.DescribeComing,
	"withTimes": withTimes, "channels": func() []string { return channel.Names }, "counted": words.Counted[int64],
	"utc":    utc,
	"style":  func(name string) template.CSS { return template.CSS(styles[name]) },
	"script": func(name string) template.JS { return template.JS(scripts[name]) },
}

// meanings explains each reason, for support staff.
var meanings = map[string]string{
	"accepted": "the provider took it", "waiting": "its turn has not come", "quiet_hours": "waits for quiet hours to end",
	"domain_pace": "waits for its domain's pace", "canary": "waits for the canary", "no_contact": "not in the contacts view",
	"no_address": "no address or device", "invalid_address": "the address is malformed", "duplicate_address": "another user at the same address was chosen for it",
	"blocked_domain": "the domain is on the blocklist", "suppressed": "the address bounced, complained or was suppressed", "unsubscribed": "opted out",
	"no_consent":    "has not given the consent that the topic needs",
	"frequency_cap": "had too many messages already", "once_per": "got it in an earlier run", "only_if": "no longer met the condition",
	"skipped_by_template": "was skipped by the template", "missing_value": "lacked a value that the template requires",
	"holdout": "is in the holdout, which gets nothing", "test_wait": "waits for the winner of the test", "local_time": "waits for their local time",
	"follow_if": "did not meet the step's follow_if", "paused": "waits for the run to be resumed",
	"already_queued": "already had an earlier run's message waiting", "not_allowed": "the address is not on the allow list",
	"found_in_log": "its answer was lost, but the provider's log has it", "delivery_event": "its answer was lost, but the provider has since reported on it",
	"assumed_sent": "its answer was lost, and the campaign counts that as sent",
	"scheduled":    "waits for its send_at", "cancelled": "it was cancelled first", "expired": "it expired first", "forgotten": "asked to be forgotten",
}

func utc(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05") }

// when writes a time that times.js shows in the reader's zone.
func when(t time.Time) template.HTML {
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%[2]s UTC">%[2]s</time>`, t.UTC().Format(time.RFC3339), utc(t)))
}

var moment = lazyregexp.New(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC`)

// withTimes escapes a sentence of the ledger's, and has its times shown like the page's own.
func withTimes(text string) template.HTML {
	return template.HTML(moment.ReplaceAllStringFunc(template.HTMLEscapeString(text), func(found string) string {
		if at, err := time.Parse(time.DateTime+" UTC", found); err == nil {
			return string(when(at))
		}
		return found
	}))
}

// either writes "a, b or c".
func either(choices []string) string {
	last := len(choices) - 1
	return strings.TrimPrefix(strings.Join(choices[:last], ", ")+" or "+choices[last], " or ")
}

// span writes a duration in its two largest units. No line breaks between a number and its unit.
func span(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Milliseconds(), "\u00a0ms")
	}
	seconds := int64(d.Round(time.Second).Seconds())
	two := func(large int64, largeUnit string, small int64, smallUnit string) string {
		return strings.TrimSuffix(fmt.Sprintf("%d\u00a0%s %d\u00a0%s", large, largeUnit, small, smallUnit), " 0\u00a0"+smallUnit)
	}
	switch {
	case seconds < 60:
		return fmt.Sprint(seconds, "\u00a0s")
	case seconds < 3600:
		return two(seconds/60, "min", seconds%60, "s")
	case seconds < 48*3600:
		return two(seconds/3600, "h", seconds/60%60, "min")
	}
	return two(seconds/86400, "d", seconds/3600%24, "h")
}

// from writes a time as seen from now.
func from(now, t time.Time) string {
	switch d := t.Sub(now); {
	case d >= time.Second:
		return "in " + span(d)
	case d <= -time.Second:
		return span(now.Sub(t)) + " ago"
	}
	return "now"
}

// ahead is from for what has yet to happen, though its time may have passed.
func ahead(now, t time.Time) string {
	if t.Before(now) {
		return "now"
	}
	return from(now, t)
}

// percent rounds down, so that 100% means all.
func percent(part, all int64, decimals int) string {
	scale := int64(math.Pow10(decimals))
	return strconv.FormatFloat(float64(part*100*scale/max(all, 1))/float64(scale), 'f', -1, 64) + "%"
}

// rate writes a pace in the shortest unit that gives it a whole number, or nearly.
func rate(secondsEach float64) string {
	if secondsEach == 0 {
		return "no limit"
	}
	for i, seconds := range []float64{1, 60, 3600} {
		if n := seconds / secondsEach; n >= 20 || n >= 1 && math.Abs(n-math.Round(n)) < 1e-6 {
			return words.Number(int64(math.Round(n))) + []string{" a second", " a minute", " an hour"}[i]
		}
	}
	return fmt.Sprintf("%.3g a day", 86400/secondsEach)
}

// sentence gives an error, which is worded for the command, a capital, unless it begins with a column or an address.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if word, _, _ := strings.Cut(text, " "); size == 0 || strings.ContainsAny(word, "_@") {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// segment is one outcome's part of a progress bar that is 1000 wide.
type segment struct {
	Outcome  string
	X, Width int64
}

// segments makes even one failure in millions wide enough to see.
func segments(r report.RunStatus) (all []segment) {
	var x int64
	for _, count := range operate.Counts(r) {
		if count.People > 0 && count.Outcome != "pending" {
			width := max(count.People*1000/max(r.Audience, 1), 4)
			all = append(all, segment{count.Outcome, min(x, 1000-width), width})
			x += width
		}
	}
	return all
}
