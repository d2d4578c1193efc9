package app_test

import (
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// serve rests while HasWork is false, so each kind of work that it missed would wait for up to a minute.
func TestHasWorkSeesEachKindOfWorkUntilItIsDone(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(2)
	site.AddCodeTemplates()
	web := site.NewWeb()
	web.Page("/", "Home")
	want := func(want bool, when string) {
		t.Helper()
		if has, err := site.App.HasWork(t.Context(), site.Steps); has != want || err != nil {
			t.Errorf("%s: HasWork is %v, %v", when, has, err)
		}
	}
	for _, work := range []struct {
		what string
		add  func()
	}{
		{"a campaign", func() { site.AddCampaign("first") }},
		{"a new step", func() { site.AddCampaign("second", testsite.Follows("first", "10 minutes")) }},
		{"a step's people", func() { site.Clock.Advance(11 * time.Minute) }},
		{"a single message", func() { site.Exec(`SELECT drumbeat.notify('code', 1, 'email', '{"code": "1"}')`) }},
		{"a notice", func() { site.Exec(`INSERT INTO drumbeat.outbox (destination, payload) VALUES ('slack', 'Hello')`) }},
		{"a source", func() { site.Exec(`INSERT INTO drumbeat.sources (name, url) VALUES ('site', $1)`, web.URL+"/") }},
	} {
		work.add()
		want(true, "with "+work.what)
		site.Run()
		want(false, "after "+work.what)
	}

	site.AddCampaign("stopped")
	site.Tick()
	site.Exec(`UPDATE drumbeat.campaigns SET enabled = false WHERE name = 'stopped'`)
	site.Run()
	want(false, "beside a paused run")
	site.Exec(`UPDATE drumbeat.campaigns SET enabled = true WHERE name = 'stopped'`)
	want(true, "once its campaign is enabled again")
	site.Run()
	site.WantCounts("stopped", "done sent=2")

	site.AddCampaign("later", testsite.Columns{"send_at": site.Clock.Now().Add(time.Minute)})
	site.Tick()
	want(false, "before a campaign's time")
	site.Clock.Advance(time.Minute)
	want(true, "at a campaign's time")
}
