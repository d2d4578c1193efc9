package console_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// desk is a site with five users, a segment of the first three, an author and an operator.
type desk struct {
	*testsite.Site
	author, operator *member
}

func newDesk(t *testing.T, settings ...string) desk {
	s := testsite.New(t, testsite.WithGateway(settings...)...)
	s.AddUsers(5)
	s.Exec(`INSERT INTO drumbeat.segments VALUES ('early', 'The first three', 'SELECT id, id * 10 AS points FROM users WHERE id <= 3')`)
	return desk{s, signIn(s, "abe", access.Author), signIn(s, "olga", access.Operator)}
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)">`)

// openPage is a page's hidden fields, with which a test sends it back as a browser would.
type openPage struct {
	*member
	page   string
	hidden url.Values
}

func (m *member) open(page string) openPage {
	m.T.Helper()
	f := openPage{member: m, hidden: url.Values{}}
	f.page, _, _ = strings.Cut(page, "?")
	for _, found := range hiddenField.FindAllStringSubmatch(m.get(http.StatusOK, page), -1) {
		f.hidden.Set(found[1], html.UnescapeString(found[2]))
	}
	return f
}

// send takes names and values in turn, and returns the answer's body.
func (f openPage) send(status int, fields ...string) string {
	f.T.Helper()
	typed := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		typed.Set(fields[i], fields[i+1])
	}
	return f.post(status, f.page, typed.Encode()+"&"+f.hidden.Encode()).Body.String()
}

// write saves columns and their texts in the editor that a query names.
func (m *member) write(query string, fields ...string) {
	m.T.Helper()
	for i := 0; i < len(fields); i += 2 {
		fields[i] = "text." + fields[i]
	}
	m.open("edit?"+query).send(http.StatusSeeOther, fields...)
}

// begin leaves a draft that has no fault.
func (d desk) begin(name string) {
	d.T.Helper()
	d.author.post(http.StatusSeeOther, "create", "channel=email&called="+url.QueryEscape(name))
	d.author.write("name="+url.QueryEscape(name), "topic", "news", "audience", "segment:early", "from_address", "a@example.com", "subject", "Sale", "text_body", "Hi {{ name }}")
}

func (d desk) want(sql, want string) {
	d.T.Helper()
	if got := d.Text(sql); got != want {
		d.T.Errorf("%s\ngives %q, want %q", sql, got, want)
	}
}

func TestFaultsShowAtTheirFieldAndLine(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.author.post(http.StatusSeeOther, "create", "channel=email&called=sale")
	d.author.sees("edit?name=sale", "Topic is empty", "Segment or list is missing", "From is empty", "Subject is empty", "HTML is empty", "early · The first three")
	d.author.wantIn(d.author.post(http.StatusConflict, "plan", "name=sale").Body.String(), "fault to mend first")

	d.begin("news")
	d.Exec(`INSERT INTO drumbeat.partials (name, body) VALUES ('frame', '<div>{{ content }}</div>')`)
	d.author.sees("edit?name=news&as=2", "{{ name }}", "{{ audience.points }}", "{{ unsubscribe_url }}", "To user2@example.com")
	for _, c := range []struct{ part, column, text, want string }{
		{"", "html_body", "<p>\r\n\r\n{% if name %}", "Line 3 :"},
		{"", "text_body", "Hi\n{{ surname }}", "Line 2 : It uses {{ surname }}"},
		{"", "text_body", "Hi\n*|FNAME|*", "Line 2 : *|FNAME|* is another tool's tag"},
		{"", "text_body", "Hi [[NAME]]", "Line 1 : [[NAME]] goes out as it is"},
		{"", "subject", strings.Repeat("x", 999), "Subject must be one line of at most 998"},
		{"", "from_address", "nobody", "From "},
		{"", "audience", "segment:gone", `Segment "gone" does not exist`},
		{"", "audience", "list:gone", `no list named "gone"`},
		{"", "layout", "frame", "Layout wraps html_body"},
		{"", "test_percent", "many", "Test share must be a percentage"},
		{"", "test_wait", "a while", "Wait for the winner must be an interval"},
		{"", "winner_by", "goal", "Winner by must be clicked"},
		{"&locale=ko", "text_body", "\n{{ 이름 }}", "Plain text in ko, line 2 : It uses {{ 이름 }}"},
		{"&variant=b&locale=ko", "subject", "{{ name | nope }}", "Subject in ko of variant b, line 1 :"},
	} {
		d.author.write("name=news"+c.part, c.column, c.text)
		d.author.sees("edit?name=news", c.want)
		d.Exec(`DELETE FROM drumbeat.drafts`)
		d.begin("news")
	}
	d.want(`SELECT count(*) FROM drumbeat.campaigns`, "0")
}

func TestAnAuthorReachesNoSQLAndNoLiveRow(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddCodeTemplates()
	d.AddCampaign("weekly", testsite.Columns{"send_at": nil, "cron": "0 8 * * 1", "only_if": "user_id > 1", "goal_sql": "SELECT 1, now()"})
	const live = `SELECT md5(c::text || (SELECT string_agg(t::text, '' ORDER BY name) FROM drumbeat.templates t)) FROM drumbeat.campaigns c`
	before := d.Text(live)
	for _, column := range []string{"audience_sql", "only_if", "goal_sql", "audience", "send_at", "accounts", "name", "provider_template", "variants", "subject/ko/"} {
		body := d.author.open("edit?name=weekly").send(http.StatusConflict, "text."+column, "SELECT 1", "over."+column, draft.Mark(""))
		d.author.wantIn(body, "is not a field that can be edited")
	}
	d.want(`SELECT count(*) FROM drumbeat.drafts`, "0")

	d.author.write("name=weekly", "subject", "Mine")
	d.author.write("template=email", "text_body", "Not your code")
	d.author.post(http.StatusForbidden, "publish", "template=email")
	d.want(live, before)
	d.Notify("login", 1, "email")
	d.Run()
	if text := d.LastTo("user1@example.com").Text; !strings.Contains(text, "012345") {
		t.Errorf("the code's mail says %q", text)
	}

	d.author.open("copy?name=weekly").send(http.StatusSeeOther, "called", "daily")
	d.author.sees("edit?name=daily", "Segment or list is missing", "An engineer has set only_if , goal_sql")
	d.author.write("name=daily", "audience", "segment:early")
	d.publish("daily")
	d.want(`SELECT subject, segment, audience_sql, cron, only_if, goal_sql FROM drumbeat.campaigns WHERE name = 'daily'`, "Mine early <nil> <nil> user_id > 1 SELECT 1, now()")
}

func TestWhatAnAuthorTypesIsInertAndBounded(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	const evil = `</textarea></script>"'><evil onclick=x>`
	query := "name=" + url.QueryEscape(evil)
	d.begin(evil)
	d.author.write(query, "topic", evil, "subject", evil, "html_body", "\n"+evil+`<a href="javascript:evil()">x</a>`+"\x00\xff", "text_body", evil)
	d.author.post(http.StatusSeeOther, "plan", query)
	d.Run()
	for _, page := range []string{"edit", "review", "publish", "copy", "discard", "drafts", ""} {
		d.operator.sees(page+"?"+query, evil)
	}
	if policy := d.author.ask(http.StatusOK, http.MethodGet, "proof?"+query, "").Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "sandbox; default-src 'none'") {
		t.Errorf("the preview's policy is %q", policy)
	}

	// Megabytes of a comment are quick to check, even under the race detector.
	const opening, closing = "Hi{% comment %}", "{% endcomment %}"
	long := opening + strings.Repeat("x", draft.LongestBody-len(opening+closing)) + closing
	refused := d.author.open("edit?"+query).send(http.StatusConflict, "text.subject", "Kept on the page", "text.text_body", long+"y")
	if d.author.wantIn(refused, "text_body is over the limit of 512 KiB"); !strings.Contains(refused, long+"y") || !strings.Contains(refused, "Kept on the page") {
		t.Error("the refused form lacks what was typed")
	}
	for _, locale := range []string{"de", "es", "fr"} {
		d.author.write(query+"&locale="+locale, "text_body", long, "html_body", long)
	}
	d.author.wantIn(d.author.open("edit?locale=it&"+query).send(http.StatusConflict, "text.text_body", long, "text.html_body", long), "4 MiB in all")
	d.author.get(http.StatusBadRequest, "edit?locale=<evil>&"+query)
	for called, want := range map[string]string{"": "1 to 200", strings.Repeat("n", 201): "1 to 200", evil: "already"} {
		d.author.wantIn(d.author.post(http.StatusUnprocessableEntity, "create", "channel=email&called="+url.QueryEscape(called)).Body.String(), want)
	}
	d.Exec(`INSERT INTO drumbeat.drafts SELECT 'template', i, true, '{"channel": "sms"}', '{}', '', now() FROM generate_series(1, 999) i`)
	d.author.wantIn(d.author.post(http.StatusUnprocessableEntity, "create", "channel=email&called=more").Body.String(), "already 1000 drafts", "and there are more")
}

func TestASecondEditorLosesNobodysWork(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.begin("sale")
	first, second, discarding := d.author.open("edit?name=sale"), d.operator.open("edit?name=sale"), d.operator.open("discard?name=sale")
	first.send(http.StatusSeeOther, "text.subject", "Abe's", "text.text_body", "Hi {{ name }}")
	// The second form still has the old subject.
	second.send(http.StatusSeeOther, "text.subject", "Sale", "text.text_body", "Olga's body")
	const stored = `SELECT edits ->> 'subject//', edits ->> 'text_body//' FROM drumbeat.drafts`
	d.want(stored, "Abe's Olga's body")

	clash := second.send(http.StatusConflict, "text.subject", "Olga's", "do", "review")
	if d.operator.wantIn(clash, "Someone else changed this", "Theirs is: Abe's"); !strings.Contains(clash, `value="Olga&#39;s"`) {
		t.Errorf("the page lacks her text: %s", clash)
	}
	second.send(http.StatusSeeOther, "text.subject", "Olga's", "do", "theirs:subject")
	d.want(stored, "Abe's Olga's body")
	second.send(http.StatusSeeOther, "text.subject", "Olga's", "do", "mine:subject:"+draft.Mark("Abe's"))
	d.want(stored, "Olga's Olga's body")

	d.operator.wantIn(discarding.send(http.StatusConflict), "changed since you saw it")
	d.operator.open("discard?name=sale").send(http.StatusSeeOther)
	d.author.get(http.StatusNotFound, "edit?name=sale")
}

func TestEachLanguageAndVariantIsEditedPreviewedAndTested(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.begin("sale")
	d.author.open("edit?name=sale").send(http.StatusSeeOther, "do", "add-variant")
	d.author.write("name=sale&variant=b", "subject", "B")
	d.author.write("name=sale&locale=ko", "text_body", "안녕 {{ name }}")
	d.author.write("name=sale&variant=b&locale=ko", "subject", "비")
	d.author.write("name=sale&variant=b&locale=ja", "subject", "ビー")
	d.author.open("edit?name=sale&variant=b&locale=ja").send(http.StatusSeeOther, "do", "fill")
	d.want(`SELECT edits ->> 'text_body/ja/b' FROM drumbeat.drafts`, "Hi {{ name }}")
	d.author.open("edit?name=sale&locale=ja").send(http.StatusSeeOther, "do", "remove-language")
	d.author.sees("edit?name=sale&variant=a", "Subject Sale")
	d.author.sees("proof?name=sale&variant=b&locale=ko&as=2", "안녕 User 2")

	editor := d.author.open("edit?name=sale&variant=b&locale=ko")
	test := func(status int) string { return editor.send(status, "do", "test", "as", "2", "to", "qa@example.com") }
	d.author.wantIn(test(http.StatusUnprocessableEntity), "only to a tester whom an operator has listed")
	d.operator.wantIn(d.operator.post(http.StatusUnprocessableEntity, "testers", "channel=email&to=qa").Body.String(), "not one well-formed address")
	d.operator.post(http.StatusSeeOther, "testers", "channel=email&to=qa@example.com")
	test(http.StatusSeeOther)
	if m := d.LastTo("qa@example.com"); m.Subject != "비" || !strings.HasPrefix(m.Text, "안녕 User 2") {
		t.Errorf("the test says %q, %q", m.Subject, m.Text)
	}
	d.Exec(`UPDATE drumbeat.buckets SET full_at = $1::timestamptz + '1 hour' WHERE name LIKE 'tests:%'`, d.Clock.Now())
	d.author.wantIn(test(http.StatusUnprocessableEntity), "too many tests")
	d.operator.post(http.StatusSeeOther, "testers", "channel=email&to=qa@example.com&do=remove")
	d.author.wantIn(test(http.StatusUnprocessableEntity), "only to a tester")
	if sent := len(d.Box.Messages()); sent != 1 {
		t.Errorf("%d messages were sent", sent)
	}

	d.publish("sale")
	d.want(`SELECT variants::text, translations::text FROM drumbeat.campaigns`,
		`{"a": {}, "b": {"subject": "B", "translations": {"ko": {"subject": "비"}}}} {"ko": {"text_body": "안녕 {{ name }}"}}`)
	d.author.sees("campaign?name=sale&variant=b&locale=ko", "Subject 비", "Segment early")
	for _, variant := range []string{"a", "b"} {
		d.author.open("edit?name=sale&variant="+variant).send(http.StatusSeeOther, "do", "remove-variant")
	}
	d.publish("sale")
	d.want(`SELECT variants FROM drumbeat.campaigns`, "<nil>")
}

func TestAPushsDataAndATemplatesSampleData(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testsite.WithChannels()...)
	d.AddPhonesAndDevices()
	d.author.post(http.StatusSeeOther, "create", "kind=template&channel=push&called=shipped")
	d.author.write("template=shipped", "text_body", "Order {{ order.id }} is on its way", "data", "screen: orders\r\nlink")
	d.author.sees("edit?template=shipped", "Line 2 : Give each name once")
	d.author.write("template=shipped", "data", "screen: orders\r\nlink: https://example.com/{{ order.id }}")
	with := url.QueryEscape(`{"order": {"id": 7}}`)
	d.author.sees("edit?template=shipped&with="+with, "link = https://example.com/7")
	d.author.sees("edit?template=shipped&with=7", "must be a JSON object")
	d.operator.post(http.StatusSeeOther, "testers", "channel=push&to=001")
	d.author.open("edit?template=shipped").send(http.StatusSeeOther, "do", "test", "to", "1", "with", `{"order": {"id": 7}}`)
	if notes := d.Box.Notes(); len(notes) != 1 || notes[0].Body != "Order 7 is on its way" {
		t.Errorf("the test is %v", notes)
	}
	d.operator.open("publish?template=shipped").send(http.StatusSeeOther)
	d.want(`SELECT channel, data ->> 'screen' FROM drumbeat.templates`, "push orders")
}

func TestAVariantIsPublishedIfAndOnlyIfTheEditorShowsIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddCampaign("sale", unscheduled, testsite.Columns{"variants": `{"a": {}, "b": {}, "c": {"subject": "C"}}`})
	second := d.operator.open("edit?name=sale&variant=b")
	d.author.open("edit?name=sale&variant=b").send(http.StatusSeeOther, "do", "remove-variant")
	second.send(http.StatusSeeOther, "text.subject", "Olga's")
	d.author.write("name=sale&variant=c", "subject", "")
	d.Exec(`UPDATE drumbeat.campaigns SET variants = variants - 'c'`)
	d.publish("sale")
	d.want(`SELECT variants::text FROM drumbeat.campaigns`, `{"a": {}, "b": {"subject": "Olga's"}}`)
}

func TestADraftHasNoMoreVariantsThanACampaignMay(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.begin("sale")
	editor := d.author.open("edit?name=sale")
	for range campaign.MostVariants - 1 { // the first press makes two
		editor.send(http.StatusSeeOther, "do", "add-variant")
	}
	d.author.wantIn(editor.send(http.StatusUnprocessableEntity, "do", "add-variant"), "may have 10 variants")
	d.author.wantIn(d.author.open("edit?name=sale&variant=z").send(http.StatusConflict, "text.subject", "Z"), "may have 10 variants")
	d.author.write("name=sale&variant=j", "subject", "J")
}

func TestTheEditorNamesContentThatItHasNoFieldFor(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddCampaign("hosted", unscheduled, testsite.Columns{"provider_template": "welcome", "text_body": nil})
	d.author.sees("edit?name=hosted", "An engineer has set audience_sql , provider_template ,")
}
