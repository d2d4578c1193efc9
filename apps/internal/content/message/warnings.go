package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/liquid"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/spelling"
)

// Nobody means Mailchimp's merge tag as text, so it is refused.
var mergeTag = lazyregexp.New(`\*\|([A-Za-z_][^|\n]{0,80})\|\*`)

var ourSpellings = map[string]string{
	"UNSUB": "{{ unsubscribe_url }}", "UPDATE_PROFILE": "{{ unsubscribe_url }}", "FNAME": `{{ first_name }} or {{ name }}`, "LNAME": "{{ last_name }}",
	"CURRENT_YEAR": `{{ "now" | date: "%Y" }}`, "DATE": `{{ "now" | date: "long" }}`,
	"IF": "{% if column %}", "IFNOT": "{% unless column %}", "ELSEIF": "{% elsif column %}", "ELSE": "{% else %}", "END": "{% endif %}",
	"MC": "the text itself", "LIST": "the text itself", "ARCHIVE": "the link itself",
}

func refuseMergeTags(passages []passage) error {
	for _, p := range passages {
		if at := mergeTag.FindStringSubmatchIndex(p.text); at != nil {
			name, _, _ := strings.Cut(p.text[at[2]:at[3]], ":")
			ours := cmp.Or(ourSpellings[strings.ToUpper(name)], "{{ "+strings.ToLower(name)+" }}")
			return fmt.Errorf(`%s: %s is another tool's tag, and would be sent as it is; write %s, or {{ "*" }} for its first star if you mean it`,
				p.whereIs(at[0]), p.text[at[0]:at[1]], ours)
		}
	}
	return nil
}

// These are other tools' tags more often than not. Each begins with one of suspectStarts.
var suspectTag = lazyregexp.New(`^(?:` + strings.ReplaceAll(strings.Join([]string{
	openingForm + `(?:[^\n]{0,80}?%\})?`, `\[\[ ?NAME ?\]\]`, `%%=?NAME[^%\n]{0,40}%%`, `%(?:recipient[._]\w+|\w*unsubscribe\w*|[A-Z]{3,}[A-Z_-]*)%`,
	`[$@#]\{ ?NAME ?\}`, `\{[$!]NAME\}`, `(?:<|&lt;)%[=@]? ?NAME[^%\n]{0,40}%(?:>|&gt;)`, `\[%[ ]?NAME ?%\]`, `##NAME##`, `\$\[\w[^\]\n]{0,40}\]\$`,
	`\[[A-Z]+(?:_[A-Z]+)+\]`, `(?i:[\[{](?:first ?_?name|last ?_?name|full ?_?name|name|email|unsubscribe\w*|webversion)(?:,fallback=[^\]\n]{0,40})?[\]}])`,
	`<(?i:unsubscribe|webversion|preferences|forwardtoafriend|currentyear)[ >]`,
}, "|"), "NAME", `[A-Za-z_][\w.:-]{0,60}`) + `)`)

const (
	suspectStarts = "{[%$@#<&"
	mostWarnings  = 10
)

// suspectTags returns the first tags of a text, each with its groups' places. The pattern is tried only where one may begin,
// since a search with it reads 3 MB a second.
func suspectTags(text string) (all [][]int) {
	for from := 0; len(all) < mostWarnings*mostWarnings; {
		skipped := strings.IndexAny(text[from:], suspectStarts)
		if skipped < 0 {
			break
		}
		from += skipped
		var at []int
		if !isPlainMarkup(text[from:]) {
			at = suspectTag.FindStringSubmatchIndex(text[from:])
		}
		if at == nil {
			from++
			continue
		}
		for i := range at {
			if at[i] >= 0 {
				at[i] += from
			}
		}
		all, from = append(all, at), at[1]
	}
	return all
}

// isPlainMarkup rules out most of HTML's own tags, which close or have a shorter name than any suspect.
func isPlainMarkup(text string) bool {
	return text[0] == '<' && !strings.HasPrefix(text, "<%") && strings.ContainsAny(text[:min(len(text), len("<webversion"))], " />")
}

// Warnings says what in the content may not go out as its author expects.
func (m *Message) Warnings() (warnings []string) {
	seen := map[string]bool{}
	for _, language := range m.Languages() {
		prefix := translationPrefix(language.Locale)
		for _, p := range language.passages {
			for _, at := range suspectTags(p.text) {
				tag, advice := p.text[at[0]:at[1]], "; if it is meant to be filled in, write a tag such as {{ name }}"
				if at[2] >= 0 {
					advice = ", since it is no tag of Liquid's" + spelling.Suggestion(p.text[at[2]:at[3]], liquid.TagNames())
				}
				if !seen[tag] && len(seen) < mostWarnings {
					seen[tag] = true
					warnings = append(warnings, fmt.Sprintf("%s%s: %s goes out as it is%s", prefix, p.whereIs(at[0]), tag, advice))
				}
			}
		}
	}
	for _, name := range m.MissingImages() {
		warnings = append(warnings, fmt.Sprintf("the HTML shows cid:%.200s, which is no row of drumbeat.files, so that image would be broken", name))
	}
	return warnings
}

var slotInURL = lazyregexp.New(`\{\{ (.*?) \}\}`)

// InQueries returns the Label of each variable that stands in the query of a link without url_encode.
func (m *Message) InQueries() (labels []string) {
	for _, link := range m.Links() {
		_, query, _ := strings.Cut(link.URL, "?")
		for _, match := range slotInURL.FindAllStringSubmatch(query, -1) {
			if label := match[1]; !strings.Contains(label, "url_encode") && !slices.Contains(labels, label) {
				labels = append(labels, label)
			}
		}
	}
	return labels
}
