package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	largeRun = 20_000_000
	// Fewer users than the default give a smaller run, for a quick look.
	mostCopies    = 200
	pastCampaigns = 200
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

func measureConsole(t *servers.Script, o options) {
	s := seededSite(t, o)
	setting := fmt.Sprint("DRUMBEAT_BATCH_SIZE=", o.batchSize)
	s.sendAll(s.users, []string{everyone}, "DRUMBEAT_PACE=off", setting)
	s.reopenRun(min(max(largeRun/s.users, 1), mostCopies))
	s.Exec(fmt.Sprintf(spreadOutSQL, o.batchSize))
	s.Exec(`VACUUM ANALYZE drumbeat.batches`)
	s.Exec(`UPDATE drumbeat.runs SET started_at = now() - interval '25 hours'`)
	s.Exec(`UPDATE drumbeat.lanes SET next_call_at = now() + interval '1 hour'`)
	var audience, skipped, failed, unknown, rows int
	s.Scan(`SELECT audience, skipped, failed, unknown, (SELECT count(*) FROM drumbeat.batches) FROM drumbeat.run_status`,
		&audience, &skipped, &failed, &unknown, &rows)
	s.addPastRuns(100 * o.runs)
	key := s.createKey("--role", "operator")
	say("Beside an unfinished run of %d in %d rows, with %d skipped, %d failed and %d unknown, and %d finished runs:",
		audience, rows, skipped, failed, unknown, 100*o.runs)
	serve, gateway := s.startGateway(setting)
	s.timePages(gateway, key, 100*o.runs)
	s.stopServe(serve)
}

// addPastRuns gives each run one batch of up to 100 people, and so each of those people a twentieth of the runs.
func (s *site) addPastRuns(runs int) {
	s.copyRows("drumbeat.campaigns", map[string]string{"name": `'past-' || n`, "send_at": "NULL"}, fmt.Sprintf(`generate_series(1, %d) n`, pastCampaigns))
	const at = `original.scheduled_for - n * interval '4 minutes'`
	s.copyRows("drumbeat.runs", map[string]string{
		"campaign_id": "c.id", "campaign": "c.name", "state": "'done'", "audience": "100", "sent": "100", "skipped": "0",
		"scheduled_for": at, "started_at": at, "finished_at": at,
	}, fmt.Sprintf(`generate_series(%d, 1, -1) n JOIN drumbeat.campaigns c ON c.name = 'past-' || 1 + n %% %d ORDER BY n DESC`, runs, pastCampaigns))
	s.copyRows("drumbeat.batches", map[string]string{
		"run_id": "run.id", "state": "'sent'", "reason": "'accepted'", "size": "least(cardinality(original.user_ids), 100)", "user_ids": "original.user_ids[:100]",
		"skipped": "0", "skipped_ids": "'{}'", "skipped_reasons": "'{}'", "call_id": "NULL",
	}, `drumbeat.runs run WHERE run.id > 1 AND original.id = 1 + run.id % 20`)
}

func (s *site) timePages(gateway, key string, runs int) {
	var userID, address string
	s.Scan(`SELECT id::text, email FROM users WHERE id::text = (SELECT user_ids[50] FROM drumbeat.batches WHERE id = 3)`, &userID, &address)
	client := servers.Client{Header: map[string]string{"Origin": gateway, "Authorization": "Bearer " + key}, Status: http.StatusOK}
	client.HTTP.Jar, _ = cookiejar.New(nil) // it never fails
	ask := func(method, path, form, want string) {
		if body := servers.Must(client.Do(s.Context(), method, gateway+path, form)); !bytes.Contains(body, []byte(want)) {
			s.Fatalf("%s answered without %q", path, want)
		}
	}
	ask(http.MethodPost, "/console/sign-in", "key="+key, "Sign out")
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
		{"run", "/console/run?id=1", "As a table"},
		{"run, skips counted", "/console/run?id=1&skips=counted", "no_address"},
		{"campaign", "/console/campaign?name=bench-1&as=" + userID, address},
		{"preview", "/console/preview?name=bench-1&as=" + userID, "Hello"},
		{"person, by ID", "/console/person?q=" + userID, "past-"},
		{"person, by address", "/console/person?q=" + url.QueryEscape(address), "past-"},
		{"why not", "/console/why?name=bench-1&q=" + userID, "in its audience"},
		{"forget", "/console/forget?user=" + userID, "Forget them"},
		{"pause all", "/console/pause-all", "Pause 1 run"},
		{"pace", "/console/pace?lane=email&to=1/1s", "Set it to"},
		{"look again", "/console/look-again?id=1", "Look for"},
		{"cancel", "/console/cancel?id=1", "Cancel for"},
		{"redrive", "/console/redrive?id=1", "Send again to"},
		{"the failed as CSV", "/console/recipients.csv?id=1&outcome=failed", "an error"},
		{"metrics", "/metrics", "drumbeat_run_people{"},
	} {
		say("  %-21s %s", page.name, timeEach(func(int) { ask(http.MethodGet, page.path, "", page.want) }))
	}
}
