package message

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	ignoredInURL = strings.NewReplacer("\t", "", "\n", "", "\r", "")
	// A variable at the start may well bring its own scheme.
	standsAlone = regexp.MustCompile(`^([a-zA-Z][a-zA-Z\d+.-]*:|` + slotOpen + `|\{\{|\*\||%[\w.]{3,}%)`)
)

// cleanURL reads an attribute as the WHATWG URL standard does.
func cleanURL(text string) string {
	return ignoredInURL.Replace(strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }))
}

// resolve applies a <base href>. What it cannot resolve stays relative.
func resolve(base, reference string) string {
	const longestBase = 2048 // it is copied into every link
	if standsAlone.MatchString(reference) || !standsAlone.MatchString(base) || len(base) > longestBase {
		return reference
	}
	// With each % escaped first and everything unescaped last, net/url changes neither escapes nor placeholders.
	from, baseErr := url.Parse(strings.ReplaceAll(base, "%", "%25"))
	to, err := url.Parse(strings.ReplaceAll(reference, "%", "%25"))
	if baseErr != nil || !from.IsAbs() {
		if strings.Contains(base, slotOpen) || hasPlaceholder(base) {
			return strings.TrimSuffix(base, "/") + "/" + strings.TrimPrefix(reference, "/")
		}
		return reference
	}
	if err != nil {
		return reference
	}
	resolved, _ := url.PathUnescape(from.ResolveReference(to).String()) // it has only the escapes that were made here
	return resolved
}
