package email

import "github.com/drumbeat-mail/drumbeat/apps/internal/content/message"

// html is translate for a message's HTML. It leads each inline image to its Content-ID, in the text and in the values.
func (v *Variables) html(m *message.Message, valueOf func(message.Variable) valueFunc) string {
	return m.WithContentIDs(v.translate(m.HTML, func(variable message.Variable) valueFunc {
		value := valueOf(variable)
		if len(m.Attachments) == 0 {
			return value
		}
		return func(r message.Recipient) string { return m.WithContentIDs(value(r)) }
	}))
}
