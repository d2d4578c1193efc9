package console_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

var nextLink = regexp.MustCompile(`rel="next" href="([^"]*)#[a-z-]+"`)

// walk follows a list to its end, and returns what a pattern finds on the way.
func (m *member) walk(page, pattern string) (found []string) {
	m.T.Helper()
	for path, _, _ := strings.Cut(page, "?"); ; {
		body := m.get(http.StatusOK, page)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(body, -1) {
			found = append(found, html.UnescapeString(match[1]))
		}
		next := nextLink.FindStringSubmatch(body)
		if next == nil {
			return found
		}
		page = path + html.UnescapeString(next[1])
	}
}

const runRows = `<tr id="run-(\d+)"`

func TestEveryRunAndCampaignCanBeFound(t *testing.T) {
	t.Parallel()
	s := testsite.New(t, testsite.WithGateway()...)
	for i := range 60 {
		s.AddCampaign(fmt.Sprintf("Sale %02d", i), testsite.Columns{"send_at": nil, "subject": fmt.Sprintf("%d%% off <evil>", i)})
	}
	// Run n is at 23:00 UTC, 301 - n days before the test's own day. The first 50 are of one campaign.
	s.Exec(`INSERT INTO drumbeat.runs (campaign_id, campaign, lane, scheduled_for, state, audience, sent, failed, started_at, finished_at)
		SELECT c.id, c.name, 'email', at, 'done', 5, 5 - (n = 7)::int, (n = 7)::int, at, CASE n WHEN 2 THEN $1::timestamptz ELSE at END
		FROM generate_series(1, 300) n JOIN drumbeat.campaigns c ON c.id = CASE WHEN n <= 50 THEN 1 ELSE 2 + n % 50 END,
			LATERAL (SELECT $1::timestamptz + interval '14 hours' - (301 - n) * interval '24 hours' AS at) day ORDER BY n`, s.Clock.Now())
	m := signIn(s, "vic", access.Viewer)

	for page, want := range map[string]int{"runs": 300, "runs?q=sale+00": 50, "campaign?name=Sale+00": 50, "runs?channel=sms": 0, "runs?q=%25_": 0, "runs?runs=-3": 300} {
		if got := m.walk(page, runRows); len(got) != want {
			t.Errorf("%s leads to %d runs, want %d", page, len(got), want)
		}
	}
	for query, want := range map[string]string{
		"q=%2342": "42", "q=37%25+OFF": "286 236 186 136 86", "state=troubled": "7", "from=2026-12-28&to=2026-12-29": "294 293",
		"from=2026-12-28&to=2026-12-29&zone=Asia/Seoul": "293 292", "from=2027-01-04&zone=../nowhere": "300",
	} {
		if got := strings.Join(m.walk("runs?"+query, runRows), " "); got != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}
	m.sees("runs", "1 to 40, and there are more")
	m.sees("runs?runs=99999999999", "past the end of the list")
	m.sees("runs?q=%3Cevil%00", "No run matches")
	m.wantIn(m.get(http.StatusBadRequest, "runs?from=yesterday"), "is not a day")
	m.sees("", "Finished lately All runs Run State Scheduled for Sent Skipped Failed Unknown Sale 00 #2 done")

	s.AddCampaign("weekly", testsite.Columns{"send_at": nil, "cron": "0 9 * * 1"})
	s.AddCampaign("off", testsite.Columns{"enabled": false})
	s.AddCampaign("soon", testsite.Columns{"send_at": "2027-02-01T00:00:00Z"})
	s.AddUsers(1)
	s.AddCampaign("now")
	s.AddCampaign("stopped")
	s.Tick()
	s.Check(s.App.Ledger.Runs.Pause(t.Context(), s.RunOf("stopped")))
	const names = `<td class="lead"><a[^>]*><bdi>(.*?)</bdi>`
	for query, want := range map[string]string{
		"state=recurring": "weekly", "state=disabled": "off", "state=scheduled": "soon", "state=running": "now", "state=paused": "stopped", "q=59%25&state=draft": "Sale 59",
	} {
		if got := strings.Join(m.walk("campaigns?"+query, names), ", "); got != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}
	if all, ended := m.walk("campaigns", names), m.walk("campaigns?state=ended", names); len(all) != 65 || len(ended) != 51 {
		t.Errorf("there are %d campaigns, of which %d have ended", len(all), len(ended))
	}
}
