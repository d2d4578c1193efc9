package message

import (
	"encoding/json"
	"iter"
	"mime"
	"slices"
	"time"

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
	// Variants are by name. Compile goes by the content without them.
	Variants map[string]Content `json:"variants"`
	Tracking
	// An empty Channel is email. TemplateChannel is that of the row of drumbeat.templates that was used, if any.
	Channel         string                     `json:"channel"`
	TemplateChannel string                     `json:"template_channel"`
	Data            map[string]json.RawMessage `json:"data"`
	// Source names a row of drumbeat.sources, and Digest has the pages from it that this run tells of.
	Source string `json:"source"`
	Digest []Page `json:"digest"`
	Layout string `json:"layout"`
	// Attachments names some of Files.
	Attachments []string          `json:"attachments"`
	Tags        []string          `json:"tags"`
	Headers     map[string]string `json:"headers"`
	// Prefix is the topic's.
	Prefix Prefix `json:"-"`
	Parts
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
	// Language is the locale of what Drumbeat adds: Locale, or else what the text was found to be in. Empty is English.
	Language string
	wording  wording
	// OneClick asks for the headers of RFC 8058, with each recipient's UnsubscribeURL.
	OneClick bool
	Tracking Tracking
	// From and ReplyTo are ready for a header, or empty. On another channel than email, From is as it was typed.
	From, ReplyTo string
	// Tags and Headers go to an email provider as they are, the same for everyone. Headers are in order of name.
	Tags    []string
	Headers []Header
	// A push has Subject as its title and Text as its body. An SMS has Text alone.
	Subject, Text, HTML Template
	// Data is in order of name, and goes with a push or to a webhook.
	Data             []Field
	ProviderTemplate string
	// Attachments are the same for everyone.
	Attachments []Attachment
	Needs
	// Translations are in order of Locale.
	Translations []*Message

	textIsFromHTML bool
	// With a program, the templates above are only a sketch, and Shared gives those to send.
	program  *program
	passages []passage
	shown    []Variable
}

// Address is where a recipient is reached.
type Address = channel.Address

// MostDevices is how many of one person's devices get a push.
const MostDevices = 64

// Device is a row of drumbeat_devices. Platform is in lower case.
type Device struct {
	Platform, Token string
	// RegisteredAt is when the app last reported the token, or zero if the view does not say.
	RegisteredAt time.Time
}

// Recipient is a person about to be sent a message.
type Recipient struct {
	UserID string
	// Address is a phone number in E.164 for an SMS, and is empty for a push or a webhook.
	Address Address
	// Elsewhere means that Address was given with the message, and is not the user's own.
	Elsewhere bool
	// Devices is for a push, and has from 1 to MostDevices.
	Devices []Device
	// Values follows Needs.Names. NULL is empty.
	Values []string
	// Locale is that of the translation that they get.
	Locale string
	// Timezone is as their row has it, when there are quiet hours.
	Timezone string
	// MeetsTopic says that their row has been read, and that the only_if of the topic is true of it.
	MeetsTopic bool
	// Person and Mailbox stand for UserID and Address. A test send has no Person.
	Person, Mailbox Pseudonym
	// UnsubscribeURL is empty unless the message needs one and the gateway has an address.
	UnsubscribeURL string

	// rendering is nil unless their language has Liquid.
	rendering *rendering
}

// Languages returns the message and then its translations.
func (m *Message) Languages() []*Message { return append([]*Message{m}, m.Translations...) }

// StoredTemplate names a provider's template that any of the languages uses, or is empty.
func (m *Message) StoredTemplate() string {
	for _, language := range m.Languages() {
		if language.ProviderTemplate != "" {
			return language.ProviderTemplate
		}
	}
	return ""
}

// Shown returns each variable in a rendered recipient's message, with its value before any default or escaping.
func (m *Message) Shown(r *Recipient) iter.Seq2[Variable, string] {
	variables := m.For(r.Locale).shown
	if r.rendering != nil {
		variables = r.rendering.shape.variables
	}
	return func(yield func(Variable, string) bool) {
		for _, v := range variables {
			if !yield(v, Variable{Column: v.Column, Index: v.Index, output: v.output}.Value(*r)) {
				return
			}
		}
	}
}

// variables returns one for each column and output. It has a default only if every use does. A provider's template may use any column.
func (m *Message) variables() (all []Variable) {
	parts := m.parts()
	for i := 0; i < len(m.Columns) && m.ProviderTemplate != ""; i++ {
		parts = append(parts, Part{Variable: &Variable{Column: m.Columns[i], Index: i}})
	}
	places := map[[2]int]int{}
	for _, part := range parts {
		if v := part.Variable; v != nil && (v.Index >= 0 || v.output > 0) {
			if place, seen := places[[2]int{v.Index, v.output}]; !seen {
				places[[2]int{v.Index, v.output}], all = len(all), append(all, *v)
			} else if v.Default == "" {
				all[place].Default = ""
			}
		}
	}
	return all
}

// Decoded shows a header as a mail reader would.
func Decoded(header string) string {
	text, _ := new(mime.WordDecoder).DecodeHeader(header) // it fails only on a character set that Drumbeat never writes
	return text
}

// Field is one entry of a message's data.
type Field struct {
	Name  string
	Value Template
}

// RenderData returns the data as r gets it, or nil if there is none.
func (m *Message) RenderData(r Recipient) map[string]string {
	if len(m.Data) == 0 {
		return nil
	}
	data := make(map[string]string, len(m.Data))
	for _, field := range m.Data {
		data[field.Name] = field.Value.Render(r)
	}
	return data
}

// parts returns all of this language's text and variables.
func (m *Message) parts() Template { return slices.Concat(m.templates()...) }
