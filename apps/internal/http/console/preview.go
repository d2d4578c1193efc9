package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/render"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	// The sandbox is in the policy as well as on the frame, for a preview that is opened by itself.
	previewPolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
	// A link then asks for a new window, which the sandbox refuses.
	previewStart = `<!doctype html><meta charset="utf-8"><base target="_blank">`
	textStart    = `<style>:root{color-scheme:light dark}body{margin:16px;font:15px/1.5 system-ui,sans-serif;white-space:pre-wrap;overflow-wrap:anywhere}</style><body dir="auto">`

	// No locale is spelled like this, so it chooses no translation.
	defaultLocale  = "default"
	largestPreview = 4 << 20
	fieldsShown    = 50
	// It travels in the address of the frame, where each byte may take three.
	largestSampleData = 2000
)

var previewRoutes = []route{
	get("preview", access.Browse, onCampaign((*Console).preview)),
	post("test", access.Publish, onCampaign((*Console).test)),
}

// A policy does not restrict <link rel="preconnect">, nor a frame's srcdoc, which may hold one. A mail reader ignores both.
var unsafeTags = lazyregexp.New(`(?i)<(link|iframe)[\s/]`)

// sample is a campaign's message for one user, in one language.
type sample struct {
	// UserID is empty without a user.
	UserID string
	Locale string
	// Own is the locale that the user gets.
	Own     string
	Locales []string
	Fields  [][2]string
	HasHTML bool
	// These are empty for content that has no variants.
	Variant  string
	Variants []string
	// Warnings say why it would not go as it is shown.
	Warnings []string

	message   *message.Message
	recipient message.Recipient
}

// testIn reads whose message a form asks for. A template may also be given the data of a single message.
func (c *Console) testIn(v *visit, d campaign.Definition) (_ operate.Test, err error) {
	test := operate.Test{Locale: v.Get("locale"), AsPreviewed: true}
	if data := v.Get("with"); data != "" && d.IsTemplate {
		var fields map[string]json.RawMessage
		if len(data) > largestSampleData || json.Unmarshal([]byte(data), &fields) != nil {
			return test, fmt.Errorf(`the sample data must be a JSON object of at most %d bytes, such as {"code": "123456"}`, largestSampleData)
		}
		test.Data = message.DataOf(fields)
	}
	test.As, err = c.userAt(v, v.Get("as"), cmp.Or(d.List, d.FirstList) != "")
	return test, err
}

// userAt takes an ID as it is, and finds the first user at an address. Someone on a list may be no user.
func (c *Console) userAt(v *visit, typed string, ofList bool) (string, error) {
	if typed == "" {
		return "", nil
	}
	typed = c.support().Recognise(v.ctx, typed)
	if _, _, notAnAddress := channel.ParseAddress(typed); notAnAddress != nil {
		return typed, nil //nolint:nilerr // it is an ID
	}
	who, err := c.identify(v.ctx, typed)
	if err != nil {
		return "", err
	}
	id := append(who.Recipients(), typed)[0]
	if _, isNoUser := audience.MailboxOfContact(id); isNoUser && !ofList {
		return "", fmt.Errorf("no user has the address %.200q; check its spelling, or give a user's ID", typed)
	}
	return id, nil
}

// variantIn is the one that a form names, or else the first.
func variantIn(v *visit, d campaign.Definition) string {
	if name := v.Get("variant"); d.CheckVariant(name) == nil {
		return name
	}
	return d.VariantNames()[0]
}

func (c *Console) sample(v *visit, d campaign.Definition) (*sample, error) {
	test, err := c.testIn(v, d)
	if err != nil {
		return nil, err
	}
	preview, err := c.Preview(v.ctx, d.WithVariant(variantIn(v, d)), test)
	if err != nil {
		return nil, err
	}
	m, r := preview.Message, preview.Recipient
	s := &sample{
		Locale: cmp.Or(m.Locale, defaultLocale), Own: cmp.Or(preview.OwnLocale, defaultLocale), Locales: []string{defaultLocale},
		HasHTML: len(m.HTML) > 0, message: m, recipient: r, UserID: r.UserID,
	}
	if len(d.Variants) > 0 {
		s.Variant, s.Variants = variantIn(v, d), d.VariantNames()
		s.add("Variant", s.Variant)
	}
	if reason := preview.Skipped; reason != "" {
		s.Warnings = append(s.Warnings, fmt.Sprintf("user %s would not get it: %s", r.UserID, cmp.Or(meanings[reason], reason)))
	}
	if preview.Refused != nil {
		s.Warnings = append(s.Warnings, "it would not be sent: "+preview.Refused.Error())
	}
	for _, translation := range preview.All.Translations {
		s.Locales = append(s.Locales, translation.Locale)
	}
	s.add("From", message.Decoded(m.From))
	s.add("Reply to", message.Decoded(m.ReplyTo))
	s.add("To", string(r.Address))
	s.add(channel.Of(d.Channel).SubjectLabel, m.Subject.Render(r))
	if d.Channel == channel.SMS {
		parts, _ := channel.Segments(m.Text.Render(r))
		s.add("Segments", fmt.Sprint(parts))
	}
	for _, field := range m.Data {
		s.add("Data", field.Name+" = "+field.Value.Render(r))
	}
	return s, nil
}

func (s *sample) add(name, value string) {
	if value != "" && len(s.Fields) < fieldsShown {
		s.Fields = append(s.Fields, [2]string{name, fmt.Sprintf("%.1000s", value)})
	}
}

func (s *sample) body(asText bool) string {
	m, r := s.message, s.recipient
	if s.HasHTML && !asText {
		return unsafeTags.ReplaceAllString(m.HTML.Render(r), "<wbr ")
	}
	text := cmp.Or(m.Text.Render(r), "This message has no body.")
	if m.ProviderTemplate != "" {
		text = fmt.Sprintf("The provider fills in its template %q. To see it, send a test.\n", m.ProviderTemplate)
		for i, column := range m.Columns {
			text += fmt.Sprintf("\n%s = %.200q", column, r.Values[i])
		}
	}
	return textStart + html.EscapeString(text)
}

// preview is what the frame holds: the only response with an author's own markup.
func (c *Console) preview(v *visit, campaign report.Campaign) error {
	s, err := c.sample(v, campaign.Definition)
	if err != nil {
		return c.showNoPreview(v, err)
	}
	body := strings.ToValidUTF8(s.body(v.Get("part") == "text"), "\uFFFD")
	if len(body) > largestPreview {
		body = textStart + "This message is over 4 MiB, which is too large to show here. To see it, send a test."
	}
	render.Bytes(v.w, http.StatusOK, headers(htmlType, previewPolicy), []byte(previewStart+body))
	return nil
}

// showNoPreview says why inside the frame, where a browser would refuse to show one of the console's own pages.
func (c *Console) showNoPreview(v *visit, err error) error {
	why := "It cannot be shown: " + strings.ToValidUTF8(c.reasonOf(v, err), "?")
	render.Bytes(v.w, http.StatusConflict, headers(htmlType, previewPolicy), []byte(previewStart+textStart+html.EscapeString(why)))
	return nil
}
