package mailgun

import (
	"errors"
	"net/mail"
	"strings"

	mailgungo "github.com/mailgun/mailgun-go/v4"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// compose returns a call's message, and the recipient variables that it needs.
func (p *Provider) compose(call provider.Call) (*mailgungo.Message, *email.Variables, error) {
	content := call.Message
	v := &email.Variables{Open: "%recipient.", Prefix: "db", Close: "%", Protect: protect}
	if content.ProviderTemplate != "" {
		v.OfferColumns(content)
	}
	m := mailgungo.NewMessage(sender(content.From), v.Subject(content.Subject, call.Recipients), v.Translate(content.Text), addressList(call.Recipients))
	m.SetHTML(v.Translate(content.HTML))
	m.SetTemplate(content.ProviderTemplate)
	if content.ReplyTo != "" {
		m.SetReplyTo(protect(v, content.ReplyTo))
	}
	m.AddHeader("Message-Id", "<"+p.messageID(call.ID)+">")
	if content.OneClick {
		// RFC 8058 section 3.1.
		m.AddHeader("List-Unsubscribe", "<"+v.Placeholder(message.OwnLink, message.OwnLink.Value)+">")
		m.AddHeader("List-Unsubscribe-Post", "List-Unsubscribe=One-Click")
	}
	if opens := content.Tracking.Opens; opens != nil {
		m.SetTrackingOpens(*opens)
	}
	if clicks := content.Tracking.Clicks; clicks != nil {
		m.SetTrackingClicks(*clicks)
	}
	return m, v, errors.Join(m.AddVariable(callMarker, call.ID), m.AddVariable(personMarker, personPlaceholder(v, len(call.Recipients))))
}

// addressList is one field for all, as a field for each costs a multipart part. No address holds a comma.
func addressList(recipients []message.Recipient) string {
	length := 0
	for i := range recipients {
		length += len(recipients[i].Address) + 1
	}
	var list strings.Builder
	list.Grow(length)
	for i := range recipients {
		list.WriteString(string(recipients[i].Address))
		list.WriteByte(',')
	}
	return strings.TrimSuffix(list.String(), ",")
}

// sender hides a reserved word in the name by encoding it, since Mailgun does not promise to fill variables in From.
func sender(from string) string {
	if !reserved.MatchString(from) {
		return from
	}
	parsed, err := mail.ParseAddress(from)
	if err != nil || parsed.Name == "" {
		return from
	}
	return email.EncodedWords(parsed.Name) + " <" + parsed.Address + ">"
}
