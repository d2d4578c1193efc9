// Package robots reads a robots.txt as RFC 9309 defines it, and says which URLs a crawler may fetch.
//
// [Parse] returns the [Rules] for one crawler, and [Rules.Allows] judges a URL by them. The usual library,
// temoto/robotstxt, does not serve: it gives a tie to the first rule, where the RFC gives it to Allow.
package robots

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// MostBytes is how much of a robots.txt is read. Section 2.5 asks for at least 500 KiB.
const MostBytes = 512 << 10

const longestDelay = 24 * time.Hour

var keyForm = lazyregexp.New(`(?i)^(user agent|[a-z-]+)(?:[\s\pZ]*:|[\s\pZ])`)

// Rules are what one robots.txt asks of one crawler. The zero Rules allows everything.
type Rules struct {
	// Delay is the longest Crawl-delay addressed to the crawler, up to a day.
	Delay time.Duration

	rules []rule // in order of precedence
}

// Allows reports whether the crawler may fetch u. Only its path and query count.
func (r Rules) Allows(u *url.URL) bool {
	if u.Path == "/robots.txt" && u.RawQuery == "" {
		return true // section 2.2.2
	}
	spellings := spellingsOf(u)
	for _, rule := range r.rules {
		if slices.ContainsFunc(spellings, rule.matches) {
			return rule.allow
		}
	}
	return true
}

// Parse returns the rules for the crawler whose product token is given. It skips what it cannot read
// (section 2.3.1.5). A text of MostBytes or more counts as cut there, and loses its unfinished line.
func Parse(text []byte, token string) Rules {
	var ours, anyones Rules
	var named bool
	// A Crawl-delay must not end a group (section 2.2.4), yet is meant only for the agents just above it.
	var group, delayed agents
	for line := range strings.FieldsFuncSeq(wholeLines(text), isLineEnd) {
		switch key, value := record(line); key {
		case "user-agent", "useragent", "user agent":
			us, anyone := names(value, token), isAnyone(value)
			group.add(us, anyone)
			delayed.add(us, anyone)
			named = named || us
		case "allow", "disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw":
			group.closed, delayed.closed = true, true
			if to := group.choose(&ours, &anyones); to != nil && value != "" {
				to.rules = append(to.rules, newRule(value, key == "allow"))
			}
		case "crawl-delay":
			delayed.closed = true
			if to := delayed.choose(&ours, &anyones); to != nil {
				to.Delay = max(to.Delay, delay(value))
			}
		}
	}
	if !named { // section 2.2.1: the groups for * count only when none names us
		ours = anyones
	}
	// Section 2.2.2: the longest match wins, and allow wins a tie.
	slices.SortFunc(ours.rules, func(a, b rule) int { return cmp.Compare(b.precedence(), a.precedence()) })
	return ours
}

// agents says whom a run of user-agent lines names.
type agents struct {
	us, anyone bool
	closed     bool // the next user-agent line starts a new run
}

func (a *agents) add(us, anyone bool) {
	if a.closed {
		*a = agents{}
	}
	a.us, a.anyone = a.us || us, a.anyone || anyone
}

func (a *agents) choose(ours, anyones *Rules) *Rules {
	switch {
	case a.us:
		return ours
	case a.anyone:
		return anyones
	}
	return nil
}

// wholeLines drops a byte order mark, even part of one, and a line that the limit cut.
func wholeLines(text []byte) string {
	cut := len(text) >= MostBytes
	text = text[:min(len(text), MostBytes)]
	// Section 2.3 demands UTF-8, but a site whose editor saved UTF-16 still means its rules.
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		text = decoded
	}
	if cut {
		text = text[:bytes.LastIndexAny(text, "\r\n")+1]
	}
	return strings.TrimPrefix(strings.TrimPrefix(string(text), "\xEF\xBB"), "\xEF")
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

// record splits a line into its key, in lower case, and its value. The colon may be missing.
func record(line string) (key, value string) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line)
	parts := keyForm.FindStringSubmatch(line)
	if parts == nil {
		return "", ""
	}
	return strings.ToLower(parts[1]), strings.TrimSpace(line[len(parts[0]):])
}

// names compares product tokens without regard to case (section 2.2.1) or to a version after them.
func names(agent, token string) bool {
	const tokenCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	name := agent[:len(agent)-len(strings.TrimLeft(agent, tokenCharacters))]
	return name != "" && strings.EqualFold(name, token)
}

func isAnyone(agent string) bool {
	words := strings.Fields(agent)
	return len(words) > 0 && words[0] == "*"
}

// delay reads a number of seconds, and gives 0 for anything else.
func delay(value string) time.Duration {
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || strings.Trim(value, "0123456789.") != "" {
		return 0
	}
	return time.Duration(min(seconds, longestDelay.Seconds()) * float64(time.Second))
}
