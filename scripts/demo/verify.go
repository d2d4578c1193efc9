package main

import (
	"fmt"
	"html"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

type mail struct {
	To, Subject, Text, HTML string
	FromName                string `json:"from_name"`
	FromAddress             string `json:"from_address"`
}

// showArrivals prints one message and the Slack report.
func showArrivals(t *servers.Script, box *servers.Sandbox) {
	messages := servers.Get[[]mail](box, "/api/messages?to="+url.QueryEscape(sampleAddress))
	posts := servers.Get[[]string](box, "/api/slack")
	if len(messages) != 1 || len(posts) != 1 || !strings.Contains(posts[0], campaign) {
		t.Fatalf("want one message to %s and one report, but there are %d messages, and Slack has %q", sampleAddress, len(messages), posts)
	}
	m := messages[0]
	heading("One of the messages")
	show(fmt.Sprintf("From:    %s <%s>\nTo:      %s\nSubject: %s\nText:    %s\nHTML:    %s", m.FromName, m.FromAddress, m.To, m.Subject, m.Text, m.HTML))
	heading("The report in Slack")
	show(html.UnescapeString(posts[0]))
}

const outcomesSQL = `
	SELECT o.outcome, o.reason, coalesce(u.email, ''), coalesce(nullif(u.name, ''), 'there')
	FROM drumbeat.run_status r, drumbeat.outcomes(r.run_id) o JOIN users u ON u.id::text = o.user_id
	WHERE r.state = 'done'`

// verify compares what the ledger says of each person with what the sandbox got.
func verify(site *servers.Site, box *servers.Sandbox) {
	messages := servers.Get[[]mail](box, fmt.Sprint("/api/messages?limit=", people))
	texts := map[string]string{}
	for _, m := range messages {
		texts[strings.ToLower(m.To)] = m.Text
	}
	var outcome, reason, address, name string
	var sent, skipped int
	rows, _ := site.DB.Query(site.Context(), outcomesSQL)
	_, err := pgx.ForEachRow(rows, []any{&outcome, &reason, &address, &name}, func() error {
		text := texts[strings.ToLower(address)]
		switch {
		case outcome == "sent" && strings.HasPrefix(text, "Hi "+name+", "):
			sent++
		case outcome == "skipped" && reason != "":
			skipped++
		default:
			return fmt.Errorf("%s at %q is %s (%s), and that mailbox got %q", name, address, outcome, reason, text)
		}
		return nil
	})
	site.Check(err)
	if sent != reachable || skipped != people-reachable || len(messages) != sent || len(texts) != sent {
		site.Fatalf("%d of %d people should have one message each, but the ledger has %d sent and %d skipped, and %d mailboxes got %d messages",
			reachable, people, sent, skipped, len(texts), len(messages))
	}
}
