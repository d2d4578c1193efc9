package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// MostTesters bounds drumbeat.testers.
const MostTesters = 100

// Testers keeps those whom an author may send a test to.
type Testers struct{ *shared }

// Tester is a row of drumbeat.testers.
type Tester struct {
	// Recipient is an address or, on a channel that has none, a user ID.
	Channel, Recipient, AddedBy string
	AddedAt                     time.Time
}

// On lists a channel's or, when channel is empty, all.
func (l Testers) On(ctx context.Context, channel string) ([]Tester, error) {
	rows := query[Tester](ctx, l.pool, `SELECT channel, recipient, added_by, added_at FROM drumbeat.testers WHERE $1 IN ('', channel) ORDER BY 1, 2`, channel)
	return rows.all, wrap(rows.err, "list the testers")
}

// Add does nothing for one who is listed.
func (l Testers) Add(ctx context.Context, by Actor, channel, recipient string) error {
	return l.change(ctx, by, "tester added", channel, func(tx pgx.Tx) error {
		var others int
		err := tx.QueryRow(ctx, `INSERT INTO drumbeat.testers VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING (SELECT count(*) FROM drumbeat.testers)`,
			channel, recipient, by.Name, l.now()).Scan(&others)
		if others >= MostTesters {
			return fmt.Errorf("there are already %d testers, which is the limit; remove one", MostTesters)
		}
		return err
	})
}

// Remove does nothing for one who is not listed.
func (l Testers) Remove(ctx context.Context, by Actor, channel, recipient string) error {
	return l.change(ctx, by, "tester removed", channel, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `DELETE FROM drumbeat.testers WHERE channel = $1 AND recipient = $2 RETURNING true`, channel, recipient).Scan(nil)
	})
}

// change records an action unless it finds no row. The record names no recipient.
func (l Testers) change(ctx context.Context, by Actor, action, channel string, do func(pgx.Tx) error) error {
	return l.inTx(ctx, func(tx pgx.Tx) error {
		if err := do(tx); err != nil {
			return noRowsAs(nil, err)
		}
		_, err := l.runs().By(by).recordAction(ctx, tx, Run{}, action, "for "+channel)
		return err
	})
}
