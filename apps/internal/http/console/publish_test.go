package console_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/input"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// planned has a campaign's plan made, and opens the page on which an operator agrees to it.
func (d desk) planned(name string) openPage {
	d.T.Helper()
	d.author.post(http.StatusSeeOther, "plan", "name="+name)
	d.Run()
	return d.operator.open("publish?name=" + name)
}

func (d desk) publish(name string) {
	d.T.Helper()
	d.planned(name).send(http.StatusSeeOther)
}

func TestAnOperatorStartsADraftAfterSeeingItsPlan(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testsite.AllowLoopback)
	web := d.NewWeb()
	web.Page("/sale", "Sale")
	d.Exec(`UPDATE users SET email = NULL WHERE id = 3`)
	d.begin("sale")
	d.author.write("name=sale", "text_body", "{{ audience.points }} points: "+web.URL+"/sale "+web.URL+"/gone")
	d.operator.sees("publish?name=sale", "It needs a finished plan")
	d.operator.post(http.StatusConflict, "publish", "when=now&name=sale&version="+d.operator.open("discard?name=sale").hidden.Get("version"))

	d.author.post(http.StatusSeeOther, "plan", "name=sale")
	d.author.sees("review?name=sale", "It waits for the next tick", "The crawler is checking them")
	d.Run()
	d.author.sees("review?name=sale", "2 people would get it, of an audience of 3", "No address or device no_address 1 3",
		"2 links: 1 working, 1 broken", web.URL+"/gone broken", "ready for an operator")
	d.operator.sees("publish?name=sale", "Start now for 2 people", "1 broken")
	d.Tick()
	d.want(`SELECT (SELECT count(*) FROM drumbeat.campaigns), count(*) FROM drumbeat.crawls`, "0 0")

	agreed := d.operator.open("publish?name=sale")
	agreed.send(http.StatusSeeOther, "when", "now")
	agreed.send(http.StatusConflict, "when", "now") // a second press
	d.Run()
	d.WantCounts("sale", "done sent=2 skipped=1")
	if text := d.LastTo("user2@example.com").Text; !strings.HasPrefix(text, "20 points") {
		t.Errorf("the mail says %q", text)
	}
	d.want(`SELECT key_name, action, detail FROM drumbeat.actions ORDER BY id`, "abe draft created \nolga published last edited by abe\nolga started planned for 2 people")
	d.operator.sees("publish?name=sale", "it has already reached 2 people")
	d.operator.sees("review?name=sale", "It cannot be started here: it has already reached 2 people")
	d.operator.missesOn("review?name=sale", "Send…")
	live, err := d.App.Ledger.Drafts.Find(t.Context(), draft.OfCampaign("sale"))
	d.Check(err)
	agreed.hidden.Set("version", live.Version())
	for _, when := range []string{"now", "later"} {
		d.operator.wantIn(agreed.send(http.StatusConflict, "when", when, "at", "2030-01-01T09:00"), "Nothing was done", "has already")
	}
	d.Run()
	d.WantOneCopyEach(2)
}

func TestThePlanHasTheWavesAndTheSequenceThatTheCommandShows(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.Exec(`CREATE OR REPLACE VIEW drumbeat_contacts AS
		SELECT id AS user_id, email, name, locale, CASE WHEN id < 3 THEN 'America/New_York' ELSE 'Europe/London' END AS timezone FROM users`)
	d.AddCampaign("welcome", unscheduled, testsite.Columns{"local_time": "10:00"})
	d.AddCampaign("tips", unscheduled, testsite.Columns{"audience_sql": nil, "follows": "welcome", "follow_after": "2 days"})
	d.AddCampaign("alone", unscheduled)
	d.planned("welcome")
	d.author.sees("review?name=welcome", "5 Jan 2027, 10:00:00 5 Jan 2027, 10:00:00 Europe/London 3", "5 Jan 2027, 15:00:00 5 Jan 2027, 15:00:00 America/New_York 2",
		"Its sequence", "tips by email, 2 days after welcome")
	d.author.sees("campaign?name=welcome", "Local time 10:00")
	d.planned("alone")
	d.author.missesOn("review?name=alone", "Waves", "Its sequence")
}

func TestARowThatThePublishingItselfRefusesHasNoFileInItsError(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddCodeTemplates()
	d.author.write("template=email", "text_body", "{% if %}")
	edited, err := d.App.Ledger.Drafts.Find(t.Context(), draft.Key{Kind: campaign.KindTemplate, Name: "email"})
	d.Check(err)
	_, err = d.App.Ledger.Drafts.Publish(t.Context(), ledger.Actor{}, ledger.Approval{Key: edited.Key, Version: edited.Version()})
	if err == nil || !strings.HasPrefix(err.Error(), "text_body, line 1") {
		t.Errorf("the error is %v", err)
	}
}

func TestWhateverHasChangedSinceThePlanAsksAgain(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.Exec(`INSERT INTO drumbeat.partials (name, body) VALUES ('footer', 'Bye')`)
	d.begin("sale")
	d.author.write("name=sale", "text_body", `Hi {% render "footer" %}`)
	for what, change := range map[string]func(){
		"the draft":   func() { d.author.write("name=sale", "subject", "Another") },
		"its segment": func() { d.Exec(`UPDATE drumbeat.segments SET audience_sql = 'SELECT id FROM users'`) },
		"its partial": func() { d.Exec(`UPDATE drumbeat.partials SET body = 'Farewell'`) },
		"its plan":    func() { d.planned("sale") },
	} {
		agreed := d.planned("sale")
		change()
		if page := textOf(agreed.send(http.StatusConflict, "when", "now")); !strings.Contains(page, "has been changed since you saw it") {
			t.Errorf("after a change of %s, the page says: %s", what, page)
		}
	}
	d.planned("sale")
	d.Exec(`UPDATE drumbeat.plans SET counted_at = counted_at - interval '25 hours'`)
	d.operator.sees("review?name=sale", "over a day old")
	d.operator.sees("publish?name=sale", "It needs a finished plan")
	d.want(`SELECT count(*) FROM drumbeat.campaigns`, "0")
}

func TestAScheduledCampaignGoesWithoutTheEditsThatAreNotPublished(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.begin("sale")
	agreed := d.planned("sale")
	d.operator.wantIn(agreed.send(http.StatusConflict, "when", "later", "at", "2027-01-05T08:00"), "has passed")
	d.operator.wantIn(agreed.send(http.StatusUnprocessableEntity, "when", "later", "at", "2027-03-14T02:30", "zone", "America/New_York"), "2027-03-14T02:30")
	agreed.send(http.StatusSeeOther, "when", "later", "at", "2027-01-05T20:00", "zone", "Asia/Seoul")
	d.operator.sees("review?name=sale", "It starts on 5 Jan 2027, 11:00:00")
	d.operator.post(http.StatusConflict, "unschedule", "name=sale&at=2027-01-05T12:00:00Z")
	d.operator.post(http.StatusSeeOther, "unschedule", "name=sale&at=2027-01-05T11:00:00Z")
	d.want(`SELECT send_at FROM drumbeat.campaigns`, "<nil>")
	d.operator.open("publish?name=sale").send(http.StatusSeeOther, "when", "later", "at", "2027-01-05T09:30")

	d.author.write("name=sale", "subject", "Published", "text_body", "Abe's")
	d.Exec(`UPDATE drumbeat.campaigns SET pace = '100/s', from_address = 'b@example.com', text_body = 'An engineer''s'`)
	d.operator.sees("review?name=sale", "Subject Sale Published", "Plain text This was also changed outside the console")
	d.publish("sale")
	d.author.write("name=sale", "subject", "Not published")
	d.operator.sees("campaign?name=sale", "abe has changes that are not published", "Subject Published")
	d.RunFor(35 * time.Minute)
	if m := d.LastTo("user1@example.com"); m.Subject != "Published" || !strings.Contains(m.Headers["From"], "b@example.com") {
		t.Errorf("the mail is %q from %q", m.Subject, m.Headers["From"])
	}
	d.want(`SELECT pace FROM drumbeat.campaigns`, "100/s")

	d.author.write("name=sale", "subject", "Published")
	d.want(`SELECT count(*) FROM drumbeat.drafts`, "0")
}

func TestStartingNowTakesThePlaceOfAStartToCome(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddCampaign("terms", testsite.Columns{"send_at": testsite.Start.Add(10 * time.Minute)})
	d.planned("terms").send(http.StatusSeeOther, "when", "now")
	d.RunFor(15 * time.Minute)
	d.WantCounts("terms", "done sent=5")
}

func TestATemplateIsPublishedOnlyAsItWasShownAndOnlyIfItsUsersStillWork(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddCodeTemplates()
	d.Exec(`INSERT INTO drumbeat.partials (name, body) VALUES ('frame', '<div>{{ content }}</div>');
		UPDATE drumbeat.templates SET html_body = '<p>{{ name }}</p>' WHERE name = 'email'`)
	d.AddCampaign("framed", unscheduled, testsite.Columns{"template": "email", "subject": nil, "text_body": nil, "layout": "frame"})
	d.author.write("template=email", "html_body", "")
	agreed := d.operator.open("publish?template=email")
	d.operator.wantIn(agreed.send(http.StatusConflict), `the campaign "framed" uses it, and then could not be sent`)

	d.author.write("template=email", "html_body", "<p>{{ email }} {{ code }}\n{{ cdoe }}</p>")
	if page := textOf(d.operator.get(http.StatusOK, "publish?template=email")); strings.Count(page, "would be refused") != 1 ||
		!strings.Contains(page, "HTML, line 2: It uses {{ cdoe }}, which the published template does not need") {
		t.Errorf("a misspelt variable gives: %s", page)
	}

	d.author.write("template=email", "html_body", "<p>Welcome</p>")
	d.operator.wantIn(agreed.send(http.StatusConflict), "has been changed since you saw it", "<p>{{ name }}</p> <p>Welcome</p>", "the next runs of framed")
	d.operator.open("publish?template=email").send(http.StatusSeeOther)
	d.want(`SELECT html_body, (SELECT count(*) FROM drumbeat.drafts) FROM drumbeat.templates WHERE name = 'email'`, "<p>Welcome</p> 0")
	d.want(`SELECT key_name, detail FROM drumbeat.actions WHERE action = 'published'`, `olga the template "email", last edited by abe`)
}

func TestADraftIsNotPublishedOverARowThatHasComeOrGone(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.begin("new")
	d.AddCampaign("old", unscheduled)
	d.author.write("name=old", "subject", "Edited")
	fresh, edited := d.planned("new"), d.planned("old")
	d.Exec(`UPDATE drumbeat.campaigns SET name = 'new'`)
	d.operator.wantIn(fresh.send(http.StatusConflict), "Another campaign of this name has been made")
	d.operator.wantIn(edited.send(http.StatusConflict), "has been deleted or renamed")
	d.author.open("copy?name=old").send(http.StatusSeeOther, "called", "saved")
	d.author.sees("edit?name=saved", "Subject Edited")
	d.want(`SELECT name, subject FROM drumbeat.campaigns`, "new old")
}

func (d desk) apply(files map[string]string) {
	d.T.Helper()
	root := d.T.TempDir()
	for name, text := range files {
		d.Check(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		d.Check(os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	folder, err := campaign.ReadFolder(new(input.Files), root)
	d.Check(err)
	if _, err := d.App.Ledger.Apply(d.T.Context(), folder, ledger.ApplyOptions{}); err != nil {
		d.T.Fatal(err, folder.Faults)
	}
}

func TestWhatIsKeptInGitIsReadOnly(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddCampaign("weekly", unscheduled)
	d.author.write("name=weekly", "subject", "Begun earlier")
	earlier, earlierPlan := d.author.open("edit?name=weekly"), d.planned("weekly")
	d.apply(map[string]string{
		"segments/last.yaml":     "description: The last two\naudience_sql: SELECT id FROM users WHERE id > 3",
		"weekly.yaml":            "name: weekly\ntopic: news\nsegment: last\ntemplate: receipt",
		"templates/receipt.yaml": "from_address: a@example.com\nsubject: Thanks\ntext_body: Paid",
	})
	d.author.sees("campaign?name=weekly", "It is kept in git, as weekly.yaml")
	d.author.wantIn(earlier.send(http.StatusConflict, "text.topic", "offers"), "is kept in git, as weekly.yaml")
	d.operator.wantIn(earlierPlan.send(http.StatusConflict), "is kept in git")
	d.author.sees("edit?template=receipt", "is kept in git, as receipt.yaml")
	d.author.post(http.StatusConflict, "edit", "template=receipt&text.subject=Mine&over.subject=")
	d.author.open("discard?name=weekly").send(http.StatusSeeOther)

	agreed := d.planned("weekly")
	d.operator.wantIn(agreed.send(http.StatusConflict, "when", "later", "at", "2030-01-01T09:00"), "is kept in git")
	agreed.send(http.StatusSeeOther, "when", "now")
	d.Run()
	d.WantCounts("weekly", "done sent=2")

	d.author.open("copy?template=receipt").send(http.StatusSeeOther, "called", "refund")
	d.author.write("template=refund", "subject", "Mine")
	d.Exec(`DELETE FROM drumbeat.applied_files WHERE template = 'receipt'`)
	d.author.write("template=receipt", "subject", "Mine")
}

func TestAnAuthorSetsUpAnExperimentAndEditsAStep(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.AddUsers(195)
	d.Exec(`UPDATE drumbeat.segments SET audience_sql = 'SELECT id FROM users'`)
	d.begin("sale")
	d.author.open("edit?name=sale").send(http.StatusSeeOther, "do", "add-variant")
	d.author.write("name=sale&variant=b", "subject", "Last days", "test_percent", "50%", "test_wait", "2 hours", "holdout_percent", "10", "track_clicks", "true")
	d.publish("sale")
	d.author.sees("review?name=sale", "Variant a", "Variant b", "The winner, after the test", "holdout", "with the waits for the test")
	d.want(`SELECT test_percent, test_wait::text, holdout_percent, track_clicks FROM drumbeat.campaigns`, "50 02:00:00 10 true")

	d.AddCampaign("nudge", unscheduled, testsite.Columns{"audience_sql": nil, "follows": "sale", "follow_after": "1 day"})
	d.author.write("name=nudge", "subject", "Still there?")
	agreed := d.planned("nudge")
	d.operator.sees("publish?name=nudge", "it is a step of a sequence")
	agreed.send(http.StatusConflict, "when", "now")
	agreed.send(http.StatusConflict, "when", "later", "at", "2030-01-01T09:00")
	agreed.send(http.StatusSeeOther)
	d.want(`SELECT subject, follows, send_at FROM drumbeat.campaigns WHERE name = 'nudge'`, "Still there? sale <nil>")

	// A draft may also be planned before it has a row, as the copy of a step is.
	d.author.open("copy?name=nudge").send(http.StatusSeeOther, "called", "alone")
	d.author.write("name=alone", "audience", "segment:early")
	d.planned("alone")
	d.operator.sees("publish?name=alone", "Start now for 200 people")
}

func TestADiscardedDraftLeavesNoPlan(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.begin("sale")
	d.author.post(http.StatusSeeOther, "plan", "name=sale")
	d.author.post(http.StatusSeeOther, "create", "kind=template&channel=email&called=sale")
	d.author.open("discard?template=sale").send(http.StatusSeeOther)
	d.want(`SELECT count(*) FROM drumbeat.plans`, "1")
	d.author.open("discard?name=sale").send(http.StatusSeeOther)
	d.want(`SELECT count(*) FROM drumbeat.plans`, "0")
}

func TestANewDraftIsNotPublishedOverARowThatIsBeingMade(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.author.post(http.StatusSeeOther, "create", "kind=template&channel=email&called=reset")
	d.author.write("template=reset", "from_address", "a@example.com", "subject", "Abe's", "text_body", "Hi")
	agreed, ctx := d.operator.open("publish?template=reset"), t.Context()
	tx, err := d.Pool.Begin(ctx)
	d.Check(err)
	_, err = tx.Exec(ctx, `INSERT INTO drumbeat.templates (name, from_address, subject, text_body) VALUES ('reset', 'a@example.com', 'An engineer''s', 'Hi')`)
	d.Check(err)
	committed := make(chan error, 1)
	go func() {
		// It commits once the publishing waits for it.
		_, err := tx.Exec(ctx, `DO $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) LOOP PERFORM pg_sleep(0.01); END LOOP;
		END $$`)
		committed <- errors.Join(err, tx.Commit(ctx))
	}()
	agreed.send(http.StatusConflict)
	d.Check(<-committed)
	d.want(`SELECT subject, (SELECT count(*) FROM drumbeat.drafts) FROM drumbeat.templates`, "An engineer's 1")
}
