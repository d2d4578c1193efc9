// Package message turns a campaign's content into what each recipient gets.
//
// [Compile] checks [Content] once, and gives a [Message] whose subject and bodies are each a
// [Template]: the author's text, with a [Variable] wherever people differ. Then, for a [Recipient]:
//
//	body := m.For(r.Locale).Text.Render(r)
//
// A provider that takes a whole batch walks the template's parts instead, and sends the text once.
// [Message.OfferUnsubscribe] adds the footer, and [Message.Links] lists what the link check fetches.
package message
