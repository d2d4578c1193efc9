// Package message checks addresses and turns a campaign's content into what each recipient gets.
package message

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
)

// Content is a campaign's content as its author wrote it. Runs store it as
// JSON, under the names of the campaign's columns.
type Content struct {
	From              string             `json:"from_address"`
	ReplyTo           string             `json:"reply_to"`
	Subject           string             `json:"subject"`
	Text              string             `json:"text_body"`
	HTML              string             `json:"html_body"`
	ProviderTemplate  string             `json:"provider_template"`
	ProviderVariables []string           `json:"provider_variables"`
	Translations      map[string]Content `json:"translations"`
	Tracking
	// An empty Channel is email. TemplateChannel is that of the row of drumbeat.templates that was used, if any.
	Channel         string                     `json:"channel"`
	TemplateChannel string                     `json:"template_channel"`
	Data            map[string]json.RawMessage `json:"data"`
	// Source names a row of drumbeat.sources, and Digest has the pages from it that this run tells of.
	Source string `json:"source"`
	Digest []Page `json:"digest"`
}

// Tracking says whether the provider is to report opens and clicks. Nil leaves that to its own setting.
type Tracking struct {
	Opens  *bool `json:"track_opens"`
	Clicks *bool `json:"track_clicks"`
}

// Message is content that has been checked and parsed.
type Message struct {
	// Locale is empty for the message in the campaign's own columns.
	Locale string
	// InKorean chooses the language of what Drumbeat adds.
	InKorean bool
	// OneClick asks for the headers of RFC 8058, with each recipient's UnsubscribeURL.
	OneClick bool
	Tracking Tracking
	// From and ReplyTo are ready for a header, or empty. On another channel than email, From is as it was typed.
	From, ReplyTo string
	// A push has Subject as its title and Text as its body. An SMS has Text alone.
	Subject, Text, HTML Template
	// Data is in order of name, and goes with a push or to a webhook.
	Data             []Field
	ProviderTemplate string
	// Columns are the contact's columns that the content uses, in any language.
	Columns []string
	// Translations are in order of Locale.
	Translations []*Message

	textIsFromHTML bool
}

// Address is where a recipient is reached.
type Address = channel.Address

// MostDevices is how many of one person's devices get a push.
const MostDevices = 64

// Device is a row of drumbeat_devices. Platform is in lower case.
type Device struct{ Platform, Token string }

// Recipient is a person about to be sent a message.
type Recipient struct {
	UserID string
	// Address is a phone number in E.164 for an SMS, and is empty for a push or a webhook.
	Address Address
	// Devices is for a push, and has from 1 to MostDevices.
	Devices []Device
	// Values follows Message.Columns. NULL is empty.
	Values []string
	// Locale is that of the translation that they get.
	Locale string
	// Timezone is as their row has it, when the campaign has quiet hours.
	Timezone string
	// Person and Mailbox stand for UserID and Address. A test send has no Person.
	Person, Mailbox Pseudonym
	// UnsubscribeURL is empty unless the message needs one and the gateway has an address.
	UnsubscribeURL string
}

// Compile checks content. Its error names the column at fault and the fix.
func Compile(content Content) (*Message, error) {
	var columns columnList
	indexOf := func(name string) int {
		if content.Source != "" && slices.Contains(digestNames, name) {
			return -1
		}
		return columns.indexOf(name)
	}
	m, err := compileOne(content, indexOf)
	if err != nil {
		return nil, err
	}
	if m.Translations, err = compileTranslations(content, indexOf); err != nil {
		return nil, err
	}
	for _, column := range content.ProviderVariables {
		indexOf(column)
	}
	m.Columns, m.Tracking, m.InKorean = columns, content.Tracking, isKorean("", m.Subject, m.Text)
	for _, translation := range m.Translations {
		translation.Columns, translation.Tracking, translation.InKorean = columns, content.Tracking, isKorean(translation.Locale, nil, nil)
	}
	if content.Source != "" {
		if len(content.Digest) == 0 {
			return nil, fmt.Errorf("source %.60q has no pages left for this digest, so there is nothing to send; cancel the run", content.Source)
		}
		m.fillDigest(content.Digest) // last, so that the pages have no say in the language
	}
	return m, nil
}

func compileOne(content Content, indexOf func(string) int) (m *Message, err error) {
	m = &Message{ProviderTemplate: content.ProviderTemplate}
	rules := channel.Of(content.Channel)
	if err := content.checkForChannel(); err != nil {
		return nil, err
	}
	if rules.SubjectLabel == "" {
		content.Subject = ""
	}
	if m.Data, err = compileData(content.Data, indexOf); err != nil {
		return nil, err
	}
	if !rules.NeedsSender {
		m.From = strings.TrimSpace(content.From)
	} else if content.From != "" {
		if m.From, err = channel.ParseSender(content.From); err != nil {
			return nil, fmt.Errorf("from_address %w", err)
		}
	}
	if content.ReplyTo != "" {
		if m.ReplyTo, err = channel.ParseSender(content.ReplyTo); err != nil {
			return nil, fmt.Errorf("reply_to %w", err)
		}
	}
	if strings.ContainsAny(content.Subject, "\r\n") {
		return nil, errors.New("subject has a line break; write it on one line")
	}
	if m.Subject, err = parseTemplate(content.Subject, InHeader, indexOf); err != nil {
		return nil, fmt.Errorf("subject, %w", err)
	}
	if m.Text, err = parseTemplate(content.Text, InText, indexOf); err != nil {
		return nil, fmt.Errorf("text_body, %w", err)
	}
	if m.HTML, err = parseTemplate(content.HTML, InHTML, indexOf); err != nil {
		return nil, fmt.Errorf("html_body, %w", err)
	}
	if content.Text == "" {
		m.Text, m.textIsFromHTML = textFromHTML(m.HTML), true
	}
	if err := m.checkDigest(content); err != nil {
		return nil, err
	}
	return m, nil
}

// Uses reports whether this language's own text has the column at an index. A provider's template may use any.
func (m *Message) Uses(index int) bool {
	return m.ProviderTemplate != "" || slices.ContainsFunc(m.parts(), func(part Part) bool {
		return part.Variable != nil && part.Variable.Index == index
	})
}

// LeavesBlank reports whether any language uses a column without a default.
func (m *Message) LeavesBlank(column string) bool {
	return m.ProviderTemplate != "" || slices.ContainsFunc(m.parts(), func(part Part) bool {
		return part.Variable != nil && part.Variable.Column == column && part.Variable.Default == ""
	}) || slices.ContainsFunc(m.Translations, func(t *Message) bool { return t.LeavesBlank(column) })
}

type columnList []string

func (l *columnList) indexOf(column string) int {
	if index := slices.Index(*l, column); index >= 0 {
		return index
	}
	*l = append(*l, column)
	return len(*l) - 1
}

// Decoded shows a header as a mail reader would.
func Decoded(header string) string {
	text, _ := new(mime.WordDecoder).DecodeHeader(header) // it fails only on a character set that Drumbeat never writes
	return text
}
