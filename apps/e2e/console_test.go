package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestAnOperatorRunsASendFromAPhoneByKeyboard(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := newSite(t, testsite.WithGateway("BATCH_SIZE=10", "MAX_ATTEMPTS=1")...)
	s.AddUsers(40)
	var fetched atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer other.Close()
	// Each call waits for the test's answer.
	answers := make(chan sandbox.Answer, 8)
	s.box.OnSend(func(sandbox.Call) sandbox.Answer {
		select {
		case answer := <-answers:
			return answer
		case <-t.Context().Done():
			return sandbox.Answer{HangUp: true}
		}
	})
	_, gateway := s.serveListening()
	s.AddCampaign("terms", testsite.Columns{"html_body": strings.ReplaceAll(`<p>Hi {{ name }}</p><img src="URL/image"><meta http-equiv="refresh" content="0; URL/away">
		<script>document.title = top.document.title = 'ran'; fetch('URL/script')</script><img src="data:," onerror="document.title = 'ran'">`, "URL", other.URL)})
	answers <- sandbox.Answer{Status: http.StatusServiceUnavailable}
	s.awaitSQL(`count(*) = 1 FROM drumbeat.dead_letters WHERE closed_at IS NULL`)
	const fits = `document.documentElement.scrollWidth <= 360`
	shows := func(text string) { b.want(`document.body.innerText.includes('` + text + `') && ` + fits) }

	b.do(chromedp.EmulateViewport(360, 640, chromedp.EmulateMobile))
	b.load(chromedp.Navigate(gateway + "/console/run?id=1"))
	b.want(`!document.body.innerText.includes('terms')`)
	b.enter(s, s.newKey("ada", "operator"))
	b.want(`location.search == '?id=1' && document.cookie == '' && sent.innerText == '0' && failed.innerText == '10' && ` + fits)

	b.tabTo("Pause")
	b.want(`(window.focused = document.activeElement, scrollTo(0, 120), scrollY == 120)`)
	answers <- sandbox.Answer{}
	b.await(s, `sent.innerText == '10' && document.querySelector('.chart rect')`)
	b.want(`document.activeElement == window.focused && scrollY == 120 && ` + fits)
	b.press("Pause")
	shows("ada paused it in the console")

	b.press("Overview")
	shows("Open dead letters 1")
	b.press("terms #1")
	b.press("Redrive the failed…")
	b.press("Send again to 10 people")
	b.want(`failed.innerText == '0'`)
	close(answers)
	b.press("Resume…")
	b.press("Resume")
	s.awaitSQL(`state = 'done' FROM drumbeat.run_status`)
	s.wantOneCopyEach(40)

	b.press("People")
	b.enter(s, "user7@example.com")
	shows("The provider took it")

	b.load(chromedp.Navigate(gateway + "/console/campaign?name=terms&as=7"))
	b.want(`document.title == 'terms · Drumbeat' && document.querySelector('iframe').contentDocument === null && ` + fits)
	// The frame is all that the page loads, and it got the session's cookie.
	b.await(s, `performance.getEntriesByType('resource').length > 0`)
	b.want(`performance.getEntriesByType('resource').every(e => e.initiatorType == 'iframe' && e.responseStatus == 200 && e.redirectEnd == 0)`)
	b.load(chromedp.Navigate(gateway + "/console/preview?name=terms&as=7"))
	b.want(`document.body.innerText.includes('Hi User 7') && document.title == '' && origin == 'null'`)
	if n := fetched.Load(); n > 0 {
		t.Errorf("the preview made %d requests to another server", n)
	}
}

func TestEachRoleHasItsOwnMenuAndTimesInItsOwnZone(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := newSite(t, testsite.WithGateway()...)
	s.AddCampaign("later", testsite.Columns{"send_at": "2099-01-05T23:30:00Z"})
	console := s.serveBehindProxy()
	b.do(command(emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Seoul"}))

	m := b.signIn(s, console, "abe", "author")
	m.lacks("People")
	m.isRefused("person")

	m = b.signIn(s, console, "sam", "support")
	m.press("People")
	m.look("person-empty")
	m.open("campaign?name=later")
	m.shows("6 Jan 2099, 08:30:00", "Times are in Asia/Seoul")
	m.fill("Show UTC", " ")
	m.open("campaign?name=later")
	m.shows("5 Jan 2099, 23:30:00", "Times are in UTC")
}
