package e2e

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// serveListening starts serve with its gateway on a free port, and returns that address.
func (s *site) serveListening() (*process, string) {
	s.T.Helper()
	p := s.start("serve", "--listen", "127.0.0.1:0")
	p.awaitOutput("listening")
	return p, "http://" + regexp.MustCompile(`address=(127\.0\.0\.1:\d+)`).FindStringSubmatch(p.output())[1]
}

func (s *site) mail(name string, changes ...testsite.Columns) {
	s.T.Helper()
	s.AddCampaign(name, changes...)
	s.awaitSQL(`EXISTS (SELECT FROM drumbeat.run_status WHERE campaign = $1 AND finished_at IS NOT NULL)`, name)
}

func (s *site) report(gateway, event string, messages ...sandbox.Message) {
	s.T.Helper()
	for _, m := range messages {
		request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, gateway+"/webhooks/mailgun", bytes.NewReader(s.box.Webhook(m, event)))
		s.Check(err)
		s.wantAnswer(request, http.StatusOK)
	}
}

func (s *site) wantAnswer(request *http.Request, status int) {
	s.T.Helper()
	response, err := http.DefaultClient.Do(request)
	s.Check(err)
	if s.Check(response.Body.Close()); response.StatusCode != status {
		s.T.Fatalf("%s answered %s", request.URL.Path, response.Status)
	}
}

func TestThePreferencePageWorksOnAPhoneWithoutJavaScript(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := newSite(t, testsite.WithGateway()...)
	s.AddUsers(1)
	s.Exec(`INSERT INTO drumbeat.topics VALUES ('news', 'Product news', '제품 소식'), ('offers', 'Offers, and ' || repeat('a long name ', 5), '할인 및 이벤트')`)
	_, gateway := s.serveListening()
	s.mail("offers", testsite.Columns{"topic": "offers"})
	s.mail("news", testsite.Columns{"from_address": "Acme <news@example.com>"})
	link := strings.Replace(testsite.LinkIn(s.box.Messages()[1]), testsite.PublicURL, gateway, 1)
	const fits = `document.documentElement.scrollWidth <= 320 && [...document.querySelectorAll('button, label, a')].every(e => e.offsetHeight >= 44)`
	press := func(action string) { b.load(chromedp.Click(chromedp.CSS(`button[value=` + action + `]`))) }
	wantChoices := func(want string) {
		t.Helper()
		if got := s.Text(`SELECT coalesce(topic, 'all'), wanted FROM drumbeat.preferences ORDER BY 1`); got != want {
			t.Fatalf("the choices are %q, want %q", got, want)
		}
	}

	b.do(chromedp.EmulateViewport(320, 568, chromedp.EmulateMobile), withoutScripts)
	b.load(chromedp.Navigate(link + "?lang=en"))
	b.want(fits)
	b.snap("preferences-en")
	wantChoices("")
	press("unsubscribe")
	b.want(`document.querySelector('[role=status]').innerText.includes('Product news')`)
	b.snap("preferences-unsubscribed")
	wantChoices("news false")

	b.do(colourScheme("dark"))
	b.load(chromedp.Click(chromedp.CSS(`header a`)))
	press("stop")
	b.want(`document.documentElement.lang == 'ko' && !document.querySelector(':checked') && ` + fits)
	wantChoices("all false")
	b.do(chromedp.Click(`//div[bdi = "할인 및 이벤트"]//label`))
	press("save")
	b.snap("preferences-ko")
	wantChoices("all false\noffers true")
}

func TestEveryRuleHoldsInTheRealProgram(t *testing.T) {
	t.Parallel()
	s := newSite(t, testsite.WithGateway("REDIS_URL="+testenv.Redis(t).URL, "FREQUENCY_CAP=1/1h", "DOMAIN_PACE=naver.com=1/1h", "CONCURRENCY=3", "BATCH_SIZE=10")...)
	s.AddUsers(60)
	server, gateway := s.serveListening()

	s.AddCampaign("canary", testsite.Columns{"canary": 10, "audience_sql": "SELECT id FROM users WHERE id <= 30"})
	s.awaitSQL(`count(*) > 0 FROM drumbeat.run_status WHERE detail LIKE 'the canary is out%'`)
	s.report(gateway, "bounced", s.box.Messages()[:6]...)
	s.awaitSQL(`state = 'paused' FROM drumbeat.run_status`)
	s.WantCounts("canary", "paused sent=10 pending=20")
	s.WantDelivery("canary", "bounced=6")

	// Users 51 to 55 are at a slow domain. For 56 to 60 it is the middle of quiet hours, and for the rest 12 hours later.
	s.Exec(`UPDATE users SET email = id || '@naver.com' WHERE id BETWEEN 51 AND 55;
		CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name, locale, CASE WHEN id <= 55 THEN '+12:00' END AS timezone FROM users`)
	quiet := s.Text(`SELECT to_char(t - interval '2 hours', 'HH24:MI-') || to_char(t + interval '2 hours', 'HH24:MI') FROM timezone('UTC', now()) t`)
	s.AddCampaign("all", testsite.Columns{"quiet_hours": quiet})
	s.awaitSQL(`(SELECT string_agg(reason || '=' || n, ' ' ORDER BY reason) FROM (SELECT reason, count(*) AS n FROM drumbeat.outcomes(2) GROUP BY 1) r)
		IS NOT DISTINCT FROM 'accepted=41 domain_pace=4 frequency_cap=4 quiet_hours=5 suppressed=6'`)
	server.signal(syscall.SIGTERM)
	server.wantExit(0)
	s.wantOneCopyEach(51)
}
