// Package frontier is the crawler's state in PostgreSQL: what is to be fetched, what
// has been seen, and whose turn it is at each host. Any number of workers share it.
//
// A worker claims turns, makes one request in each, and records them in an Update.
// A turn that is never recorded lapses, and its page is claimed again.
// Locks are taken in one order: source, crawl, host, page.
package frontier

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
)

// Frontier reads and changes the crawler's tables.
type Frontier struct {
	Pool  *pgxpool.Pool
	Clock clock.Clock

	seen seenFilter
}

// Key is a hash of a URL, of a content or of a feed's ID.
type Key = [16]byte

// keyOf keeps crawls apart, so that a key needs no second column in its index.
func keyOf(crawlID int64, text string) Key {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, uint64(crawlID)), text...))
	return Key(sum[:])
}
