package twilio

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

const (
	authToken = "sandbox-auth-token"
	gateway   = "https://gateway.example.com/mail"
	ada       = "+821012345678"
)

func newProvider(box *sandbox.Server) Provider {
	return Provider{
		URL: "http://127.0.0.1:0", AccountSID: "AC" + strings.Repeat("0", 32), AuthToken: authToken, From: "+1 (500) 555-0006",
		Host: provider.Host{PublicURL: gateway, Transport: box.Client().Transport, Now: time.Now},
	}
}

func sendOne(t *testing.T, p Provider, from, text, to, name string) provider.Result {
	m, err := message.Compile(message.Content{Channel: channel.SMS, From: from, Text: text})
	if err != nil {
		t.Fatal(err)
	}
	r := message.Recipient{Address: message.Address(to), Values: []string{name}, Person: message.Pseudonym{7}}
	return p.Send(t.Context(), provider.Call{ID: "c1", Message: m, Recipients: []message.Recipient{r}})[0]
}

func TestWhatEachRefusalLeadsTo(t *testing.T) {
	t.Parallel()
	box := sandbox.New(sandbox.Options{})
	box.OnNote(func(n sandbox.Note) (answer sandbox.Answer) {
		if strings.HasPrefix(n.Body, "2") {
			answer.Status, answer.Body = 400, `{"code":`+n.Body+`}`
		}
		return answer
	})
	full, service := strings.Repeat("한", longestBody), "MG"+strings.Repeat("a", 32)
	for i, c := range []struct {
		from, text, to, name string
		verdict              provider.Verdict
		suppress             message.Suppression
	}{
		{"", full + "{{ name }}", ada, "", provider.Accepted, ""},
		{"Drumbeat", "Hi", ada, "", provider.Accepted, ""},
		{service, "Hi", ada, "", provider.Accepted, ""},
		{"", full + "{{ name }}", ada, "A", provider.Refused, ""},
		{"", "{{ name }}", ada, "", provider.Refused, ""},
		{"", full + "!", ada, "", provider.CampaignFault, ""},
		{"news@example.com", "Hi", ada, "", provider.CampaignFault, ""},
		{"", "Hi", "+14155550610", "", provider.Refused, message.ForUnsubscribe},
		{"", "21614", ada, "", provider.Refused, message.ForBounce},
		{"", "21211", ada, "", provider.Refused, message.ForBounce},
		{ada, "21211", ada, "", provider.Refused, ""},
		{"", "21408", ada, "", provider.Refused, ""},
		{"", "29999", ada, "", provider.CampaignFault, ""},
	} {
		if got := sendOne(t, newProvider(box), c.from, c.text, c.to, c.name); got.Verdict != c.verdict || got.Suppress != c.suppress {
			t.Errorf("case %d: got %+v, want %d and %q", i, got, c.verdict, c.suppress)
		}
	}
	var senders []string
	for _, n := range box.Notes() {
		senders = append(senders, n.From)
	}
	if want := []string{"+15005550006", "Drumbeat", service}; !slices.Equal(senders, want) {
		t.Errorf("the senders were %q, want %q", senders, want)
	}
	p := newProvider(box)
	p.AuthToken = "wrong"
	if err := p.CheckSending(t.Context()); err == nil || !strings.Contains(err.Error(), "DRUMBEAT_TWILIO_AUTH_TOKEN") {
		t.Errorf("with a wrong token, the check gives %v", err)
	}
}

func signedPost(t testing.TB, target string, form url.Values) (*http.Request, []byte) {
	request, err := new(sandbox.Server).TwilioPost(t.Context(), target, form)
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(request.Body)
	return request, body
}

func TestStatusesAndRepliesBecomeFeedback(t *testing.T) {
	t.Parallel()
	box := sandbox.New(sandbox.Options{})
	sendOne(t, newProvider(box), "", "Hi", ada, "")
	const to, from = "From=%2B15005550006&To=%2B821012345678&", "To=%2B15005550006&From=%2B821012345678&"
	for fields, want := range map[string]provider.Feedback{
		to + "MessageStatus=sent":                        {},
		to + "MessageStatus=delivered":                   {Kind: message.Delivered},
		to + "MessageStatus=undelivered&ErrorCode=30005": {Kind: message.Undelivered},
		to + "MessageStatus=failed&ErrorCode=21610":      {Kind: message.Undelivered, Suppress: message.ForUnsubscribe},
		to + "MessageStatus=failed&ErrorCode=21614":      {Kind: message.Bounced, Suppress: message.ForBounce},
		from + "SmsStatus=received&Body=+Stop.%0A":       {Suppress: message.ForUnsubscribe},
		from + "Body=그만&OptOutType=STOP":                 {Suppress: message.ForUnsubscribe},
		from + "Body=start":                              {OptIn: true},
		from + "Body=don't+stop":                         {},
		from + "Body=yes":                                {},
		"From=whatsapp:%2B821012345678&Body=STOP":        {},
	} {
		form, _ := url.ParseQuery(fields)
		target := gateway + WebhookPath
		if form.Has("MessageStatus") {
			target, want.CallID, want.Person = box.Notes()[0].Callback, "c1", message.Pseudonym{7}
		}
		got, err := WebhookReader(authToken, gateway)(signedPost(t, target, form))
		if acts := want.Kind != 0 || want.Suppress != "" || want.OptIn; err != nil || acts != (len(got) == 1) {
			t.Errorf("%s: got %+v, %v", fields, got, err)
		}
		for _, f := range got {
			if f.Address != ada || f.Channel != channel.SMS || f.CallID != want.CallID || f.Person != want.Person ||
				f.Kind != want.Kind || f.Suppress != want.Suppress || f.OptIn != want.OptIn {
				t.Errorf("%s: got %+v, want %+v", fields, f, want)
			}
		}
	}
}

func TestTheSignatureCoversTheURL(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		signedFor, publicURL, token, query string
		believed                           bool
	}{
		{"https://a.example.com", "", authToken, "", true},
		{"https://a.example.com:443", "https://a.example.com", authToken, "", true},
		{"https://a.example.com", "https://a.example.com:8443", authToken, "", true},
		{"https://b.example.com", "https://a.example.com", authToken, "", false},
		{"https://a.example.com", "", authToken, "call=other", false},
		{"https://a.example.com", "", "other", "", false},
		{"https://a.example.com", "", "", "", false},
	} {
		request, body := signedPost(t, c.signedFor+WebhookPath, url.Values{"From": {ada}, "Body": {"STOP"}})
		request.URL.RawQuery = c.query
		got, err := WebhookReader(c.token, c.publicURL)(request, body)
		if c.believed != (len(got) == 1) || c.believed == errors.Is(err, provider.ErrUnsigned) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func FuzzWebhookReader(f *testing.F) {
	f.Add("call=c1&person="+strings.Repeat("07", 16), "MessageStatus=failed&ErrorCode=21614&To=%2B821012345678", "a.example.com", "")
	f.Add("person=07", "From=%2B821012345678&Body=STOP", "[::1]:", "AAAA")
	f.Fuzz(func(t *testing.T, query, body, host, signature string) {
		forged := httptest.NewRequestWithContext(t.Context(), http.MethodPost, WebhookPath, nil)
		forged.Host, forged.URL.RawQuery, forged.Header["X-Twilio-Signature"] = host, query, []string{signature}
		if got, err := WebhookReader(authToken, "")(forged, []byte(body)); got != nil || !errors.Is(err, provider.ErrUnsigned) {
			t.Fatalf("a forgery gives %+v, %v", got, err)
		}
		form, _ := url.ParseQuery(body)
		for name := range form {
			form[name] = form[name][:1]
		}
		parameters, _ := url.ParseQuery(query)
		parameters.Set("any", "")
		got, err := WebhookReader(authToken, gateway)(signedPost(t, gateway+WebhookPath+"?"+parameters.Encode(), form))
		if err != nil || slices.ContainsFunc(got, func(f provider.Feedback) bool {
			return f.OptIn && f.Suppress != "" || strings.Trim(string(f.Address), "0123456789") != "+" || strings.ContainsRune(f.CallID+f.Detail, 0)
		}) {
			t.Fatalf("a signed post gives %+v, %v", got, err)
		}
	})
}
