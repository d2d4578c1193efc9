package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// siteForAuthors has 40 users, of whom the first 30 are in a segment, and a console behind a proxy.
func siteForAuthors(t *testing.T) (s *site, console string) {
	s = newSite(t, testsite.AllowLoopback, "CRAWL_DELAY=10ms")
	s.AddUsers(40)
	s.Exec(`UPDATE users SET locale = 'ko' WHERE id % 10 = 0; UPDATE users SET email = NULL WHERE id = 3;
		INSERT INTO drumbeat.segments VALUES ('buyers', 'Ordered in the last 90 days', 'SELECT id, id * 10 AS points FROM users WHERE id <= 30')`)
	return s, s.serveBehindProxy()
}

func (m *member) awaitText(text string) {
	m.t.Helper()
	m.await(m.site, hasText(text))
}

func (m *member) awaitSaved() {
	m.t.Helper()
	m.await(m.site, `document.getElementById('saved').innerText == 'Saved'`)
}

func textIn(column string) string {
	return fmt.Sprintf(`document.getElementById('f-%s').value`, column)
}

// previewed is the text of what the preview's frame has been given, which the page itself cannot read.
func (m *member) previewed() string {
	m.t.Helper()
	m.want(`(window.proof = null, fetch(document.querySelector('iframe').src).then(r => r.text()).then(text => window.proof = text))`)
	m.await(m.site, `window.proof`)
	return run(m.browser, chromedp.Evaluate[string](`window.proof`))
}

func TestAnAuthorWritesACampaignAndAnOperatorStartsIt(t *testing.T) {
	t.Parallel()
	s, console := siteForAuthors(t)
	web := s.NewWeb()
	web.Page("/sale", "Sale")
	author, operator := newBrowser(t).signIn(s, console, "abe", "author"), newBrowser(t).signIn(s, console, "olga", "operator")

	operator.press("Drafts")
	operator.look("drafts-empty")
	operator.press("Testers")
	operator.look("testers-empty")
	operator.fill("Address", "qa@example.com")
	operator.press("Add")
	operator.look("testers")

	author.press("Drafts")
	author.lacks("Testers")
	author.fill("Name", "spring-sale")
	author.press("Create")
	author.look("editor-empty")
	author.fill("Topic", "offers")
	author.fill("Audience", "buyers")
	author.fill("From", "Shop <shop@example.com>")
	author.fill("Subject", "Spring is here, {{ name }}")
	author.fill("HTML", "<h1>Hello {{ name }}</h1>\n<script>top.document.title = 'ran'</script>\n<p>You have {{ pionts }} points.</p>\n"+
		`<p><a href="`+web.URL+`/sale">The sale</a> and <a href="`+web.URL+`/terms">its terms</a></p>`)
	author.awaitText("Line 3: It uses {{ pionts }}")
	author.want(`document.querySelector('.faulty').innerText.includes('pionts') && document.activeElement.id == 'f-html_body'`)
	author.look("editor-fault")

	// The fault's link leads to its line, and a variable goes where the cursor is.
	author.tabTo("Line 3")
	author.do(chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(strings.Repeat(kb.ArrowRight, len("<p>You have "))+strings.Repeat(kb.Delete, len("{{ pionts }}"))))
	author.tabTo("{{ audience.points }}")
	author.do(chromedp.KeyEvent(kb.Enter))
	author.awaitSaved()
	author.want(textIn("html_body") + `.includes('have {{ audience.points }} points') && !document.querySelector('.fault')`)

	author.fill("As this user", "user7@example.com")
	author.load(chromedp.KeyEvent(kb.Enter))
	author.fill("Subject", "Spring sale for {{ name }}")
	author.awaitText("Subject Spring sale for User 7")
	if body := author.previewed(); !strings.Contains(body, "You have 70 points") {
		t.Errorf("the preview is %s", body)
	}
	author.want(`document.querySelector('iframe').offsetWidth == 720 && document.querySelector('iframe').contentDocument === null && document.title != 'ran'`)
	author.look("editor")
	author.tabUntil(`document.activeElement.name == 'width'`)
	author.do(chromedp.KeyEvent(kb.ArrowRight))
	author.want(`document.querySelector('iframe').offsetWidth == 375`)

	author.press("Add a variant")
	author.fill("Subject", "Last days, {{ name }}")
	author.tabUntil(`document.activeElement.name == 'new-locale'`)
	author.enter(s, "ko")
	author.fill("Subject", "Bom, {{ name }}")
	author.press("Send a test")
	author.shows("The provider accepted the test message")
	if tests := s.box.MessagesTo("qa@example.com"); len(tests) != 1 || tests[0].Subject != "Bom, User 7" {
		t.Errorf("the tests are %v", tests)
	}
	author.look("editor-variant")

	author.press("Review and plan")
	author.look("review-unplanned")
	release := s.inOpenTransaction(`LOCK drumbeat.blocked_domains`)
	author.press("Make the plan")
	author.await(s, `document.querySelector('progress') && `+hasText("It began"))
	author.look("review-planning")
	release()
	author.awaitText("29 people would get it, of an audience of 30")
	author.awaitText("2 links: 1 working, 1 broken")
	author.shows("ready for an operator")
	author.lacks("Publish or send")
	author.look("review")
	author.isRefused("publish?name=spring-sale", "testers")

	operator.press("Drafts")
	operator.look("drafts")
	operator.press("spring-sale")
	operator.press("Review and plan")
	operator.press("Publish or send…")
	operator.look("publish")
	author.open("edit?name=spring-sale")
	author.fill("Topic", "sales")
	author.awaitSaved()
	operator.press("Start now for 29 people")
	operator.shows("has been changed since you saw it, so nothing was done")
	operator.look("publish-changed")
	operator.press("Go to its plan")
	operator.press("Plan it again")
	operator.awaitText("Publish or send…")
	operator.press("Publish or send…")
	operator.press("Start now for 29 people")
	s.awaitSQL(`state = 'done' AND sent = 29 FROM drumbeat.run_status`)
	s.wantOneCopyEach(29 + 1)

	for _, role := range []string{"viewer", "support"} {
		m := operator.signIn(s, console, "sam", role)
		m.open("campaign?name=spring-sale")
		m.shows("Started by hand")
		m.lacks("Drafts", "Copy…")
		m.isRefused("drafts", "edit?name=spring-sale", "review?name=spring-sale", "publish?name=spring-sale")
	}
}

func TestAnAuthorsWorkOutlastsAReloadASessionAndASecondEditor(t *testing.T) {
	t.Parallel()
	s, console := siteForAuthors(t)
	s.AddCampaign("weekly", testsite.Columns{"send_at": nil})
	author, other := newBrowser(t).signIn(s, console, "abe", "author"), newBrowser(t).signIn(s, console, "bo", "author")
	author.open("campaign?name=weekly")
	author.look("campaign-for-author")
	author.press("Edit")
	stored := func(column, text string) {
		t.Helper()
		s.awaitSQL(`edits ->> $1 = $2 FROM drumbeat.drafts`, column+"//", text)
	}

	author.want(`window.fetch = () => Promise.reject()`)
	author.fill("Subject", "Typed offline")
	author.awaitText("The server cannot be reached")
	author.load(chromedp.Reload())
	stored("subject", "Typed offline")
	author.awaitSaved()

	other.open("edit?name=weekly")
	other.fill("Reply to", "bo@example.com")
	other.fill("Subject", "Bo's subject")
	other.awaitSaved()
	author.fill("Subject", "Abe's subject")
	author.awaitText("Theirs is: Bo's subject")
	author.want(textIn("subject") + ` == "Abe's subject" && ` + textIn("reply_to") + ` == 'bo@example.com'`)
	author.look("editor-clash")
	stored("subject", "Bo's subject")
	author.press("Keep mine")
	stored("subject", "Abe's subject")
	other.fill("Subject", "Bo's again")
	other.awaitText("Theirs is: Abe's subject")
	other.press("Take theirs")
	other.want(textIn("subject") + ` == "Abe's subject" && localStorage.length == 0`)

	// Typing that is undone must not leave the old text with the right to replace a newer one.
	other.fill("Reply to", "newer@example.com")
	stored("reply_to", "newer@example.com")
	author.want(`document.getElementById('f-reply_to').dispatchEvent(new Event('input', {bubbles: true}))`)
	author.awaitSaved()
	author.want(textIn("reply_to") + ` == 'newer@example.com'`)

	s.Exec(`DELETE FROM drumbeat.sessions`)
	author.fill("Plain text", "Typed after the session")
	author.awaitText("Your session has ended")
	author.look("editor-session-ended")
	author.press("Load this page again")
	author.enter(s, author.key)
	stored("text_body", "Typed after the session")
	author.awaitSaved()

	// Without scripts, a button saves.
	author.do(withoutScripts)
	author.load(chromedp.Reload())
	author.fill("Plain text", "No scripts\n{% if %}")
	author.press("Save")
	author.shows("Line 2:")
	author.look("editor-no-scripts")
	author.press("Discard the draft…")
	author.look("discard")
	author.press("Discard the draft")
	s.awaitSQL(`subject = 'weekly' AND NOT EXISTS (SELECT FROM drumbeat.drafts) FROM drumbeat.campaigns`)
}

func TestOnlyAnOperatorPublishesATemplateOrSchedules(t *testing.T) {
	t.Parallel()
	s, console := siteForAuthors(t)
	s.AddCampaign("terms", testsite.Columns{"send_at": nil})
	s.Exec(`INSERT INTO drumbeat.applied_files (campaign, file) VALUES ('terms', 'terms.yaml');
		INSERT INTO drumbeat.templates (name, from_address, subject, text_body) VALUES ('reset', 'a@example.com', 'Reset', E'Hello,\nReset it at {{ link }}\nThanks')`)
	b := newBrowser(t)
	author := b.signIn(s, console, "abe", "author")
	author.press("Drafts")
	author.press("reset")
	author.fill("Plain text", "Hello,\nChoose a new one at {{ link }}\nThanks")
	author.fill("With this data", `{"link": "https://example.com/r/1"}`)
	author.await(s, fmt.Sprintf(`document.querySelector('iframe').src.includes(%q)`, url.QueryEscape(`/r/1"}`)))
	if body := author.previewed(); !strings.Contains(body, "Choose a new one at https://example.com/r/1") {
		t.Errorf("the preview is %s", body)
	}
	author.look("editor-template")
	author.press("Review")
	author.lacks("Publish…")
	author.isRefused("publish?template=reset")
	s.awaitSQL(`text_body LIKE '%Reset it%' FROM drumbeat.templates`)

	author.open("edit?name=terms")
	author.shows("is kept in git, as terms.yaml, so it is read-only here")
	author.fill("Subject", "Mine")
	author.want(textIn("subject") + ` == 'terms'`)
	author.look("editor-in-git")
	author.press("Copy…")
	author.look("copy")
	author.fill("Name of the copy", "terms-2")
	author.press("Copy")
	author.fill("Audience", "buyers")
	author.press("Review and plan")
	author.press("Make the plan")

	b.do(command(emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Seoul"}))
	operator := b.signIn(s, console, "olga", "operator")
	operator.open("review?template=reset")
	operator.look("review-template")
	operator.press("Publish…")
	operator.shows("Reset it at {{ link }} Choose a new one at {{ link }}")
	operator.look("publish-template")
	operator.press("Publish the template")
	s.awaitSQL(`text_body LIKE '%Choose a new one%' FROM drumbeat.templates`)

	operator.open("review?name=terms-2")
	operator.awaitText("Publish or send…")
	operator.press("Publish or send…")
	operator.shows("Start at in Asia/Seoul")
	operator.want(`document.getElementById('at').value = '2099-03-01T09:00'`) // its keys differ by the browser's language
	operator.press("Schedule for 29 people")
	operator.shows("It starts on 1 Mar 2099, 09:00:00")
	operator.look("review-scheduled")
	s.awaitSQL(`send_at = '2099-03-01 00:00Z' FROM drumbeat.campaigns WHERE name = 'terms-2'`)
	operator.press("Unschedule")
	s.awaitSQL(`bool_and(send_at IS NULL) FROM drumbeat.campaigns`)
}
