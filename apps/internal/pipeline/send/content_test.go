package send_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

type columns = testsite.Columns

func onlyMessageTo(site *testsite.Site, address string) sandbox.Message {
	site.T.Helper()
	messages := site.Box.MessagesTo(address)
	if len(messages) != 1 {
		site.T.Fatalf("%s got %d messages, want 1", address, len(messages))
	}
	return messages[0]
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func wantOutcomes(site *testsite.Site, campaign string, want map[string]string) {
	site.T.Helper()
	if got := site.Outcomes(campaign); !maps.Equal(got, want) {
		site.T.Errorf("the outcomes are %v, want %v", got, want)
	}
}

func TestEachMessyRowGetsOneMessageOrOneReason(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	want := map[string]string{"99": "skipped no_contact"}
	for i, row := range []struct {
		email   any
		outcome string
	}{
		{"ada@example.com", "sent accepted"},
		{"bo@example.com;", "skipped invalid_address"},
		{"cy@example.com, di@example.com", "skipped invalid_address"},
		{"pat.o'hara@example.com", "sent accepted"},
		{nil, "skipped no_address"},
		{"  ", "skipped no_address"},
		{" padded@example.com ", "sent accepted"},
		{"Eve <eve@example.com>", "skipped invalid_address"},
		{"x@example.com\r\nBcc: y@example.com", "skipped invalid_address"},
		{"ADA@example.com", "skipped duplicate_address"},
		{"bo@example.com;", "skipped invalid_address"},
		{"kim@한국.example", "sent accepted"},
		{"KIM@xn--3e0b707e.example", "skipped duplicate_address"},
		{"Émile@example.com", "sent accepted"},
		{"émile@example.com", "skipped duplicate_address"},
	} {
		site.AddUser(row.email, nil)
		want[fmt.Sprint(i+1)] = row.outcome
	}
	site.AddCampaign("terms", columns{"audience_sql": "SELECT id FROM users UNION ALL VALUES (99), (1), (NULL)"})
	site.Run()

	wantOutcomes(site, "terms", want)
	site.WantOneCopyEach(5)
	wantEqual(t, "Pat's address", onlyMessageTo(site, "pat.o'hara@example.com").To, "pat.o'hara@example.com")
	site.WantSlack(`"terms"`, "Audience: 16", "sent: 5", "skipped: 11", "invalid_address: 5", "duplicate_address: 3", "no_address: 2", "no_contact: 1")
	if log := site.Logged(); strings.Contains(log, "@") {
		t.Errorf("the log has an address:\n%s", log)
	}
}

func TestSharedMailboxGetsTheCopyOfTheUserWhoIsSent(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "BATCH_SIZE=1")
	site.AddUser("Home@Example.com", "Ada")
	site.AddUser("home@example.com", "Bo")
	site.AddCampaign("terms")
	site.Run()

	wantOutcomes(site, "terms", map[string]string{"1": "sent accepted", "2": "skipped duplicate_address"})
	wantEqual(t, "the text", onlyMessageTo(site, "home@example.com").Text, "Hi Ada")
}

func TestContactsAreReadAtSendTime(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(4)
	site.AddCampaign("terms")
	site.Tick()
	site.Exec(`DELETE FROM users WHERE id = 1;
		UPDATE users SET email = 'moved@example.com', name = 'Moved' WHERE id = 2;
		UPDATE users SET email = 'USER3@example.com' WHERE id = 4`)
	site.AddUsers(1)
	site.Run()

	wantOutcomes(site, "terms", map[string]string{"1": "skipped no_contact", "2": "sent accepted", "3": "sent accepted", "4": "skipped duplicate_address"})
	wantEqual(t, "the text", onlyMessageTo(site, "moved@example.com").Text, "Hi Moved")
	site.WantOneCopyEach(2)
}

func TestPeoplesTextStaysTextAndTheAuthorsArrivesAsTyped(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUser("bo@example.com", "Bo's <Tea> & Co")
	site.AddUser("null@example.com", nil)
	site.AddUser("empty@example.com", "")
	site.AddUser("sly@example.com", "%recipient_email%\r\nBcc: {{ email }}")
	const body = `Hi {{ name | default: "there" }}, [{{ name }}] 50%recipient.x% {{ "{{" }}`
	site.AddCampaign("terms", columns{
		"subject": "For {{ name }}", "text_body": body, "html_body": "<p>{{ name }} &amp; you</p>",
		"from_address": `"Café Noël, Ltd (서울)" <news@example.com>`, "reply_to": "help@example.com",
	})
	site.Run()

	bo := onlyMessageTo(site, "bo@example.com")
	wantEqual(t, "the subject", bo.Subject, "For Bo's <Tea> & Co")
	wantEqual(t, "the text", bo.Text, "Hi Bo's <Tea> & Co, [Bo's <Tea> & Co] 50%recipient.x% {{")
	wantEqual(t, "the HTML", bo.HTML, "<p>Bo&#39;s &lt;Tea&gt; &amp; Co &amp; you</p>")
	wantEqual(t, "the sender", bo.FromName+"|"+bo.FromAddress+"|"+bo.ReplyTo, "Café Noël, Ltd (서울)|news@example.com|help@example.com")
	for _, address := range []string{"null@example.com", "empty@example.com"} {
		wantEqual(t, "the text", onlyMessageTo(site, address).Text, "Hi there, [] 50%recipient.x% {{")
	}
	sly := onlyMessageTo(site, "sly@example.com")
	wantEqual(t, "the subject", sly.Subject, "For %recipient_email%  Bcc: {{ email }}")
	wantEqual(t, "the Bcc header", sly.Headers["Bcc"], "")
}

func TestEachSeesOnlyTheirOwnAddressAndOnlyUsedColumnsLeave(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(3)
	site.AddCampaign("terms", columns{"text_body": "No variables."})
	site.Run()

	site.WantOneCopyEach(3)
	for _, m := range site.Box.Messages() {
		if !slices.Equal(m.VisibleTo, []string{m.To}) {
			t.Errorf("%s sees %v", m.To, m.VisibleTo)
		}
	}
	if form := fmt.Sprint(site.Box.Calls()[0].Fields); strings.Contains(form, "User 1") {
		t.Errorf("a name reached the provider: %s", form)
	}
}

func TestTranslationsFollowTheContactsLocale(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	want := map[string]string{}
	for i, c := range []struct {
		locale any
		gets   string
	}{
		{"ko_KR", "약관|안녕, A"}, {"en", "Terms|Hello, A"}, {"ko-kr", "약관|안녕, A"}, {nil, "Terms|Hello, A"}, {"KO", "약관|안녕, A"},
		{"pt-BR", "Termos BR|Olá, A"}, {"pt_PT", "Termos|Olá, A"}, {"de", "Terms|Hello, A"},
	} {
		address := fmt.Sprintf("u%d@example.com", i)
		site.Exec(`INSERT INTO users (email, name, locale) VALUES ($1, 'A', $2)`, address, c.locale)
		want[address] = c.gets
	}
	site.Exec(`INSERT INTO drumbeat.templates (name, from_address, subject, text_body, translations)
		VALUES ('terms', 'legal@example.com', 'Terms', 'Hello, {{ name }}', $1)`, `{
		"ko": {"subject": "약관", "html_body": "<p>안녕, <b>{{ name }}</b></p>"},
		"pt": {"subject": "Termos", "text_body": "Olá, {{ name }}"}, "pt-BR": {"subject": "Termos BR"}}`)
	site.AddCampaign("terms", columns{"template": "terms", "subject": nil, "text_body": nil, "from_address": nil})
	site.Run()

	site.WantCounts("terms", "done sent=8")
	for address, gets := range want {
		m := onlyMessageTo(site, address)
		wantEqual(t, address+"'s message", m.FromAddress+"|"+m.Subject+"|"+m.Text, "legal@example.com|"+gets)
	}
	wantEqual(t, "the number of calls", len(site.Box.Calls()), 4)
}

func TestStagingReachesOnlyAllowedRecipients(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "ALLOW_RECIPIENTS=@Example.com, qa@example.org")
	for _, address := range []string{"a@example.COM", "QA@example.org", "b@example.org", "a@mail.example.com", "a@notexample.com"} {
		site.AddUser(address, nil)
	}
	site.AddCampaign("terms")
	site.Run()

	no := "skipped not_allowed"
	wantOutcomes(site, "terms", map[string]string{"1": "sent accepted", "2": "sent accepted", "3": no, "4": no, "5": no})
	site.WantOneCopyEach(2)
}
