package mailgun

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

var (
	awkward = []string{
		"%", "%%", "recipient", "recipient.v0%", "%recipient.v0%", "%recipient.v1%", "%recipient.name%", "%recipient%",
		"%recipient_email%", "%RECIPIENT", "%unsubscribe_url%", "%tag_unsubscribe_url%", "%mailing_list_unsubscribe_url%",
		"%unsubscribe_email%", "%tag_unsubscribe_email%", "%recipient.drumbeat_id%",
		"<b>", "&amp;", "&", `"`, "'", `\`, "}}", "=", "?", "=?utf-8?q?", "=?utf-8?q?a=0Ab?=", "x?=", " ", "\t", "서울😀", "\u2028",
	}
	tags = []string{
		"{{ a }}", "{{ b }}", `{{ a | default: "%recipient.v0% <i>" }}`, `{{ b | default: "=" }}`,
		`{{ "{{" }}`, `{{ "{" }}`, `{{ "%" }}`, `{{ "%recip" }}ient.v0%`, `{{ "{{" }}recipient.a}}`,
	}
	lineBreaks = []string{"\n", "\r\nBcc: eve@example.com", "\r", "\r\n--"}
)

func textOf(without string, pieces ...[]string) *rapid.Generator[string] {
	known := rapid.SampledFrom(slices.Concat(pieces...))
	arbitrary := rapid.Map(rapid.StringN(0, 8, -1), func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(without, r) }), "")
	})
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(known, known, arbitrary), 0, 8), func(s []string) string { return strings.Join(s, "") })
}

func TestEveryoneGetsWhatTheTemplateRenders(t *testing.T) {
	t.Parallel()
	subject, body, value := textOf("{\r\n", awkward, tags, tags), textOf("{", awkward, tags, tags, lineBreaks), textOf("", awkward, tags, lineBreaks)
	local := rapid.SampledFrom([]string{"ada", "Pat.O'Hara", "a+b", "!#$%&'*+-/=?^_`{|}~", "%recipient%", "zoë", "홍길동"})
	rapid.Check(t, func(rt *rapid.T) {
		call := newCall(t, message.Content{
			From: "news@example.com", Subject: "S" + subject.Draw(rt, "subject"), Text: "T" + body.Draw(rt, "text"), HTML: body.Draw(rt, "html"),
		}, 3)
		for i, r := range call.Recipients {
			call.Recipients[i].Address = message.Address(fmt.Sprintf("%s%d@Example.com", local.Draw(rt, "address"), i))
			for j := range r.Values {
				r.Values[j] = value.Draw(rt, "value")
			}
		}
		rig := newRig()
		if result := rig.Send(t.Context(), call)[0]; result.Verdict != provider.Accepted {
			rt.Fatal(result.Reason)
		}
		messages, m := rig.box.Messages(), call.Message
		for i, r := range call.Recipients {
			got := append([]string{messages[i].Subject, messages[i].Text, messages[i].HTML, messages[i].Headers["Bcc"]}, messages[i].VisibleTo...)
			if want := []string{m.Subject.Render(r), m.Text.Render(r), m.HTML.Render(r), "", string(r.Address)}; !slices.Equal(got, want) {
				rt.Fatalf("got  %q\nwant %q", got, want)
			}
		}
		// The sandbox leaves braces in a body alone, which Mailgun does not promise.
		if fields := rig.box.Calls()[0].Fields; strings.Contains(fmt.Sprint(fields["subject"], fields["text"], fields["html"]), "{{") {
			rt.Fatalf("Mailgun was given double braces: %q", fields)
		}
	})
}

func TestAPersonsTextIsEscapedOnceAndOnlyInHTML(t *testing.T) {
	t.Parallel()
	r := newRig()
	call := newCall(t, message.Content{From: "news@example.com", Subject: "{{ name }}", Text: "{{ name }}", HTML: "<p>{{ name }}</p>"}, 1)
	call.Recipients[0].Values[0] = "Bo's <Tea>\n& Co"
	send(t, r.Provider, call, provider.Accepted)
	if m := r.box.Messages()[0]; m.Subject != "Bo's <Tea> & Co" || m.Text != "Bo's <Tea>\n& Co" || m.HTML != "<p>Bo&#39;s &lt;Tea&gt;\n&amp; Co</p>" {
		t.Errorf("got %+v", m)
	}
}

func TestAFullCallWithoutVariablesShowsEachOnlyTheirOwnAddress(t *testing.T) {
	t.Parallel()
	r := newRig()
	call := newCall(t, message.Content{From: "news@example.com", Subject: "News", Text: "Hello"}, r.CallLimit())
	send(t, r.Provider, call, provider.Accepted)
	messages := r.box.Messages()
	for i, recipient := range call.Recipients {
		if !slices.Equal(messages[i].VisibleTo, []string{string(recipient.Address)}) {
			t.Fatalf("%s sees %.80q", recipient.Address, fmt.Sprint(messages[i].VisibleTo))
		}
	}
}

func TestSenderArrivesAsTyped(t *testing.T) {
	t.Parallel()
	for typed, name := range map[string]string{
		`"Café Noël, Ltd (서울)"`:              "Café Noël, Ltd (서울)",
		`Lee, Ada`:                           "Lee, Ada",
		`"The \"Best\" Shop"`:                `The "Best" Shop`,
		`100%Recipient care {{ team }}`:      "100%Recipient care {{ team }}",
		strings.Repeat("서울", 20) + "{{ x }}": strings.Repeat("서울", 20) + "{{ x }}",
	} {
		r := newRig()
		content := greeting
		content.From, content.ReplyTo = typed+" <news@example.com>", "%recipient% <help@example.com>"
		send(t, r.Provider, newCall(t, content, 1), provider.Accepted)
		m := r.box.Messages()[0]
		if m.Headers["Sender"] != m.Headers["From"] || m.FromName != name || m.FromAddress != "news@example.com" || m.ReplyTo != `"%recipient%" <help@example.com>` {
			t.Errorf("%s arrived as %q <%s>, with Reply-To %s", typed, m.FromName, m.FromAddress, m.ReplyTo)
		}
	}
}

func TestStoredTemplateGetsItsVariables(t *testing.T) {
	t.Parallel()
	stored := sandbox.Template{
		From: "stored@example.com", Subject: "For %recipient.name%",
		HTML: "{{recipient.name}}|%recipient.name_html%|{{recipient.v6}}|{{recipient.v7}}",
	}
	// Two columns have names like those that the provider makes up.
	content := message.Content{ProviderTemplate: "welcome", ProviderVariables: []string{"name", "v6", "v7"}}
	overriding := content
	overriding.From, overriding.Subject = "news@example.com", `{{ v6 | default: "x" }} {{ "{{" }}`
	for want, content := range map[string]message.Content{"stored@example.com For A&name": content, "news@example.com A&v6 {{": overriding} {
		r := newRig()
		call := newCall(t, content, 1)
		for i, column := range call.Message.Columns {
			call.Recipients[0].Values[i] = "A&" + column
		}
		send(t, r.Provider, call, provider.CampaignFault)
		r.box.AddTemplate("welcome", stored)
		send(t, r.Provider, call, provider.Accepted)
		if m := r.box.Messages()[0]; m.FromAddress+" "+m.Subject != want || m.HTML != "A&amp;name|A&amp;name|A&amp;v6|A&amp;v7" || m.Text != "A&name|A&name|A&v6|A&v7" {
			t.Errorf("got %+v, want %s", m, want)
		}
	}
}

func FuzzVariablesAgainstEncodingJSON(f *testing.F) {
	for _, text := range slices.Concat(awkward, lineBreaks, []string{"", "\x00\x1f\x7f", "\xff", "a\xe2\x82", "\ufffd\""}) {
		f.Add("a"+text, text, text)
	}
	f.Fuzz(func(t *testing.T, address, name, value string) {
		if address == "b" || name == "other" || name == suffixVariable {
			return
		}
		v := &email.Variables{All: []email.Variable{{Name: name, Value: message.Variable{}.Value}, {Name: "other", Value: message.Variable{Index: 1}.Value}}}
		ours := appendVariables(nil, v, []message.Recipient{
			{Address: message.Address(address), Values: []string{value, ""}}, {Address: "b", Values: []string{"", value}},
		})
		theirs, err := json.Marshal(map[string]map[string]string{
			address: {suffixVariable: "", name: value, "other": ""}, "b": {suffixVariable: ".1", name: "", "other": value},
		})
		var got, want any
		if err != nil || json.Unmarshal(ours, &got) != nil || json.Unmarshal(theirs, &want) != nil || !reflect.DeepEqual(got, want) || !utf8.Valid(ours) {
			t.Errorf("wrote %q, where encoding/json writes %q", ours, theirs)
		}
	})
}

func TestAColumnCannotReplaceTheSuffixOfTheMessageID(t *testing.T) {
	t.Parallel()
	r := newRig()
	r.box.AddTemplate("welcome", sandbox.Template{From: "stored@example.com", Subject: "Hello", HTML: "Hello"})
	call := newCall(t, message.Content{ProviderTemplate: "welcome", ProviderVariables: []string{suffixVariable}}, 2)
	for i := range call.Recipients {
		call.Recipients[i].Values[0] = "theirs"
	}

	send(t, r.Provider, call, provider.Accepted)

	for i, suffix := range []string{"", ".1"} {
		if got, want := email.Bare(r.box.Messages()[i].MessageID), r.messageID(call.ID, suffix); got != want {
			t.Errorf("message %d has the ID %s, want %s", i, got, want)
		}
	}
}

func TestASenderThatMailgunWouldGarbleIsRefused(t *testing.T) {
	t.Parallel()
	r, content := newRig(), greeting
	content.From = "소식@example.com"
	if send(t, r.Provider, newCall(t, content, 1), provider.CampaignFault); r.box.Delivered() != 0 {
		t.Errorf("it went as %s", r.box.Messages()[0].FromAddress)
	}
}

func TestTagsHeadersAndThePoolArriveAsTyped(t *testing.T) {
	t.Parallel()
	const value = "100% %recipient.v1% %unsubscribe_email%"
	content := greeting
	content.Tags, content.Headers = []string{"news", "spring 2027", "third"}, map[string]string{"X-Note": value}
	for _, totals := range []bool{false, true} {
		r, call := newRig(func(p *Provider) { p.TagRuns, p.IPPool = totals, sandbox.DefaultIPPool }), newCall(t, content, 2)
		call.Origin.RunID = 7
		send(t, r.Provider, call, provider.Accepted)
		want := content.Tags
		if totals {
			want = []string{r.runTag(7), "news", "spring 2027"}
		}
		fields, headers := r.box.Calls()[0].Fields, r.box.Messages()[1].Headers
		if !slices.Equal(fields["o:tag"], want) || fields.Get("o:sending-ip-pool") != sandbox.DefaultIPPool || headers["X-Note"] != value {
			t.Errorf("got %q and %q", fields, headers)
		}
		r.IPPool = "another"
		send(t, r.Provider, call, provider.AccountFault)
	}
}

func TestOnlyTheUnsubscribeLinkEscapesClickTracking(t *testing.T) {
	t.Parallel()
	const shop = `<a href="https://example.com/shop?for={{ name }}">Shop</a>`
	for _, leave := range []string{
		"", // the footer
		`<A title="a > b" class="{{ name }}"` + "\n" + `href='http://{{ unsubscribe_url }}'>Leave</A>`,
		`{% assign link = unsubscribe_url %}<a href="{{ link }}&amp;a=1">Leave</a>`,
		`{% if name == "User 0" %}<b>Bye</b> <a href="{{ unsubscribe_url }}">Leave</a>{% else %}Stay{% endif %}`,
		`{% if name == "User 0" %}<a class=a {% else %}<a class=b {% endif %}href="{{ unsubscribe_url }}">Leave this list, and hear no more from us</a>`,
	} {
		r := newRig()
		call := newCall(t, message.Content{From: "news@example.com", Subject: "News", HTML: shop + leave, Tracking: message.Tracking{Clicks: new(true)}}, 2)
		call.Message.OfferUnsubscribe()
		renderer := call.Message.NewRenderer(start, func(string) *time.Location { return nil })
		for i := range call.Recipients {
			person := &call.Recipients[i]
			person.UnsubscribeURL, person.Values = fmt.Sprint("https://mail.example.com/u/", i), call.Message.NewValues()
			call.Message.Lay(person.Values, message.DataOf(map[string]json.RawMessage{"name": provider.JSON(fmt.Sprint("User ", i))}))
			if err := renderer.Render(person); err != nil {
				t.Fatal(err)
			}
		}
		call.Message = call.Message.Shared(call.Recipients)
		send(t, r.Provider, call, provider.Accepted)
		for i, m := range r.box.Messages() {
			if link := call.Recipients[i].UnsubscribeURL; !strings.Contains(m.HTML, link) || !strings.Contains(m.Text, link) || strings.Count(m.HTML, sandbox.TrackedLink) != 1 {
				t.Errorf("%s: got %s and %s", leave, m.HTML, m.Text)
			}
		}
	}
}

func TestNoEscapeIsWrittenThatMailgunMayNotDecode(t *testing.T) {
	t.Parallel()
	if got := string(appendString(nil, "<é>\n\u2028\"\xff")); got != `"<é>\n`+"\u2028"+`\"`+"\ufffd"+`"` {
		t.Errorf("got %s", got)
	}
}
