package twilio

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

const (
	authToken = "sandbox-auth-token"
	gateway   = "https://gateway.example.com/mail"
	ada       = "+821012345678"
)

func newProvider(box *sandbox.Server) *Provider {
	return &Provider{
		URL: "http://127.0.0.1:0", AccountSID: "AC" + strings.Repeat("0", 32), AuthToken: authToken, From: "+1 (500) 555-0006",
		Host: provider.Host{PublicURL: gateway, Transport: box.Client().Transport, Now: time.Now},
	}
}

func sendOne(t *testing.T, p *Provider, from, text, to, name string) provider.Result {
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
		if _, err := strconv.Atoi(n.Body); err == nil {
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
		{"", "21606", ada, "", provider.Refused, ""},
		{"55555", "Hi", ada, "", provider.Refused, ""},
		{"", "30034", ada, "", provider.AccountFault, ""},
		{"", "30032", ada, "", provider.AccountFault, ""},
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

func callTo(t *testing.T, numbers ...string) provider.Call {
	m, err := message.Compile(message.Content{Channel: channel.SMS, Text: "Hi"})
	if err != nil {
		t.Fatal(err)
	}
	call := provider.Call{ID: "c1", Message: m}
	for _, number := range numbers {
		call.Recipients = append(call.Recipients, message.Recipient{Address: message.Address(number)})
	}
	return call
}

func TestMissingPermissionsHoldTheAccountOnlyIfTheyConcernEveryone(t *testing.T) {
	t.Parallel()
	const zoe = "+33612345678"
	box := sandbox.New(sandbox.Options{})
	p, korea, france := newProvider(box), slices.Repeat([]string{ada}, manyBarred), slices.Repeat([]string{zoe}, manyBarred)
	for _, step := range []struct {
		name, enabled string
		to            []string
		first         provider.Verdict
	}{
		{"a few", "none", korea[1:], provider.Refused},
		{"a whole call", "none", korea, provider.AccountFault},
		{"the probe", "none", korea[:1], provider.AccountFault},
		{"some of a call", "+82", append(france, ada), provider.Refused},
		{"a call to another country", "+82", france, provider.Refused},
		{"the country that worked", "none", korea, provider.AccountFault},
	} {
		box.OnNote(func(n sandbox.Note) (answer sandbox.Answer) {
			if !strings.HasPrefix(n.To, step.enabled) {
				answer.Status, answer.Body = 400, `{"code":21408}`
			}
			return answer
		})
		if got := p.Send(t.Context(), callTo(t, step.to...))[0]; got.Verdict != step.first || !strings.Contains(got.Reason+got.Advice, "that the country is enabled") {
			t.Errorf("%s: got %+v, want the verdict %d", step.name, got, step.first)
		}
	}
}

func TestAnSMSWaitsInTwiliosQueueNoLongerThanItIsWorthSending(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC)
	for expires, want := range map[time.Time]time.Time{
		{}: {}, now.Add(11 * time.Hour): {}, now.Add(10 * time.Hour): now.Add(10 * time.Hour),
		now.Add(90500 * time.Millisecond): now.Add(90 * time.Second), now.Add(-time.Hour): now.Add(time.Second),
	} {
		box := sandbox.New(sandbox.Options{Now: func() time.Time { return now }})
		p, call := newProvider(box), callTo(t, ada)
		p.Now, call.ExpiresAt = func() time.Time { return now }, expires
		if got := p.Send(t.Context(), call)[0]; got.Verdict != provider.Accepted || !box.Notes()[0].KeptUntil["sms"].Equal(want) {
			t.Errorf("expiring at %s gives %+v and %+v", expires, got, box.Notes())
		}
	}
}

func TestAPaceAboveTheSendersIsWarnedOf(t *testing.T) {
	t.Parallel()
	p := newProvider(sandbox.New(sandbox.Options{}))
	for _, c := range []struct {
		from, pace string
		segments   float64
		advice     string
	}{
		{"", "1000/5s", 1, "1/1s"}, {"", "off", 1, "1/1s"}, {"", "60/1m", 1, ""}, {"", "1/s", 1.5, "1/2s"}, {"", "1/2s", 2, ""},
		{"+1 (888) 555-0100", "3/s", 1, ""}, {"+18885550100", "4/s", 1, "3/1s"}, {"Drumbeat", "11/s", 1, "10/1s"},
		{"55555", "100/s", 1, ""}, {"MG" + strings.Repeat("a", 32), "1000/5s", 1, "1/1s"},
	} {
		at, _ := pace.Parse(c.pace)
		if _, got, _ := strings.Cut(provider.PaceWarning(t.Context(), p, c.from, at, c.segments), "DRUMBEAT_SMS_PACE="); got != c.advice {
			t.Errorf("%+v: the advice is %q", c, got)
		}
	}
}

func signedPost(t testing.TB, target string, form url.Values) (*http.Request, []byte) {
	request, err := sandbox.TwilioPost(t.Context(), target, form)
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
	if callback := box.Notes()[0].Callback; !strings.HasSuffix(callback, "#rc=3&rp=ct,rt,5xx") {
		t.Errorf("Twilio would not retry %s", callback)
	}
	const to, from = "From=%2B15005550006&To=%2B821012345678&", "To=%2B15005550006&From=%2B821012345678&"
	for fields, want := range map[string]provider.Feedback{
		to + "MessageStatus=sent":                        {},
		to + "MessageStatus=delivered":                   {Kind: message.Delivered},
		to + "MessageStatus=undelivered&ErrorCode=30005": {Kind: message.Undelivered, Code: "30005"},
		to + "MessageStatus=failed&ErrorCode=21610":      {Kind: message.Undelivered, Code: "21610", Suppress: message.ForUnsubscribe},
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
		if acts := want.CallID != "" || want.Suppress != "" || want.OptIn; err != nil || acts != (len(got) == 1) {
			t.Errorf("%s: got %+v, %v", fields, got, err)
		}
		for _, f := range got {
			if f.Address != ada || f.Channel != channel.SMS || f.CallID != want.CallID || f.Person != want.Person ||
				f.Kind != want.Kind || f.Code != want.Code || f.Suppress != want.Suppress || f.OptIn != want.OptIn {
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
