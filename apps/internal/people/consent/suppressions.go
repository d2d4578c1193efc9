package consent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Suppressed is one reason not to send to one address.
type Suppressed struct {
	// Address is empty once its owner has been forgotten.
	Address message.Address
	// Channel defaults to email.
	Channel string
	Reason  message.Suppression
	// Source is webhook, provider, command, import or sync.
	Source, Detail string
	// At defaults to now.
	At time.Time
	// AtOrLater says that At may be earlier than the opt-out, which therefore outweighs every choice so far.
	AtOrLater bool
	// Person is who was being mailed, if that is known.
	Person message.Pseudonym
}

// LongestDetail is how many characters of a detail are kept.
const LongestDetail = 500

// A row that is there stays as it is, so an address that was forgotten does not come back.
const suppressSQL = `
	INSERT INTO drumbeat.suppressions (mailbox, reason, address, person, source, detail, created_at, channel, renewed_at)
	SELECT mailbox, reason, address, nullif(person, '00000000-0000-0000-0000-000000000000'), source, nullif(left(detail, $8), ''),
		coalesce(at, $10), channel, least(stated_at, clock_timestamp())
	FROM unnest($1::uuid[], $2::text[], $3::text[], $4::uuid[], $5::text[], $6::text[], $7::timestamptz[], $9::text[], $11::timestamptz[])
		AS new (mailbox, reason, address, person, source, detail, at, channel, stated_at)
	ORDER BY mailbox, reason
	ON CONFLICT DO NOTHING`

// An unsubscribe that is there may have been lifted by a later choice, so one that is later still must count afresh.
const renewUnsubscribesSQL = `
	UPDATE drumbeat.suppressions s SET renewed_at = given.at FROM (
		SELECT mailbox, max(least(at, clock_timestamp())) AS at FROM unnest($1::uuid[], $2::text[], $3::timestamptz[]) AS given (mailbox, reason, at)
		WHERE reason = 'unsubscribe' GROUP BY mailbox) given
	WHERE s.mailbox = given.mailbox AND s.reason = 'unsubscribe' AND s.renewed_at < given.at`

// Suppress stores entries on db, a pool or a transaction. It returns how many were new.
func (s *Store) Suppress(ctx context.Context, db postgres.Querier, entries ...Suppressed) (added int64, err error) {
	pseudonyms, err := s.Pseudonyms(ctx)
	if err != nil {
		return 0, err
	}
	var (
		mailboxes, people                              postgres.UUIDs
		reasons, addresses, sources, details, channels []string
		times, stated                                  []*time.Time
	)
	for _, e := range entries {
		mailboxes, people = append(mailboxes, pseudonyms.OfMailbox(e.Address)), append(people, e.Person)
		reasons, addresses = append(reasons, string(e.Reason)), append(addresses, postgres.Storable(string(e.Address)))
		sources, details, times = append(sources, e.Source), append(details, postgres.Storable(e.Detail)), append(times, unlessZero(e.At))
		if e.AtOrLater {
			e.At = time.Time{}
		}
		stated = append(stated, unlessZero(e.At))
		channels = append(channels, cmp.Or(e.Channel, channel.Default))
	}
	tag, err := db.Exec(ctx, suppressSQL, mailboxes, reasons, addresses, people, sources, details, times, LongestDetail, channels, s.Now(), stated)
	if err == nil && tag.RowsAffected() < int64(len(entries)) && slices.Contains(reasons, string(message.ForUnsubscribe)) {
		_, err = db.Exec(ctx, renewUnsubscribesSQL, mailboxes, reasons, stated)
	}
	if err != nil {
		return 0, fmt.Errorf("store suppressions: %w", err)
	}
	return tag.RowsAffected(), redateDeadTokens(ctx, db, pseudonyms, entries)
}

// SuppressionsOf returns the entries of some mailboxes and people, oldest first.
func (s *Store) SuppressionsOf(ctx context.Context, pseudonyms ...message.Pseudonym) (found []Suppressed, err error) {
	err = s.eachSuppressed(ctx, `mailbox = ANY ($1) OR person = ANY ($1)`, []any{uuids(pseudonyms)}, func(e Suppressed) error {
		found = append(found, e)
		return nil
	})
	return found, err
}

// EachSuppressed streams a channel's entries with one reason, or all of them if it is empty, oldest first.
func (s *Store) EachSuppressed(ctx context.Context, channel string, reason message.Suppression, do func(Suppressed) error) error {
	return s.eachSuppressed(ctx, `channel = $1 AND $2 IN ('', reason)`, []any{channel, string(reason)}, do)
}

// OptIn drops an address's unsubscribe, and leaves its other entries.
func (s *Store) OptIn(ctx context.Context, db postgres.Querier, mailbox message.Pseudonym) error {
	_, err := db.Exec(ctx, `DELETE FROM drumbeat.suppressions WHERE mailbox = $1 AND reason = 'unsubscribe'`, [16]byte(mailbox))
	return err
}

// Unsuppress drops an address's entries, even if its owner has been forgotten, and returns their reasons.
func (s *Store) Unsuppress(ctx context.Context, address message.Address) (reasons []string, err error) {
	return s.unsuppress(ctx, s.Pool, address, `true`)
}

// UnsuppressFor is Unsuppress on db, a pool or a transaction, for the entries that have one of some reasons.
func (s *Store) UnsuppressFor(ctx context.Context, db postgres.Querier, address message.Address, reasons []string) ([]string, error) {
	return s.unsuppress(ctx, db, address, `reason = ANY ($2)`, reasons)
}

func (s *Store) unsuppress(ctx context.Context, db postgres.Querier, address message.Address, condition string, args ...any) (reasons []string, err error) {
	pseudonyms, err := s.Pseudonyms(ctx)
	if err != nil {
		return nil, err
	}
	err = db.QueryRow(ctx, `
		WITH dropped AS (DELETE FROM drumbeat.suppressions WHERE mailbox = $1 AND `+condition+` RETURNING reason)
		SELECT array(SELECT reason FROM dropped ORDER BY reason)`, append([]any{[16]byte(pseudonyms.OfMailbox(address))}, args...)...).Scan(&reasons)
	if err != nil {
		return nil, fmt.Errorf("remove suppressions: %w", err)
	}
	return reasons, nil
}

func (s *Store) eachSuppressed(ctx context.Context, condition string, arguments []any, do func(Suppressed) error) error {
	var e Suppressed
	rows, _ := s.Pool.Query(ctx, `SELECT coalesce(address, ''), channel, reason, source, coalesce(detail, ''), created_at
		FROM drumbeat.suppressions WHERE `+condition+` ORDER BY created_at, address, reason`, arguments...)
	_, err := pgx.ForEachRow(rows, []any{&e.Address, &e.Channel, &e.Reason, &e.Source, &e.Detail, &e.At}, func() error { return do(e) })
	return err
}
