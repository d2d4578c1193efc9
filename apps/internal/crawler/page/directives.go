package page

import (
	"strings"
	"unicode"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// botName is how a page addresses this crawler alone.
const botName = "drumbeat"

var (
	// These have a colon without naming a bot, and "max-image-preview: none" does not mean "none".
	valuedDirective = lazyregexp.New(`(max-[a-z-]+|unavailable_after)\s*:\s*[^,;\s]*`)
	botPrefix       = lazyregexp.New(`^\s*([a-z*][\w.-]*)\s*:`)
)

// Obey applies a robots meta element or an X-Robots-Tag header, such as "noarchive, otherbot: noindex, nofollow".
// It skips what is addressed to another bot, whose name applies up to the next name.
func (d *Document) Obey(list string) {
	forUs := true
	for part := range strings.SplitSeq(valuedDirective.ReplaceAllString(strings.ToLower(list), ""), ",") {
		if named := botPrefix.FindStringSubmatch(part); named != nil {
			forUs = named[1] == botName || named[1] == "robots" || named[1] == "*"
			part = part[len(named[0]):]
		}
		if !forUs {
			continue
		}
		for word := range strings.FieldsFuncSeq(part, func(r rune) bool { return r == ';' || unicode.IsSpace(r) }) {
			d.NoIndex = d.NoIndex || word == "noindex" || word == "none"
			d.NoFollow = d.NoFollow || word == "nofollow" || word == "none"
		}
	}
}
