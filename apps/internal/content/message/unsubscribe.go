package message

import (
	"html"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/catalogue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// UnsubscribeURL is the variable that stands for a recipient's link, unless their own row has a value of that name.
const UnsubscribeURL = "unsubscribe_url"

// OwnLink is the link that Drumbeat made, whatever the contact's row has.
var OwnLink = Variable{Column: UnsubscribeURL, Index: -1}

// NeedsLink reports whether a recipient's UnsubscribeURL is used.
func (m *Message) NeedsLink() bool { return m.OneClick || slices.Contains(m.Names(), UnsubscribeURL) }

// OfferUnsubscribe asks for the one-click headers, and gives a footer to each body that does not show the link.
func (m *Message) OfferUnsubscribe() {
	for _, language := range m.Languages() {
		language.OneClick = true
		language.addFooter()
	}
}

// addFooter replaces this language's bodies, and leaves whatever they share with a copy of it as it was.
func (m *Message) addFooter() {
	if m.ProviderTemplate != "" {
		return
	}
	words := m.wording.catalogue.Words(m.Language)
	label := words.Say["footer"]
	if !m.Text.has(UnsubscribeURL) {
		m.Text = join(m.Text, Template{{Text: "\n\n-- \n" + label + ":\n"}, {Variable: &OwnLink}, {Text: "\n"}})
	}
	// The text that is made from HTML leaves out comments and whatever is hidden.
	if len(m.HTML) > 0 && !textFromHTML(m.HTML).has(UnsubscribeURL) {
		body, end := cutAtEndOfBody(m.HTML)
		m.HTML = join(body, Template{
			{Text: "\n<p" + languageAttributes(words) + ` style="margin:24px 0;font:13px/1.5 sans-serif;text-align:center"><a href="`},
			{Variable: &OwnLink},
			{Text: `"` + linkStyle(openingOf(m.HTML)) + ">" + html.EscapeString(label) + "</a></p>\n" + end},
		})
	}
}

// languageAttributes gives none to English and Korean, whose footers stay as they have always been.
func languageAttributes(words catalogue.Words) string {
	if words.Locale == catalogue.English || words.Locale == "ko" {
		return ""
	}
	attributes := ` lang="` + html.EscapeString(catalogue.Spelling(words.Locale)) + `"`
	if words.RightToLeft {
		attributes += ` dir="rtl"`
	}
	return attributes
}

// linkStyle colours the link where a reader's usual blue would be hard to see, by the contrast ratio of WCAG 2.
// It repeats the background, since some readers drop the body's.
func linkStyle(o opening) string {
	const blue, leastContrast = 0.062, 4.5
	background, found := o.background()
	rgb := background.LinearRgb()
	luminance := 0.2126*rgb[0] + 0.7152*rgb[1] + 0.0722*rgb[2]
	if !found || (luminance+0.05)/(blue+0.05) >= leastContrast {
		return ""
	}
	ink := "#ffffff"
	if (luminance+0.05)/0.05 >= leastContrast {
		ink = "#000000"
	}
	background.A = 1
	return ` style="color:` + ink + `;background-color:` + background.HexString() + `"`
}

var endOfBody = lazyregexp.New(`(?is)</(body|html)\s*>(\s|</(body|html)\s*>|<!--.*?-->)*$`)

func cutAtEndOfBody(t Template) (body Template, end string) {
	last := t[len(t)-1].Text
	at := endOfBody.FindStringIndex(last)
	if at == nil {
		return t, ""
	}
	return append(slices.Clone(t[:len(t)-1]), Part{Text: last[:at[0]]}), last[at[0]:]
}

var (
	// An editor puts this before a link's target that does not look like a URL.
	addedScheme = lazyregexp.New(`(?i)(?:(https?://)+|["'=](//))$`)
	ownScheme   = lazyregexp.New(`(?i)^\s*(https?://|mailto:)`)
)

// mendLinks corrects http://{{ unsubscribe_url }}. The scheme moves into the variable, because a contact's own
// unsubscribe_url may lack one. It leaves whatever this language shares with a copy of it as it was.
func (m *Message) mendLinks() {
	m.Subject, m.Text, m.HTML = m.Subject.withMendedLinks(), m.Text.withMendedLinks(), m.HTML.withMendedLinks()
	m.Data = slices.Clone(m.Data)
	for i, field := range m.Data {
		m.Data[i].Value = field.Value.withMendedLinks()
	}
}

func (t Template) withMendedLinks() Template {
	var mended Template
	for i, part := range t {
		if i == 0 || part.Variable == nil || part.Variable.Column != UnsubscribeURL || !strings.HasSuffix(t[i-1].Text, "//") {
			continue
		}
		before := t[i-1].Text
		match := addedScheme.FindStringSubmatch(before[max(0, len(before)-64):])
		if match == nil {
			continue
		}
		if mended == nil {
			mended = slices.Clone(t)
		}
		link := *part.Variable
		link.scheme = match[1] + match[2]
		mended[i-1].Text, mended[i].Variable = strings.TrimSuffix(before, strings.TrimLeft(match[0], `"'=`)), &link
	}
	if mended == nil {
		return t
	}
	return join(mended)
}

// withScheme is Value for a link that had a scheme before it.
func (v Variable) withScheme(r Recipient) string {
	scheme := v.scheme
	v.scheme = ""
	link := v.Value(r)
	if ownScheme.MatchString(link) {
		return link
	}
	return scheme + link
}
