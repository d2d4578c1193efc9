package console_test

import (
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestDigestIsShownAndApproved(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, testsite.WithGateway()...)
	site.AddUsers(1)
	site.Exec(`INSERT INTO drumbeat.sources (name, url, enabled) VALUES ('<evil blog>', 'https://blog.test/', false)`)
	site.Exec(`INSERT INTO drumbeat.news (source, url, title, summary, found_at) SELECT name, url || '"><evil>', '<evil title>', '<evil summary>', $1 FROM drumbeat.sources`, site.Clock.Now())
	site.AddCampaign("weekly", testsite.Columns{"source": "<evil blog>", "needs_approval": true, "text_body": "{{ digest }}"})
	site.Run()

	ada := signIn(site, "ada", access.Operator)
	ada.sees("run?id=1", "Approve…", "Pages in its digest <evil title> <evil summary>")
	ada.sees("campaign?name=weekly", "with news from <evil blog>")
	ada.confirm("resume?id=1")
	site.Run()
	site.WantCounts("weekly", "done sent=1")
}
