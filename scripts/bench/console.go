package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const largeRun = 20_000_000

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
	s.reopenRun(max(largeRun/s.users, 1))
	s.Exec(fmt.Sprintf(spreadOutSQL, o.batchSize))
	s.Exec(`VACUUM ANALYZE drumbeat.batches`)
	s.Exec(`UPDATE drumbeat.runs SET started_at = now() - interval '25 hours'`)
	s.Exec(`UPDATE drumbeat.lanes SET next_call_at = now() + interval '1 hour'`)
	var audience, skipped, failed, unknown, rows int
	s.Scan(`SELECT audience, skipped, failed, unknown, (SELECT count(*) FROM drumbeat.batches) FROM drumbeat.run_status`,
		&audience, &skipped, &failed, &unknown, &rows)
	key := s.createKey("--role", "operator")
	say("Beside an unfinished run of %d in %d rows, with %d skipped, %d failed and %d unknown:", audience, rows, skipped, failed, unknown)
	serve, gateway := s.startGateway(setting)
	s.timePages(gateway, key)
	s.stopServe(serve)
}

func (s *site) timePages(gateway, key string) {
	var userID, address string
	s.Scan(`SELECT id::text, email FROM users LIMIT 1`, &userID, &address)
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
		{"run", "/console/run?id=1", "As a table"},
		{"run, skips counted", "/console/run?id=1&skips=counted", "no_address"},
		{"campaign", "/console/campaign?name=bench-1&as=" + userID, address},
		{"preview", "/console/preview?name=bench-1&as=" + userID, "Hello"},
		{"person, by ID", "/console/person?q=" + userID, "bench-1"},
		{"person, by address", "/console/person?q=" + url.QueryEscape(address), "bench-1"},
		{"cancel", "/console/cancel?id=1", "Cancel for"},
		{"redrive", "/console/redrive?id=1", "Send again to"},
		{"the failed as CSV", "/console/recipients.csv?id=1&outcome=failed", "an error"},
		{"metrics", "/metrics", "drumbeat_run_people{"},
	} {
		say("  %-19s %s", page.name, timeEach(func(int) { ask(http.MethodGet, page.path, "", page.want) }))
	}
}
