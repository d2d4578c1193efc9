package ses

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/aws-sdk-go-v2/service/sesv2/types"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

const (
	// The tags come back in events.
	callTag, personTag = "drumbeat_call", "drumbeat_to"

	longestData = 262144
)

// compose returns a request without its entries, and the variables that each entry needs.
func (p *Provider) compose(call provider.Call) (*sesv2.SendBulkEmailInput, *variables, error) {
	m, v := call.Message, &variables{values: map[string]value{}, names: map[any]string{}}
	template := &types.Template{TemplateData: new("{}")}
	switch {
	case m.From == "":
		return nil, nil, errors.New("SES needs from_address, even with a provider_template")
	case !email.IsASCII(m.From + m.ReplyTo):
		return nil, nil, errors.New("SES takes only ASCII before the @ of from_address and reply_to")
	case m.ProviderTemplate != "" && len(m.Subject) > 0:
		return nil, nil, errors.New("SES takes the subject from the stored template; leave subject empty")
	case m.ProviderTemplate != "":
		template.TemplateName = &m.ProviderTemplate
		v.offerColumns(m)
	default:
		template.TemplateContent = &types.EmailTemplateContent{
			Subject: v.subject(m.Subject, call.Recipients), Text: v.translate(m.Text), Html: v.translate(m.HTML),
		}
	}
	input := &sesv2.SendBulkEmailInput{
		FromEmailAddress: &m.From, DefaultContent: &types.BulkEmailContent{Template: template}, ConfigurationSetName: unlessEmpty(p.ConfigurationSet),
	}
	if m.ReplyTo != "" {
		input.ReplyToAddresses = []string{m.ReplyTo}
	}
	if m.Tracking != (message.Tracking{}) {
		input.ConfigurationOverrides = &types.ConfigurationOverrides{Tracking: &types.TrackingConfigurationOverrides{
			OpenTrackingEnabled: feature(m.Tracking.Opens), ClickTrackingEnabled: feature(m.Tracking.Clicks),
		}}
	}
	v.callID = call.ID
	return input, v, nil
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func feature(on *bool) types.FeatureStatus {
	switch {
	case on == nil:
		return ""
	case *on:
		return types.FeatureStatusEnabled
	}
	return types.FeatureStatusDisabled
}

type value = func(message.Recipient) string

// variables is what differs between a call's entries. SES escapes nothing, so a column has one for each context.
type variables struct {
	callID string
	values map[string]value
	names  map[any]string
}

// entry fails for a recipient who would get the whole request refused.
func (v *variables) entry(m *message.Message, r message.Recipient) (entry types.BulkEmailEntry, err error) {
	if !email.IsASCII(string(r.Address)) {
		return entry, errors.New("SES takes only ASCII before the @ of an address")
	}
	values := make(map[string]string, len(v.values))
	for name, of := range v.values {
		values[name] = of(r)
	}
	data, err := json.Marshal(values)
	if err != nil || len(data) > longestData {
		return entry, errors.New("their values are longer than the 256 KiB that SES takes")
	}
	entry.Destination = &types.Destination{ToAddresses: []string{string(r.Address)}}
	entry.ReplacementEmailContent = &types.ReplacementEmailContent{ReplacementTemplate: &types.ReplacementTemplate{ReplacementTemplateData: new(string(data))}}
	entry.ReplacementTags = []types.MessageTag{{Name: new(callTag), Value: &v.callID}, {Name: new(personTag), Value: new(hex.EncodeToString(r.Person[:]))}}
	for _, header := range email.OneClick(m, r) {
		entry.ReplacementHeaders = append(entry.ReplacementHeaders, types.MessageHeader{Name: &header.Name, Value: &header.Value})
	}
	return entry, nil
}

// offerColumns gives a stored template each column as one line of plain text and, as NAME_html, escaped.
func (v *variables) offerColumns(m *message.Message) {
	if m.OneClick {
		v.values[message.UnsubscribeURL] = message.OwnLink.Value
	}
	for i, column := range m.Columns {
		v.values[column+"_html"] = message.Variable{Column: column, Index: i, Context: message.InHTML}.Value
	}
	for i, column := range m.Columns {
		v.values[column] = message.Variable{Column: column, Index: i, Context: message.InHeader}.Value
	}
}

// placeholder returns the text that SES replaces. Equal keys share a variable.
func (v *variables) placeholder(key any, of value) string {
	if v.names[key] == "" {
		v.names[key] = "v" + strconv.Itoa(len(v.names))
		v.values[v.names[key]] = of
	}
	return "{{" + v.names[key] + "}}"
}

// Handlebars would act on double braces, and on a brace or backslash beside a placeholder.
// They are sent as variables, since it does not read a value again.
var reserved = regexp.MustCompile(`^\}+|[\\{]*\{\{[\\{]*\}*|[\\{]+$`)

func (v *variables) translate(template message.Template) *string {
	var out strings.Builder
	for _, part := range template {
		if part.Variable != nil {
			out.WriteString(v.placeholder(*part.Variable, part.Variable.Value))
		} else if text := part.Text; !strings.Contains(text, "{{") && strings.Trim(text, `\{}`) == text {
			out.WriteString(text) // spares a long body the regular expression
		} else {
			out.WriteString(reserved.ReplaceAllStringFunc(text, func(match string) string {
				return v.placeholder(match, func(message.Recipient) string { return match })
			}))
		}
	}
	return unlessEmpty(out.String())
}

// subject gives each recipient theirs whole, in a variable, if a mail reader would decode anyone's.
func (v *variables) subject(template message.Template, recipients []message.Recipient) *string {
	if !slices.ContainsFunc(recipients, func(r message.Recipient) bool { return email.LooksEncoded(template.Render(r)) }) {
		return v.translate(template)
	}
	return new(v.placeholder(message.InHeader, func(r message.Recipient) string {
		subject := template.Render(r)
		if email.LooksEncoded(subject) {
			return email.EncodedWords(subject)
		}
		return subject
	}))
}
