// Package email has what the email providers share.
package email

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// OneClick returns the headers of RFC 8058 section 3.1, if the message is to have them.
func OneClick(m *message.Message, r message.Recipient) []message.Header {
	if !m.OneClick || r.UnsubscribeURL == "" {
		return nil
	}
	return []message.Header{{Name: "List-Unsubscribe", Value: "<" + r.UnsubscribeURL + ">"}, {Name: "List-Unsubscribe-Post", Value: "List-Unsubscribe=One-Click"}}
}

// IsASCII reports whether an address can do without SMTPUTF8.
func IsASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// Bare takes "x" out of "<x>" or "Name <x>", and leaves a bare "x" as it is.
func Bare(text string) string {
	return strings.TrimSuffix(strings.TrimSpace(text[strings.LastIndexByte(text, '<')+1:]), ">")
}

// Feedback is a delivery event for an address as a provider wrote it. The receiving server's reply is kept only for a failure.
// What the provider calls a bounce is one only if the reply is about the mailbox, or if there is no reply to go by.
func Feedback(kind message.EventKind, suppress message.Suppression, to, reply string) provider.Feedback {
	f := provider.Feedback{Kind: kind}
	switch {
	case kind == message.Undelivered && suppress != "":
		f.Detail, f.Code = reply, message.CodeSuppressed
	case kind == message.Bounced && (reply == "" || NoMailbox(reply)):
		f.Detail = reply
	case kind == message.Bounced, kind == message.Undelivered:
		f.Kind, f.Detail, f.Code, suppress = message.Undelivered, reply, statusCode(plainReply(reply)), ""
	}
	if address, err := channel.ParseEmail(Bare(to)); err == nil { // Drumbeat sends to no other
		f.Address, f.Suppress = address, suppress
	}
	return f
}

// LooksEncoded reports whether a mail reader might decode a header's text (RFC 2047).
func LooksEncoded(text string) bool { return strings.Contains(text, "=?") }

// EncodedWords encodes ASCII too, which MIME libraries leave as it is even when a reader would decode or refold it.
func EncodedWords(text string) string {
	const longest = 39 // bytes, so that "Subject: " and a word fit in RFC 2047's line of 76
	var words []string
	for text = strings.ToValidUTF8(text, "\ufffd"); text != ""; {
		end := min(len(text), longest)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end--
		}
		words, text = append(words, "=?utf-8?b?"+base64.StdEncoding.EncodeToString([]byte(text[:end]))+"?="), text[end:]
	}
	return strings.Join(words, " ")
}

var (
	// An address, a link, a time or an ID: a run of letters and digits with both in it, or a long number.
	particular = lazyregexp.New(`@|://|[[:alpha:]]\d[[:alnum:]]{4}|\d[[:alpha:]][[:alnum:]]{4}|[[:alnum:]]{4}(\d[[:alpha:]]|[[:alpha:]]\d)|\d{6}|\d:\d\d:\d`)
	enclosing  = "<>()[]'\".,:;"
)

// Reason returns a server's words on one line, without what is particular to a person or a message.
// A word among private is left out too.
func Reason(words string, private ...string) string {
	fields := strings.FieldsFunc(fmt.Sprintf("%.1000s", strings.ToValidUTF8(words, "")), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	for i, word := range fields {
		bare := strings.Trim(word, enclosing)
		isPrivate := func(text string) bool { return text != "" && strings.EqualFold(bare, strings.Trim(text, enclosing)) }
		if particular.MatchString(word) || slices.ContainsFunc(private, isPrivate) {
			fields[i] = "…"
		}
	}
	return fmt.Sprintf("%.400s", strings.Join(slices.Compact(fields), " "))
}
