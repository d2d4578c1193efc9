package consent

import (
	"context"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/postgres"
)

// The subqueries hide the arrays' size, or the planner would read a whole table
// of 200,000 for each batch. EXISTS spares an empty table its look-ups.
const refusalsSQL = `
	SELECT ARRAY(
		SELECT CASE WHEN reason = 'unsubscribe' THEN -place ELSE place END
		FROM unnest((SELECT $1::uuid[])) WITH ORDINALITY AS batch (mailbox, place) JOIN drumbeat.suppressions USING (mailbox)
		WHERE EXISTS (SELECT FROM drumbeat.suppressions) AND ($4 <> 'service' OR reason IN ('bounce', 'manual'))
		UNION ALL
		SELECT -((place - 1) % cardinality($1) + 1) FROM (
			SELECT DISTINCT ON (place) place, wanted
			FROM unnest((SELECT $1 || $2::uuid[])) WITH ORDINALITY AS batch (pseudonym, place) JOIN drumbeat.choices USING (pseudonym)
			WHERE EXISTS (SELECT FROM drumbeat.choices) AND $4 <> 'service' AND (channel = '' OR channel = $3) AND (topic = '' OR topic = $4)
			ORDER BY place, ` + narrowestFirst + `) narrowest
		WHERE NOT wanted)`

// Refusals returns why each recipient must not get a message, or "", in one query. It is nil when all may.
func (s *Store) Refusals(ctx context.Context, channel, topic string, recipients []message.Recipient) ([]string, error) {
	mailboxes, people := make(postgres.UUIDs, len(recipients)), postgres.UUIDs{}
	for i := range recipients {
		mailboxes[i] = recipients[i].Mailbox
	}
	if topic != message.ServiceTopic {
		people = make(postgres.UUIDs, len(recipients))
		for i := range recipients {
			people[i] = recipients[i].Person
		}
	}
	// Places count from 1, and are negative for someone who has unsubscribed.
	var places []int
	if err := (postgres.Often{Pool: s.Pool}).QueryRow(ctx, refusalsSQL, mailboxes, people, channel, topic).Scan(&places); err != nil {
		return nil, fmt.Errorf("cannot read the suppressions and opt-outs: %w", err)
	}
	if len(places) == 0 {
		return nil, nil
	}
	reasons := make([]string, len(recipients))
	for _, place := range places {
		if place > 0 {
			reasons[place-1] = "suppressed"
		} else if reasons[-place-1] == "" {
			reasons[-place-1] = "unsubscribed"
		}
	}
	return reasons, nil
}
