package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// Every tenth surname has an apostrophe, so that column differs between the HTML and the text.
const tenColumnsSQL = `
	DROP VIEW drumbeat_contacts;
	CREATE VIEW drumbeat_contacts AS SELECT id AS user_id, email, split_part(name, ' ', 1) AS v0,
		CASE WHEN hashtext(email) % 10 = 0 THEN 'O''' ELSE '' END || split_part(name, ' ', 2) AS v1, 'City ' || left(md5(email), 4) AS v2,
		'plan-' || left(md5(name), 3) AS v3, abs(hashtext(email) % 10000) AS v4, upper(left(md5(email || 5), 8)) AS v5,
		date '2026-01-01' + hashtext(email) % 300 AS v6, 'Product ' || left(md5(email || 7), 6) AS v7,
		abs(hashtext(email || 8) % 10000) / 100.0::float AS v8, 'Store ' || left(md5(email || 9), 4) AS v9
	FROM users`

// measureCallSize weighs what each person adds to a marketing call that has ten variables and the link in both bodies, and one in the subject.
func measureCallSize(t *servers.Script, o options) {
	s := seededSite(t, o)
	s.Exec(tenColumnsSQL)
	var placeholders strings.Builder
	placeholders.WriteString("{{ unsubscribe_url }}")
	for i := range 10 {
		fmt.Fprintf(&placeholders, " {{ v%d }}", i)
	}
	weigh := func() float64 {
		bytes, people := 0, 0
		s.asks.inspect = func(_ time.Time, form map[string][]byte, recipients []int) error {
			bytes, people = bytes+len(form["to"])+len(form["recipient-variables"]), people+len(recipients)
			return nil
		}
		s.prepare(o.users, everyone)
		s.Exec(`UPDATE drumbeat.campaigns SET subject = 'Hello {{ v0 }}', html_body = $1, text_body = $2`, body(placeholders.String()), placeholders.String())
		s.serveUntilIdle("DRUMBEAT_PACE=off")
		s.checkSent()
		return float64(bytes) / float64(people)
	}
	now := weigh()
	say("Bytes a person in a marketing call with 10 variables:  %.0f; everyone arrived exactly once", now)
	s.asRelease(func() {
		before := weigh()
		say("  the release's:  %.0f, so %.2fx; %s", before, now/before, against("0.5x", now <= before/2))
	})
}
