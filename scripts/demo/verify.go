package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/scripts/internal/scratch"
)

const outcomesSQL = `
	SELECT o.outcome, o.reason, coalesce(u.email, ''), coalesce(nullif(u.name, ''), 'there')
	FROM drumbeat.run_status r, drumbeat.outcomes(r.run_id) o JOIN users u ON u.id::text = o.user_id
	WHERE r.state = 'done'`

// verify holds what the ledger says of each person against what the sandbox got.
func verify(ctx context.Context, site *scratch.Site, box *scratch.Sandbox) error {
	var messages []message
	if err := box.Get(ctx, fmt.Sprint("/api/messages?limit=", people), &messages); err != nil {
		return err
	}
	texts := map[string]string{}
	for _, m := range messages {
		texts[strings.ToLower(m.To)] = m.Text
	}
	var outcome, reason, address, name string
	var sent, skipped int
	rows, _ := site.DB.Query(ctx, outcomesSQL)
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
	if err == nil && (sent != reachable || skipped != people-reachable || len(messages) != sent || len(texts) != sent) {
		return fmt.Errorf("%d of %d people should have one message each, but the ledger has %d sent and %d skipped, and %d mailboxes got %d messages",
			reachable, people, sent, skipped, len(texts), len(messages))
	}
	return err
}
