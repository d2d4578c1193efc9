package consent

import (
	"context"
	"encoding/binary"
	"math/bits"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// A lane that looks up this many within busyWithin would otherwise spend much of its time in the indexes.
	busyLookUps = 50_000
	busyWithin  = 10 * time.Second
	// Fewer are as quick to look up, and a single message must not wait for a sieve to be made.
	fewestSieved = 100
	// After this a sieve is made anew, which drops what has been deleted.
	sieveLife = 10 * time.Minute
	// Larger tables, of some five million rows, would take too long to read while the lane waits.
	largestTables = 512 << 20
	// A row takes about 100 bytes, and so gets 25 bits or more: one in 700 then passes in vain.
	tableBytesPerBit = 4
	// More new rows than this at once, as from an import, end a sieve.
	mostCaughtUp = 100_000
)

// sieve is a Bloom filter of every pseudonym that has a suppression or a choice. It is never stale: before
// each use it takes in the rows of exactly those transactions which its last snapshot could not see.
type sieve struct {
	mu    sync.Mutex
	words []uint64
	// seen is that snapshot. serverStart tells a failover, after which transaction IDs may be used again.
	seen        string
	serverStart time.Time
	// Until restUntil no new one is made.
	restUntil, countedSince time.Time
	lookUps                 int
}

// narrow returns the pseudonyms that may have a row. While the lane is slow, or after any error, that is all of them.
func (s *sieve) narrow(ctx context.Context, pool *pgxpool.Pool, now time.Time, all postgres.UUIDs) postgres.UUIDs {
	if len(all) < fewestSieved {
		return all
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.countedSince) > busyWithin {
		s.countedSince, s.lookUps = now, 0
	}
	s.lookUps += len(all)
	if !now.Before(s.restUntil) {
		if s.words = nil; s.lookUps >= busyLookUps {
			s.restUntil = now.Add(sieveLife)
			s.load(ctx, pool)
		}
	}
	if s.words != nil && !s.catchUp(ctx, pool) {
		s.words = nil
	}
	if s.words == nil {
		return all
	}
	few := postgres.UUIDs{}
	for i := range all {
		if word, mask := s.place(all[i][:]); *word&mask == mask {
			few = append(few, all[i])
		}
	}
	return few
}

// place keeps a pseudonym's three bits in one word. A pseudonym is already a hash.
func (s *sieve) place(pseudonym []byte) (word *uint64, mask uint64) {
	word = &s.words[int(binary.BigEndian.Uint32(pseudonym))&(len(s.words)-1)]
	return word, 1<<(pseudonym[4]%64) | 1<<(pseudonym[5]%64) | 1<<(pseudonym[6]%64)
}

func (s *sieve) add(pseudonym []byte) {
	word, mask := s.place(pseudonym)
	*word |= mask
}

// load takes the snapshot first, so the rows that it then reads are all that the snapshot sees, or more.
func (s *sieve) load(ctx context.Context, pool *pgxpool.Pool) {
	ctx, cancel := context.WithTimeout(ctx, busyWithin)
	defer cancel()
	var size uint64
	err := pool.QueryRow(ctx, `SELECT pg_current_snapshot()::text, pg_postmaster_start_time(),
		pg_relation_size('drumbeat.suppressions') + pg_relation_size('drumbeat.choices')`).Scan(&s.seen, &s.serverStart, &size)
	if err != nil || size > largestTables {
		return
	}
	s.words = make([]uint64, 1<<max(bits.Len64(size/tableBytesPerBit/64), 16))
	rows, _ := pool.Query(ctx, `SELECT mailbox FROM drumbeat.suppressions UNION ALL SELECT pseudonym FROM drumbeat.choices`,
		pgx.QueryResultFormats{pgx.BinaryFormatCode})
	for rows.Next() {
		s.add(rows.RawValues()[0])
	}
	if rows.Err() != nil {
		s.words = nil
	}
}

const catchUpSQL = `
	SELECT pg_current_snapshot()::text, pg_postmaster_start_time(), string_agg(uuid_send(pseudonym), '')
	FROM drumbeat.pseudonyms_since($1::text::pg_snapshot, $2) pseudonym`

func (s *sieve) catchUp(ctx context.Context, pool *pgxpool.Pool) (ok bool) {
	var serverStart time.Time
	var added []byte
	err := postgres.Often{Pool: pool}.QueryRow(ctx, catchUpSQL, s.seen, mostCaughtUp).Scan(&s.seen, &serverStart, &added)
	for rest := added; len(rest) >= 16; rest = rest[16:] {
		s.add(rest)
	}
	return err == nil && serverStart.Equal(s.serverStart) && len(added)/16 < mostCaughtUp
}
