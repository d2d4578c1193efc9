package consent

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/postgres"
)

// Each table must be probed through its index, with or without statistics; a scan of 200,000 takes 50 ms or more.
// So the subqueries hide the arrays' size, and ORDER BY with a LIMIT that the planner cannot see
// (it is none) favours the index. The first condition spares an empty table its probes.
const refusalsSQL = `
	WITH suppressed AS (
		SELECT mailbox, reason FROM drumbeat.suppressions
		WHERE (SELECT true FROM drumbeat.suppressions ORDER BY mailbox LIMIT 1) AND mailbox = ANY ((SELECT $1::uuid[])::uuid[])
		ORDER BY mailbox LIMIT (SELECT NULL::bigint)
	), chosen AS (
		SELECT pseudonym, channel, topic, wanted FROM drumbeat.choices
		WHERE (SELECT true FROM drumbeat.choices ORDER BY pseudonym LIMIT 1) AND pseudonym = ANY ((SELECT $1 || $2::uuid[])::uuid[])
		ORDER BY pseudonym LIMIT (SELECT NULL::bigint))
	SELECT mailbox, reason <> 'unsubscribe' FROM suppressed WHERE $4 <> 'service' OR reason IN ('bounce', 'manual')
	UNION ALL
	SELECT pseudonym, false FROM (
		SELECT DISTINCT ON (pseudonym) pseudonym, wanted FROM chosen WHERE channel IN ('', $3) AND topic IN ('', $4)
		ORDER BY pseudonym, ` + narrowestFirst + `) narrowest
	WHERE $4 <> 'service' AND NOT wanted`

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
	// Not postgres.Often: a plan that was kept from when a table was empty would scan it after an import.
	rows, _ := s.Pool.Query(ctx, refusalsSQL, mailboxes, people, channel, topic)
	// Whoever is here is refused: as suppressed if true, and otherwise as unsubscribed.
	refused := map[[16]byte]bool{}
	var who [16]byte
	var suppressed bool
	_, err := pgx.ForEachRow(rows, []any{&who, &suppressed}, func() error {
		refused[who] = refused[who] || suppressed
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the suppressions and opt-outs: %w", err)
	}
	if len(refused) == 0 {
		return nil, nil
	}
	reasons := make([]string, len(recipients))
	for i := range recipients {
		suppressed, byMailbox := refused[recipients[i].Mailbox]
		if _, byPerson := refused[recipients[i].Person]; suppressed {
			reasons[i] = "suppressed"
		} else if byMailbox || byPerson {
			reasons[i] = "unsubscribed"
		}
	}
	return reasons, nil
}
