package draft

// An author edits data as lines of "name: text". A name or a text that such a line cannot hold is in double quotes, with escapes such as \n.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func formatData(data Row) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(data)) {
		lines = append(lines, quoteIfNeeded(name, ":\r\n")+": "+quoteIfNeeded(data.Text(name), "\r\n"))
	}
	return strings.Join(lines, "\n")
}

func quoteIfNeeded(text, separators string) string {
	if text == "" || text[0] == '"' || text != strings.TrimSpace(text) || strings.ContainsAny(text, separators) {
		return strconv.Quote(text)
	}
	return text
}

// cutQuoted reads the quoted text that s begins with. PostgreSQL could not store all that an escape can spell.
func cutQuoted(s string) (text, rest string, found bool) {
	quoted, err := strconv.QuotedPrefix(s)
	if err != nil || quoted[0] != '"' {
		return "", s, false
	}
	text, _ = strconv.Unquote(quoted) // it has been checked
	return text, strings.TrimSpace(s[len(quoted):]), utf8.ValidString(text) && !strings.ContainsRune(text, 0)
}

func parseDataLine(line string) (name, text string, ok bool) {
	if name, text, ok = cutQuoted(line); ok {
		text, ok = strings.CutPrefix(text, ":")
	} else {
		name, text, ok = strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		ok = ok && name != ""
	}
	text = strings.TrimSpace(text)
	if whole, rest, quoted := cutQuoted(text); quoted && rest == "" {
		text = whole
	}
	return name, text, ok
}

func parseData(text string) (any, error) {
	data := Row{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, value, ok := parseDataLine(line)
		if !ok || data[name] != nil {
			return nil, fmt.Errorf("data, line %d: give each name once, with a colon and its text, such as screen: orders", i+1)
		}
		data[name] = value
	}
	if len(data) == 0 {
		return nil, nil
	}
	return data, nil
}
