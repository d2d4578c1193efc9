package mailgun

import (
	"errors"
	"net/mail"
	"slices"
	"strings"

	mailgungo "github.com/mailgun/mailgun-go/v4"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// compose returns a call's message, and the recipient variables that it needs.
func (p *Provider) compose(call provider.Call) (*mailgungo.Message, *variables, error) {
	content := call.Message
	v := &variables{placeholders: map[any]string{}}
	if content.ProviderTemplate != "" {
		v.offerColumns(content)
	}
	m := mailgungo.NewMessage(sender(content.From), v.subject(content.Subject, call.Recipients), v.translate(content.Text), addressList(call.Recipients))
	m.SetHTML(v.translate(content.HTML))
	m.SetTemplate(content.ProviderTemplate)
	if content.ReplyTo != "" {
		m.SetReplyTo(v.protect(content.ReplyTo))
	}
	m.AddHeader("Message-Id", "<"+p.messageID(call.ID)+">")
	if content.OneClick {
		// RFC 8058 section 3.1.
		m.AddHeader("List-Unsubscribe", "<"+v.placeholder(message.OwnLink, message.OwnLink.Value)+">")
		m.AddHeader("List-Unsubscribe-Post", "List-Unsubscribe=One-Click")
	}
	if opens := content.Tracking.Opens; opens != nil {
		m.SetTrackingOpens(*opens)
	}
	if clicks := content.Tracking.Clicks; clicks != nil {
		m.SetTrackingClicks(*clicks)
	}
	return m, v, errors.Join(m.AddVariable(marker, call.ID), m.AddVariable(personMarker, v.person(len(call.Recipients))))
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

// subject deals with "=?", after which a mail reader would decode the text
// (RFC 2047). If anyone's subject has it, each gets theirs whole, in a variable.
func (v *variables) subject(template message.Template, recipients []message.Recipient) string {
	looksEncoded := func(r message.Recipient) bool {
		hasEquals := slices.ContainsFunc(template, func(part message.Part) bool {
			return strings.Contains(part.Text, "=") || part.Variable != nil && strings.Contains(part.Variable.Value(r), "=")
		})
		return hasEquals && email.LooksEncoded(template.Render(r))
	}
	if !slices.ContainsFunc(recipients, looksEncoded) {
		return v.translate(template)
	}
	return v.placeholder("subject", func(r message.Recipient) string {
		if looksEncoded(r) {
			return email.EncodedWords(template.Render(r))
		}
		return template.Render(r)
	})
}
