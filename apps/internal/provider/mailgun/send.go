package mailgun

import (
	"context"
	"errors"
	"net/http"
	"net/mail"
	"strings"

	mailgungo "github.com/mailgun/mailgun-go/v4"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// Send implements provider.Provider.
func (p *Provider) Send(ctx context.Context, call provider.Call) []provider.Result {
	m, variables, err := p.compose(call)
	if err != nil {
		return provider.ForAll(call, provider.CampaignFault.Because(err.Error()))
	}
	upload, hasRoom := p.uploads.Begin(ctx, call.Message.AttachedBytes())
	if !hasRoom {
		return provider.ForAll(call, provider.Result{Verdict: provider.Untried})
	}
	defer upload.End()
	buffer := buffers.Get().(*[]byte)
	*buffer = appendVariables((*buffer)[:0], variables, call.Recipients)
	recorder := &provider.Recorder{Transport: withFields{upload.Transport(p.Transport), *buffer, p.IPPool, call.Message.Attachments}}
	_, id, err := p.api(recorder.Client()).Send(ctx, m)
	recorder.Failure = upload.Judge(recorder.Failure)
	result := p.judge(id, err, recorder, call)
	if result.Verdict == provider.Accepted {
		buffers.Put(buffer) // after any other answer, the transport may still be reading it
	}
	return provider.ForAll(call, result)
}

func (p *Provider) api(client *http.Client) *mailgungo.MailgunImpl {
	api := mailgungo.NewMailgun(p.Domain, p.APIKey)
	api.SetAPIBase(p.base() + "/v3")
	api.SetClient(client)
	return api
}

func (p *Provider) judge(id string, err error, recorder *provider.Recorder, call provider.Call) provider.Result {
	_, refused := errors.AsType[*mailgungo.UnexpectedResponseError](err)
	switch {
	case errors.Is(err, mailgungo.ErrInvalidMessage):
		return provider.CampaignFault.Because("the message needs a sender, and a body that is not empty")
	case !recorder.Made:
		return provider.NoAnswer(false, err)
	case recorder.Answer == nil:
		return recorder.Failure
	case refused && !recorder.Answer.CutOff:
		return judgeRefusal(recorder.Answer, call, p.Now())
	case err == nil && id != "" && !recorder.Answer.CutOff:
		return provider.Result{Verdict: provider.Accepted}
	}
	return provider.Lost.Because("the answer was cut off, or was not Mailgun's")
}

// compose returns a call's message, and the recipient variables that it needs.
func (p *Provider) compose(call provider.Call) (*mailgungo.Message, *email.Variables, error) {
	content := call.Message
	if !email.IsASCII(content.From) {
		return nil, nil, errors.New("from_address has more than ASCII before the @, which Mailgun would garble; use another address")
	}
	v := &email.Variables{Open: "%recipient.", Prefix: "v", Close: "%", Protect: protect, Recipients: call.Recipients, Reserved: suffixVariable}
	if content.ProviderTemplate != "" {
		v.OfferColumns(content)
	}
	m := mailgungo.NewMessage(sender(content.From), v.Subject(content.Subject), v.Translate(content.Text), addressList(call.Recipients))
	m.SetHTML(v.UntrackedHTML(content, "disable-tracking=true"))
	m.SetTemplate(content.ProviderTemplate)
	m.SetTemplateRenderText(content.ProviderTemplate != "")
	// Mailgun would put its own domain in Sender, which Outlook shows as "on behalf of".
	for _, header := range append([]message.Header{{Name: "Sender", Value: sender(content.From)}, {Name: "Reply-To", Value: content.ReplyTo}}, content.Headers...) {
		if header.Value != "" {
			m.AddHeader(header.Name, protect(v, header.Value))
		}
	}
	m.AddHeader("Message-Id", "<"+p.messageID(call.ID, suffixPlaceholder)+">")
	if content.OneClick {
		// RFC 8058 section 3.1.
		m.AddHeader("List-Unsubscribe", "<"+v.Placeholder(message.OwnLink, message.OwnLink.Value)+">")
		m.AddHeader("List-Unsubscribe-Post", "List-Unsubscribe=One-Click")
	}
	setTracking(m, content)
	return m, v, errors.Join(m.AddTag(p.tags(call)...), m.AddVariable(callMarker, call.ID), m.AddVariable(personMarker, personPlaceholder(v, len(call.Recipients))))
}

func setTracking(m *mailgungo.Message, content *message.Message) {
	if opens := content.Tracking.Opens; opens != nil {
		m.SetTrackingOpens(*opens)
	}
	if clicks := content.Tracking.Clicks; clicks != nil {
		m.SetTrackingClicks(*clicks)
		if *clicks && email.TracksOnlyHTML(content) {
			*m.TrackingClicks() = "htmlonly" // mailgun-go's setter for it would set the other kinds of tracking too
		}
	}
}

// tags puts the run's own first, as its total depends on it.
func (p *Provider) tags(call provider.Call) []string {
	tags := call.Message.Tags
	if p.TagRuns && call.Origin.RunID != 0 {
		tags = append([]string{p.runTag(call.Origin.RunID)}, tags...)
	}
	return tags[:min(len(tags), mailgungo.MaxNumberOfTags)]
}

// addressList is one field for all, as a field for each costs a multipart part. No address holds a comma.
func addressList(recipients []message.Recipient) string {
	addresses := make([]string, len(recipients))
	for i := range recipients {
		addresses[i] = string(recipients[i].Address)
	}
	return strings.Join(addresses, ",")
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
