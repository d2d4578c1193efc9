package message

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// UnsubscribeURL is the variable that stands for a recipient's link, unless their own row has a value of that name.
const UnsubscribeURL = "unsubscribe_url"

// OwnLink is the link that Drumbeat made, whatever the contact's row has.
var OwnLink = Variable{Column: UnsubscribeURL, Index: -1}

// NeedsLink reports whether a recipient's UnsubscribeURL is used.
func (m *Message) NeedsLink() bool { return m.OneClick || slices.Contains(m.Columns, UnsubscribeURL) }

// OfferUnsubscribe asks for the one-click headers, and gives a footer to each body that does not show the link.
func (m *Message) OfferUnsubscribe() {
	m.OneClick = true
	for _, translation := range m.Translations {
		translation.OfferUnsubscribe()
	}
	if m.ProviderTemplate != "" {
		return
	}
	label := "Unsubscribe or choose what you get"
	if m.InKorean {
		label = "수신 거부 또는 수신 설정 변경"
	}
	if !m.Text.has(UnsubscribeURL) {
		m.Text = join(m.Text, Template{{Text: "\n\n-- \n" + label + ":\n"}, {Variable: &OwnLink}, {Text: "\n"}})
	}
	// The text that is made from HTML leaves out comments and whatever is hidden.
	if len(m.HTML) > 0 && !textFromHTML(m.HTML).has(UnsubscribeURL) {
		body, end := cutAtEndOfBody(m.HTML)
		m.HTML = join(body, Template{
			{Text: "\n" + `<p style="margin:24px 0;font:13px/1.5 sans-serif;text-align:center"><a href="`}, {Variable: &OwnLink},
			{Text: `">` + label + "</a></p>\n" + end},
		})
	}
}

var endOfBody = regexp.MustCompile(`(?is)</(body|html)\s*>(\s|</(body|html)\s*>|<!--.*?-->)*$`)

func cutAtEndOfBody(t Template) (body Template, end string) {
	last := t[len(t)-1].Text
	at := endOfBody.FindStringIndex(last)
	if at == nil {
		return t, ""
	}
	return append(slices.Clone(t[:len(t)-1]), Part{Text: last[:at[0]]}), last[at[0]:]
}

// isKorean goes by the locale or, without one, by whether the author's words are mostly in Hangul.
func (m *Message) isKorean() bool {
	if m.Locale != "" {
		return m.Locale == "ko" || strings.HasPrefix(m.Locale, "ko-")
	}
	hangul, others := 0, 0
	for _, part := range slices.Concat(m.Subject, m.Text) {
		for word := range strings.FieldsSeq(part.Text) {
			if strings.ContainsFunc(word, func(r rune) bool { return unicode.Is(unicode.Hangul, r) }) {
				hangul++
			} else if strings.ContainsFunc(word, unicode.IsLetter) && !strings.Contains(word, "://") {
				others++
			}
		}
	}
	return hangul > others
}
