package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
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
		LATERAL (SELECT now() - (0.9 * batches - n) * %d * interval '5 ms' AS at) turn
	WHERE b.id = numbered.id AND n <= 0.9 * batches`

func measureConsole(ctx context.Context, o options) error {
	if !o.given["users"] {
		o.users = 100_000
	}
	if !o.given["suppressed"] {
		o.suppressed = 0
	}
	return withSite(ctx, o, func(s *site) error { return s.besideLargeRun(ctx, o.batchSize) })
}

func (s *site) besideLargeRun(ctx context.Context, batchSize int) error {
	setting := fmt.Sprint("DRUMBEAT_BATCH_SIZE=", batchSize)
	if _, err := s.sendAll(ctx, s.users, []string{everyone}, "DRUMBEAT_PACE=off", setting); err != nil {
		return err
	}
	if err := s.reopenRun(ctx, max(largeRun/s.users, 1)); err != nil {
		return err
	}
	err := s.exec(ctx, fmt.Sprintf(spreadOutSQL, batchSize), `VACUUM ANALYZE drumbeat.batches`,
		`UPDATE drumbeat.runs SET started_at = now() - interval '25 hours'`,
		`UPDATE drumbeat.lanes SET next_call_at = now() + interval '1 hour'`)
	if err != nil {
		return err
	}
	var audience, skipped, failed, unknown, rows int
	err = s.DB.QueryRow(ctx, `SELECT audience, skipped, failed, unknown, (SELECT count(*) FROM drumbeat.batches) FROM drumbeat.run_status`).
		Scan(&audience, &skipped, &failed, &unknown, &rows)
	if err != nil {
		return err
	}
	key, err := s.Drumbeat(ctx, "keys", "create", "bench", "--role", "operator")
	if err != nil {
		return err
	}
	say("Beside an unfinished run of %d in %d rows, with %d skipped, %d failed and %d unknown:", audience, rows, skipped, failed, unknown)
	_, err = s.serveGateway(ctx, []string{setting}, func(ctx context.Context, gateway string) error {
		return s.timePages(ctx, gateway, strings.TrimSpace(key))
	})
	return err
}

func (s *site) timePages(ctx context.Context, gateway, key string) error {
	var userID, address string
	if err := s.DB.QueryRow(ctx, `SELECT id::text, email FROM users LIMIT 1`).Scan(&userID, &address); err != nil {
		return err
	}
	jar, _ := cookiejar.New(nil) // it never fails
	client := &http.Client{Jar: jar}
	ask := func(method, path, form, want string) error {
		request, err := http.NewRequestWithContext(ctx, method, gateway+path, strings.NewReader(form))
		if err != nil {
			return err
		}
		request.Header.Set("Origin", gateway)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), want)) {
			err = fmt.Errorf("%s answered %s, without %q", path, response.Status, want)
		}
		return err
	}
	if err := ask(http.MethodPost, "/console/sign-in", "key="+key, "Sign out"); err != nil {
		return err
	}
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
		times, err := timeEach(func(int) error { return ask(http.MethodGet, page.path, "", page.want) })
		if err != nil {
			return err
		}
		say("  %-19s %s", page.name, summary(times))
	}
	return nil
}
