package send_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func sortedNotes(site *testsite.Site) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(notesOf(site), "\n")), "\n")
}

func TestAPushReachesEveryLiveDeviceAndAPersonHasOneOutcome(t *testing.T) {
	site := siteOnEveryChannel(t, 5)
	site.Exec(`DELETE FROM drumbeat_devices WHERE user_id > 2;
		INSERT INTO drumbeat_devices VALUES (1, 'web', 'fcm1b'), (1, 'web', ' fcm1b'), (2, 'android', 'dead2'), (3, 'android', 'dead3'), (4, 'android', 'fcm1'), (5, 'ios', '')`)
	columns := testsite.Columns{"subject": "Sale", "data": `{"screen": "u/{{ user_id }}", "count": 3}`}
	site.Mail("first", testsite.On("push"), columns)
	site.WantCounts("first", "done sent=2 skipped=2 failed=1")
	wantEqual(t, "the pushes", sortedNotes(site), "apns 2 Hi User 2\nfcm fcm1 Hi User 1\nfcm fcm1b Hi User 1")
	for _, note := range site.Box.Notes() {
		if note.Title != "Sale" || !maps.Equal(note.Data, map[string]string{"screen": "u/" + note.Body[len("Hi User "):], "count": "3"}) {
			t.Errorf("a push is %+v", note)
		}
	}
	wantEqual(t, "the dead", site.Text(`SELECT channel, address FROM drumbeat.suppressions ORDER BY 2`), "push dead2\npush dead3")
	site.Mail("second", testsite.On("push"))
	site.WantOutcomes("second", "accepted", "accepted", "suppressed", "duplicate_address", "no_address")
}

func TestAnSMSGoesOnceToEachNumberAndAnOptOutHolds(t *testing.T) {
	site := siteOnEveryChannel(t, 6, "BATCH_SIZE=1")
	site.Exec(`UPDATE users SET phone = (ARRAY['010-1234-5678', '+82 10 1234 5678', '+1 (415) 555-0610', 'call me', NULL, '+44 20 7946 0000'])[id]`)
	site.Mail("first", testsite.On("sms"))
	site.WantCounts("first", "done sent=2 skipped=3 failed=1")
	wantEqual(t, "the messages", sortedNotes(site), "twilio +442079460000 Hi User 6\ntwilio +821012345678 Hi User 1")
	site.Mail("second", testsite.On("sms"))
	site.WantOutcomes("second", "accepted", "duplicate_address", "unsubscribed", "invalid_address", "no_address", "accepted")
}

func TestPreferencesCapsAndQuietHoursHoldByChannel(t *testing.T) {
	site := siteOnEveryChannel(t, 3, "REDIS_URL="+testenv.Redis(t).URL, "FREQUENCY_CAP=2/24h", "ALLOW_RECIPIENTS=@example.com,user:1,user:2,user:3")
	site.AddUser("user4@example.com", "not allowed but by email")
	site.Exec(`INSERT INTO drumbeat_devices VALUES (4, 'fcm', 'fcm4'); UPDATE users SET phone = '01000000004' WHERE id = 4`)
	site.Mail("link", testsite.On("webhook"), testsite.Columns{"text_body": "{{ unsubscribe_url }}", "audience_sql": "VALUES (1), (2)"})
	notes := site.Box.Notes()
	site.WantStatus(200, http.MethodPost, notes[0].Body, "do=stop")
	site.WantStatus(200, http.MethodPost, notes[1].Body, "do=unsubscribe")

	site.Mail("email")
	site.WantOutcomes("email", "unsubscribed", "accepted", "accepted", "accepted")
	for channel, second := range map[string]string{"push": "accepted", "sms": "accepted", "webhook": "unsubscribed"} {
		site.Mail(channel, testsite.On(channel))
		site.WantOutcomes(channel, "unsubscribed", second, "accepted", "not_allowed")
		site.Mail(channel+" 2", testsite.On(channel), testsite.Columns{"audience_sql": "SELECT 3"})
		site.Mail(channel+" 3", testsite.On(channel), testsite.Columns{"audience_sql": "SELECT 3"})
		site.WantOutcomes(channel+" 3", "frequency_cap")
	}
	if page := site.WantStatus(200, http.MethodGet, notes[1].Body, ""); strings.Count(page, " checked>") != 3 || strings.Count(page, `type="checkbox"`) != 4 {
		t.Errorf("the page does not offer the topic on each channel:\n%s", page)
	}
	site.AddCampaign("night", testsite.On("push"), testsite.Columns{"quiet_hours": "08:00-12:00", "topic": "service", "audience_sql": "SELECT 3"})
	site.RunFor(time.Second)
	site.WantOutcomes("night", "quiet_hours")
}

func TestOneLanesOutageStopsNoOtherAndOnePersonsTroubleNobodyElse(t *testing.T) {
	site := siteOnEveryChannel(t, 250, "PUSH_PACE=50/s", "RETRY_DELAY=1m")
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{Status: 401} })
	var tries atomic.Int64
	site.Box.OnNote(func(note sandbox.Note) sandbox.Answer {
		if note.To == strings.Repeat("0", 63)+"2" && tries.Add(1) > 0 {
			return sandbox.Answer{Status: 429, Body: `{"reason": "TooManyRequests"}`}
		}
		return sandbox.Answer{}
	})
	site.AddCampaign("email")
	site.AddCampaign("push", testsite.On("push"))
	site.RunUntil(func() bool { return len(site.Box.Notes()) == 249 })
	if took := site.Clock.Now().Sub(testsite.Start); took < 4*time.Second || took > 10*time.Second {
		t.Errorf("249 pushes took %v at 50 a second", took)
	}
	site.RunUntil(func() bool { return strings.HasPrefix(site.Counts("push"), "done") })
	site.WantCounts("push", "done sent=249 failed=1")
	wantEqual(t, "tries of the one device", tries.Load(), 3)
	site.WantCounts("email", "sending pending=250")
}

func TestACrashLeavesAtMostAHundredUnknown(t *testing.T) {
	site := siteOnEveryChannel(t, 300)
	var seen atomic.Int64
	site.Box.OnNote(func(sandbox.Note) sandbox.Answer {
		// With the second call in flight, the sender falls silent for longer than its claim.
		if seen.Add(1) == 101 {
			site.Clock.Advance(time.Minute)
			site.Check(site.App.Ledger.Lanes.Sweep(t.Context(), "webhook"))
			site.WantCounts("news", "sending sent=100 unknown=100 pending=100")
			return sandbox.Answer{Accept: true, HangUp: true}
		}
		return sandbox.Answer{}
	})
	site.Mail("news", testsite.On("webhook"))
	site.WantCounts("news", "done sent=200 unknown=100")
	wantEqual(t, "messages", len(site.Box.Notes()), 300)
}

func TestAChannelThatIsNotSetUpSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(1)
	site.Mail("sms", testsite.On("sms"))
	site.WantCounts("sms", "paused")
	site.WantSlack("nothing sends sms here", "DRUMBEAT_TWILIO_")

	site.Restart(testsite.WithChannels()...)
	site.AddCodeTemplates()
	_, err := site.App.Ledger.Runs.Resume(t.Context(), site.RunOf("sms"), false)
	site.Check(err)
	site.AddCampaign("push", testsite.On("push"))
	site.Mail("mixed", testsite.Columns{"template": "sms", "subject": nil, "text_body": nil})
	for campaign, want := range map[string]string{"sms": "has no column phone", "push": "CREATE VIEW drumbeat_devices", "mixed": "set channel = 'sms'"} {
		if site.WantCounts(campaign, "failed"); !strings.Contains(site.Detail(campaign), want) {
			t.Errorf("%s failed with %q", campaign, site.Detail(campaign))
		}
	}
	for want, columns := range map[string]testsite.Columns{
		"take no html_body": {"channel": "push", "html_body": "<p>"}, "data is for": {"data": "{}"},
		"flat JSON": {"channel": "push", "data": `{"a": {}}`}, "channel must be": {"channel": "fax"},
	} {
		if err := site.TryCampaign("bad", columns); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v", columns, err)
		}
	}
}
