package ses

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/aws-sdk-go-v2/service/sesv2/types"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	input, variables, err := p.compose(call)
	if err != nil {
		return provider.ForAll(call, provider.CampaignFault.Because(err.Error()))
	}
	upload, hasRoom := p.uploads.Begin(ctx, uploadWeight*call.Message.AttachedBytes())
	if !hasRoom {
		return provider.ForAll(call, provider.Result{Verdict: provider.Untried})
	}
	defer upload.End()
	results := make([]provider.Result, len(call.Recipients))
	var sent []message.Recipient
	var places []int
	for i, r := range call.Recipients {
		if entry, err := newEntry(call, variables, r); err != nil {
			results[i] = provider.Refused.Because(err.Error())
		} else {
			input.BulkEmailEntries, sent, places = append(input.BulkEmailEntries, entry), append(sent, r), append(places, i)
		}
	}
	if len(sent) > 0 {
		call.Recipients = sent
		recorder, option := p.record()
		recorder.Transport = upload.Transport(recorder.Transport)
		output, err := p.api.SendBulkEmail(ctx, input, option, withContents(call.Message, input.DefaultContent.Template.Attachments))
		recorder.Failure = upload.Judge(recorder.Failure)
		for i, result := range p.judge(call, recorder, output, err) {
			results[places[i]] = result
		}
	}
	return results
}

const (
	// The tags come back in events.
	callTag, personTag = "drumbeat_call", "drumbeat_to"

	longestData = 262144
)

// SES's tags have a name and a value. The author's are values, since CloudWatch groups by the values of one name.
var (
	tagNames = [message.MostTags]string{"tag", "tag_2", "tag_3"}
	notInTag = lazyregexp.New(`[^\w-]`)
)

// compose returns a request without its entries, and the variables that each entry needs.
func (p *Provider) compose(call provider.Call) (*sesv2.SendBulkEmailInput, *email.Variables, error) {
	m, v := call.Message, &email.Variables{Open: "{{", Prefix: "v", Close: "}}", Protect: protect, Recipients: call.Recipients}
	template := &types.Template{TemplateData: new("{}"), Attachments: attachments(m)}
	switch {
	case m.From == "":
		return nil, nil, errors.New("SES needs from_address, even with a provider_template")
	case !email.IsASCII(m.From + m.ReplyTo):
		return nil, nil, errors.New("SES takes only ASCII before the @ of from_address and reply_to")
	case m.ProviderTemplate != "" && len(m.Subject) > 0:
		return nil, nil, errors.New("SES takes the subject from the stored template; leave subject empty")
	case m.ProviderTemplate != "":
		template.TemplateName = &m.ProviderTemplate
		v.OfferColumns(m)
	default:
		template.TemplateContent = &types.EmailTemplateContent{
			Subject: unlessEmpty(v.Subject(m.Subject)), Text: unlessEmpty(v.Translate(m.Text)), Html: unlessEmpty(v.UntrackedHTML(m, "ses:no-track")),
		}
	}
	input := &sesv2.SendBulkEmailInput{
		FromEmailAddress: &m.From, DefaultContent: &types.BulkEmailContent{Template: template}, ConfigurationSetName: unlessEmpty(p.configurationSet),
	}
	if m.ReplyTo != "" {
		input.ReplyToAddresses = []string{m.ReplyTo}
	}
	if m.Tracking != (message.Tracking{}) {
		input.ConfigurationOverrides = &types.ConfigurationOverrides{Tracking: &types.TrackingConfigurationOverrides{
			OpenTrackingEnabled: feature(m.Tracking.Opens), ClickTrackingEnabled: feature(m.Tracking.Clicks),
		}}
	}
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

// newEntry fails for a recipient who would get the whole request refused.
func newEntry(call provider.Call, v *email.Variables, r message.Recipient) (entry types.BulkEmailEntry, err error) {
	if !email.IsASCII(string(r.Address)) {
		return entry, errors.New("SES takes only ASCII before the @ of an address")
	}
	values := make(map[string]string, len(v.All))
	for _, variable := range v.All {
		values[variable.Name] = variable.Value(r)
	}
	data, err := json.Marshal(values)
	if err != nil || len(data) > longestData {
		return entry, errors.New("their values are longer than the 256 KiB that SES takes")
	}
	entry.Destination = &types.Destination{ToAddresses: []string{string(r.Address)}}
	entry.ReplacementEmailContent = &types.ReplacementEmailContent{ReplacementTemplate: &types.ReplacementTemplate{ReplacementTemplateData: new(string(data))}}
	entry.ReplacementTags = []types.MessageTag{{Name: new(callTag), Value: &call.ID}, {Name: new(personTag), Value: new(hex.EncodeToString(r.Person[:]))}}
	for i, tag := range call.Message.Tags {
		entry.ReplacementTags = append(entry.ReplacementTags, types.MessageTag{Name: &tagNames[i], Value: new(notInTag.ReplaceAllString(tag, "_"))})
	}
	for _, header := range email.Headers(call.Message, r) {
		entry.ReplacementHeaders = append(entry.ReplacementHeaders, types.MessageHeader{Name: &header.Name, Value: &header.Value})
	}
	return entry, nil
}

// Handlebars would act on double braces, and on a brace or backslash beside a placeholder.
var reserved = lazyregexp.New(`^\}+|[\\{]*\{\{[\\{]*\}*|[\\{]+$`)

func protect(v *email.Variables, text string) string {
	if !strings.Contains(text, "{{") && strings.Trim(text, `\{}`) == text {
		return text // spares a long body the regular expression
	}
	return reserved.ReplaceAllStringFunc(text, v.Literal)
}
