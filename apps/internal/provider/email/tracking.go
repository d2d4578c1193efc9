package email

import (
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// UntrackedHTML is Translate for a message's HTML. It gives each link to unsubscribe the attribute that keeps a provider's click tracking off it.
// Otherwise leaving would count as a click, and would need the provider's redirect to work.
func (v *Variables) UntrackedHTML(content *message.Message, attribute string) string {
	m := *content
	if !mayTrackLink(&m) {
		return v.html(&m, ownValue)
	}
	m.HTML = slices.Clone(m.HTML)
	// A branch that only some take is a variable. It may end where the link starts, or have the whole of it.
	var beforeLinks []message.Variable
	for i := 1; i < len(m.HTML); i++ {
		before, link := &m.HTML[i-1], m.HTML[i].Variable
		switch {
		case link == nil, before.Variable == nil && openHref(before.Text) < 0, !isUnsubscribeLink(link, v.Recipients):
		case before.Variable == nil:
			before.Text = markLink(before.Text, attribute)
		default:
			beforeLinks = append(beforeLinks, *before.Variable)
		}
	}
	return v.html(&m, func(variable message.Variable) valueFunc {
		isBeforeLink := slices.Contains(beforeLinks, variable)
		return func(r message.Recipient) string {
			text := markLinks(variable.Value(r), r.UnsubscribeURL, attribute)
			if isBeforeLink {
				return markLink(text, attribute)
			}
			return text
		}
	})
}

// WholeHTML is UntrackedHTML for a provider that takes each person's HTML whole.
func WholeHTML(m *message.Message, r message.Recipient, attribute string) string {
	html := m.WithContentIDs(m.HTML.Render(r))
	if !mayTrackLink(m) {
		return html
	}
	return markLinks(html, r.UnsubscribeURL, attribute)
}

func mayTrackLink(m *message.Message) bool {
	return (m.Tracking.Clicks == nil || *m.Tracking.Clicks) && m.NeedsLink()
}

// TracksOnlyHTML reports whether click tracking is to leave the text part alone, where the link to unsubscribe can have
// no attribute. With no HTML there would then be no click to count.
func TracksOnlyHTML(m *message.Message) bool {
	return m.NeedsLink() && (len(m.HTML) > 0 || m.ProviderTemplate != "")
}

func isUnsubscribeLink(v *message.Variable, recipients []message.Recipient) bool {
	return v.Column == message.UnsubscribeURL || v.Column == "" && slices.ContainsFunc(recipients, func(r message.Recipient) bool {
		return r.UnsubscribeURL != "" && strings.HasPrefix(v.Value(r), r.UnsubscribeURL)
	})
}

var hrefAtEnd = lazyregexp.New(`(?i)(?:^|[\s"'])(href\s*=\s*["']?\s*)$`)

// openHref returns the place of the href whose value would follow html, or -1.
func openHref(html string) int {
	tail := max(0, len(html)-64)
	if match := hrefAtEnd.FindStringSubmatchIndex(html[tail:]); match != nil {
		return tail + match[2]
	}
	return -1
}

// markLink adds an attribute to the link whose target would follow html, if there is one.
func markLink(html, attribute string) string {
	if at := openHref(html); at >= 0 {
		return html[:at] + attribute + " " + html[at:]
	}
	return html
}

// markLinks adds an attribute to each link in html that leads to url.
func markLinks(html, url, attribute string) string {
	if url == "" || len(html) <= len(url) || !strings.Contains(html, url) {
		return html
	}
	pieces := strings.Split(html, url)
	for i := range len(pieces) - 1 {
		pieces[i] = markLink(pieces[i], attribute)
	}
	return strings.Join(pieces, url)
}
