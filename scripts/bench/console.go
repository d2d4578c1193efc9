package main

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	largeRun = 20_000_000
	// Fewer users than the default give a smaller run, for a quick look.
	mostCopies    = 200
	pastCampaigns = 200
	pageTarget    = 200 * time.Millisecond
)

// Of the batches that were added, nine in ten have gone, at the default pace. They skipped 2%, and some failed or are unknown.
const spreadOutSQL = `
	UPDATE drumbeat.batches b SET called_at = at, closed_at = at, size = cardinality(user_ids) * 49 / 50,
		skipped = cardinality(user_ids) / 50, skipped_ids = user_ids[:cardinality(user_ids) / 50],
		skipped_reasons = ARRAY(SELECT ('{no_address,suppressed,unsubscribed}'::text[])[1 + (hashint8(n * i) & 255) %% 3]
			FROM generate_series(1, cardinality(user_ids) / 50) i),
		(state, reason) = (SELECT
		CASE WHEN n %% 1000 = 1 THEN 'failed' WHEN n %% 2000 = 2 THEN 'unknown' ELSE 'sent' END,
		CASE WHEN n %% 1000 = 1 OR n %% 2000 = 2 THEN 'an error, number ' || n ELSE 'accepted' END)
	FROM (SELECT id, row_number() OVER (ORDER BY id) AS n, count(*) OVER () AS batches FROM drumbeat.batches) numbered,
		LATERAL (SELECT now() - (0.9 * batches - n) * %d * interval '5 ms' AS at) called
	WHERE b.id = numbered.id AND n <= 0.9 * batches`

// The large run and a recurring campaign each begin a sequence, whose steps are not due yet.
const addStepsSQL = `
	INSERT INTO drumbeat.campaigns (name, topic, follows, follow_after, from_address, subject, html_body)
	SELECT name || '-step-' || n, topic, name, n * interval '40 days', from_address, subject, html_body
	FROM drumbeat.campaigns, generate_series(1, 3) n WHERE name IN ('bench-1', 'past-7')`

func measureConsole(t *servers.Script, o options) {
	s := seededSite(t, o)
	setting := fmt.Sprint("DRUMBEAT_BATCH_SIZE=", o.batchSize)
	s.prepare(s.users, everyone)
	s.Exec(`UPDATE drumbeat.campaigns SET variants = '{"a": {}, "b": {"subject": "Our terms change soon"}}', track_opens = true`)
	s.serveUntilIdle("DRUMBEAT_PACE=off", setting)
	s.checkSent()
	s.reopenRun(min(max(largeRun/s.users, 1), mostCopies))
	s.Exec(fmt.Sprintf(spreadOutSQL, o.batchSize))
	s.Exec(`VACUUM ANALYZE drumbeat.batches`)
	s.Exec(`UPDATE drumbeat.runs SET started_at = now() - interval '25 hours'`)
	s.delayNextCall(time.Hour)
	var audience, skipped, failed, unknown, rows int
	s.Scan(`SELECT audience, skipped, failed, unknown, (SELECT count(*) FROM drumbeat.batches) FROM drumbeat.run_status`,
		&audience, &skipped, &failed, &unknown, &rows)
	s.addPastRuns(100 * o.runs)
	s.Exec(addStepsSQL)
	key := s.createKey("--role", "operator")
	say("Beside an unfinished run of %d in %d rows, with %d skipped, %d failed and %d unknown, and %d finished runs:",
		audience, rows, skipped, failed, unknown, 100*o.runs)
	s.sink.expect(expected{})
	serve, gateway := s.startGateway(setting)
	operator := servers.SignIn(t, gateway, key)
	s.writeDrafts(serve, operator)
	s.timePages(operator, 100*o.runs)
	s.timeLookUps(operator, audience)
	s.stopServe(serve)
	s.checkIdle()
}

// addPastRuns gives each run one batch of up to 100 people, and so each of those people a twentieth of the runs.
func (s *site) addPastRuns(runs int) {
	s.copyRows("drumbeat.campaigns", map[string]string{"name": `'past-' || n`, "send_at": "NULL", "variants": "NULL", "cron": "'0 0 29 2 *'"},
		fmt.Sprintf(`generate_series(1, %d) n`, pastCampaigns))
	const at = `original.scheduled_for - n * interval '4 minutes'`
	s.copyRows("drumbeat.runs", map[string]string{
		"campaign_id": "c.id", "campaign": "c.name", "state": "'done'", "audience": "100", "sent": "100", "skipped": "0",
		"scheduled_for": at, "started_at": at, "finished_at": at,
	}, fmt.Sprintf(`generate_series(%d, 1, -1) n JOIN drumbeat.campaigns c ON c.name = 'past-' || 1 + n %% %d ORDER BY n DESC`, runs, pastCampaigns))
	s.copyRows("drumbeat.batches", map[string]string{
		"run_id": "run.id", "state": "'sent'", "reason": "'accepted'", "size": "least(cardinality(original.user_ids), 100)", "user_ids": "original.user_ids[:100]",
		"skipped": "0", "skipped_ids": "'{}'", "skipped_reasons": "'{}'", "call_id": "NULL",
	}, `drumbeat.runs run WHERE run.id > 1 AND original.id = 1 + run.id % 20`)
	s.Exec(`INSERT INTO drumbeat.fate_counts (run_id, fate, slot, people) SELECT id, fate, 0, 90 / fate FROM drumbeat.runs, unnest('{1,2,6,7}'::int[]) fate WHERE id > 1`)
}

// newsletterDraft is 60 KB in 30 sections, each with a condition and a link that the plan does not fetch.
var newsletterDraft = strings.Repeat(body(`{% if name %}{{ name }}{% else %}reader{% endif %}, see <a href="mailto:news@example.com">what is new</a>`), 30)

// writeDrafts leaves more drafts than a page holds, and one of the large run's campaign with its plan.
func (s *site) writeDrafts(serve *servers.Process, operator *servers.Console) {
	for n := range 30 {
		operator.Open("/console/drafts")
		operator.Submit("create", url.Values{"called": {fmt.Sprint("draft-", n)}, "channel": {"email"}})
	}
	operator.Open("/console/edit?name=bench-1")
	operator.Submit("edit", url.Values{"text.html_body": {newsletterDraft}, "do": {"review"}})
	operator.Submit("plan", url.Values{})
	serve.Await("the draft's plan", func() bool {
		return servers.Value[bool](s.Site, `SELECT EXISTS (SELECT FROM drumbeat.plans WHERE counted_at IS NOT NULL)`)
	})
}

// timePage fails unless each answer has a text.
func (s *site) timePage(name, want string, load func() string) {
	times := timesOf(samples, func(int) {
		if !strings.Contains(load(), want) {
			s.Fatalf("the page %q answered without %q", name, want)
		}
	})
	say("  %-26s %s", name, medianAgainst(times, pageTarget))
}

func (s *site) timePages(operator *servers.Console, runs int) {
	var userID, address string
	s.Scan(`SELECT id::text, email FROM users WHERE id::text = (SELECT user_ids[50] FROM drumbeat.batches WHERE id = 1)`, &userID, &address)
	for _, page := range []struct{ name, path, want string }{
		{"overview", "/console/", "bench-1"},
		{"runs", "/console/runs", "past-"},
		{"runs, searched", "/console/runs?q=bench-1&state=unfinished", "bench-1"},
		{"runs, the last page", fmt.Sprint("/console/runs?runs=", runs/40), "past-"},
		{"campaigns", "/console/campaigns", "Next"},
		{"campaigns, searched", "/console/campaigns?q=past-17", "past-170"},
		{"a finished run", "/console/run?id=2", "past-"},
		{"a recurring campaign", "/console/campaign?name=past-7", "past-7"},
		{"its trend", "/console/results?name=past-7", "Trend"},
		{"an experiment's results", "/console/results?name=bench-1", "95%"},
		{"a sequence's funnel", "/console/results?name=bench-1-step-2", "bench-1-step-3"},
		{"run", "/console/run?id=1", "As a table"},
		{"run, skips counted", "/console/run?id=1&skips=counted", "no_address"},
		{"campaign", "/console/campaign?name=bench-1&as=" + userID, address},
		{"preview", "/console/preview?name=bench-1&as=" + userID, "Hello"},
		{"person, by ID", "/console/person?q=" + userID, "past-"},
		{"why not", "/console/why?name=bench-1&q=" + userID, "in its audience"},
		{"forget", "/console/forget?user=" + userID, "Forget them"},
		{"pause all", "/console/pause-all", "Pause 1 run"},
		{"pace", "/console/pace?lane=email&to=1/1s", "Set it to"},
		{"look again", "/console/look-again?id=1", "Look for"},
		{"cancel", "/console/cancel?id=1", "Cancel for"},
		{"redrive", "/console/redrive?id=1", "Send again to"},
		{"resume", "/console/resume?id=1", "bench-1"},
		{"leave the unknown", "/console/leave?id=1", "bench-1"},
		{"close dead letters", "/console/close-letters?id=1", "letters"},
		{"choose a winner", "/console/winner?id=1&variant=b", "bench-1"},
		{"lift a suppression", "/console/lift?address=" + url.QueryEscape(address), "uppress"},
		{"drafts", "/console/drafts", "draft-29"},
		{"editor, with 60 KB", "/console/edit?name=bench-1&as=" + userID, address},
		{"its preview", "/console/proof?name=bench-1&as=" + userID, "what is new"},
		{"its review and plan", "/console/review?name=bench-1", "would get it"},
		{"publish", "/console/publish?name=bench-1", "Publish only"},
		{"copy", "/console/copy?name=bench-1", "Copy"},
		{"discard", "/console/discard?name=bench-1", "Discard"},
		{"testers", "/console/testers", "Testers"},
		{"the failed as CSV", "/console/recipients.csv?id=1&outcome=failed", "an error"},
		{"metrics", "/metrics", "drumbeat_run_people{"},
	} {
		s.timePage(page.name, page.want, func() string { return operator.Open(page.path) })
	}
	operator.Open("/console/edit?name=bench-1&as=" + userID)
	s.timePage("saving as one types", address, func() string {
		return operator.Submit("edit", url.Values{"text.html_body": {fmt.Sprint(newsletterDraft, time.Now())}, "as": {userID}, "do": {"stay"}})
	})
}

// This is apart from the long insert, during which its locks would keep the sender from reading anyone.
const addPhonesSQL = `
	ALTER TABLE users ADD phone text;
	CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name, phone FROM users`

const moreContactsSQL = `
	INSERT INTO users SELECT %s, 'user' || n || '@example.com', 'User', '+8210' || 20000000 + n FROM generate_series(%d::bigint, %d) n;
	ANALYZE users`

// timeLookUps adds so many contacts that there are more than people, and finds the last without the guide's indexes and with them.
func (s *site) timeLookUps(operator *servers.Console, people int) {
	last := people + 1
	s.Exec(addPhonesSQL)
	s.Exec(fmt.Sprintf(moreContactsSQL, idKinds[s.ids].ofN, s.users+1, last))
	address, number := fmt.Sprint("user", last, "@example.com"), fmt.Sprint("+8210", 20_000_000+last)
	lookUp := func(typed string) string { return operator.Open("/console/person?q=" + url.QueryEscape(typed)) }
	say("Among %d contacts:", last)
	for name, typed := range map[string]string{"address": address, "number": number} {
		began, outcome := time.Now(), "found"
		if strings.Contains(lookUp(typed), "Index the look-up") {
			outcome = "stopped, with the advice to index it"
		}
		say("  %-26s %.0f ms; %s", "by "+name+", with no index", milliseconds(time.Since(began)), outcome)
	}
	guide := servers.Must(os.ReadFile("docs/guides/console.md"))
	for _, statement := range regexp.MustCompile(`(CREATE INDEX|ANALYZE) [^;]+`).FindAllString(string(guide), -1) {
		s.Exec(statement)
	}
	s.timePage("by address, indexed", number[1:], func() string { return lookUp(address) })
	s.timePage("by number, indexed", address, func() string { return lookUp(number) })
}
