// Package access keeps the keys that callers of the gateway use, their sessions and their rate limits.
package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// KeptFor is how long a process caches a key, and so how soon one that is revoked stops.
const KeptFor = 5 * time.Second

// ErrNoSuchKey is for a wrong secret and a revoked key too, which callers must not be able to tell apart.
var ErrNoSuchKey = errors.New("the key or its secret is wrong, or it has been revoked")

// Key is a row of drumbeat.keys.
type Key struct {
	ID, Name  string
	Role      Role
	Rate      string
	CreatedAt time.Time
	RevokedAt *time.Time
	// The secret has 256 random bits, so a fast hash is enough.
	SecretHash []byte
	Limits
}

// Limits narrow what a Sender may do. The zero value is none.
type Limits struct {
	// UsersOnly refuses to, with which a key could mail anyone. The keys of the last release have it.
	UsersOnly bool
	// Templates, unless nil, are the only ones whose messages it may send, read and cancel.
	Templates []string
}

// Allows reports whether some templates are all within the limits.
func (l Limits) Allows(templates ...string) bool {
	return l.Templates == nil || !slices.ContainsFunc(templates, func(name string) bool { return !slices.Contains(l.Templates, name) })
}

// limited is the stored role of a Sender that has Templates. The last release would ignore those, and refuses this.
const limited = "limited"

const selectKeys = `SELECT id, name, CASE role WHEN '` + limited + `' THEN 'sender' ELSE role END, rate, created_at, revoked_at, secret_hash, NOT may_address, templates
	FROM drumbeat.keys `

// String names a key in a history. Several keys may have one name.
func (k Key) String() string { return k.Name + ", " + k.ID }

var keyID = lazyregexp.New(`^dk_[a-z2-7]{16}$`)

// Keys reads and changes them. Its methods may be called concurrently.
type Keys struct {
	Pool *pgxpool.Pool
	Now  func() time.Time

	cached cache.Cache[string, Key]
}

// Create returns a new key's ID and its secret, which is not stored. Several may have one name, as during a rotation.
func (k *Keys) Create(ctx context.Context, name string, role Role, rate pace.Pace) (id, secret string, err error) {
	return k.CreateWith(ctx, name, role, rate, Limits{})
}

// CreateWith is Create for a Sender that has limits.
func (k *Keys) CreateWith(ctx context.Context, name string, role Role, rate pace.Pace, limits Limits) (id, secret string, err error) {
	mayAddress := role == Sender && !limits.UsersOnly
	if role == Sender && limits.Templates != nil {
		role = limited
	}
	id, secret = "dk_"+strings.ToLower(rand.Text()[:16]), strings.ToLower(rand.Text()+rand.Text())
	_, err = k.Pool.Exec(ctx, `INSERT INTO drumbeat.keys (id, name, role, rate, created_at, secret_hash, may_address, templates) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		id, postgres.Storable(name), role, rate.String(), k.Now(), hashOf(secret), mayAddress, limits.Templates)
	if rule := postgres.Constraint(err); rule != "" {
		return "", "", errors.New(rule)
	}
	return id, secret, err
}

// List returns every key, oldest first.
func (k *Keys) List(ctx context.Context) ([]Key, error) {
	return postgres.Collect[Key](k.Pool.Query(ctx, selectKeys+`ORDER BY created_at, id`))
}

// Revoke ends the key with this ID, or the one live key with this name.
func (k *Keys) Revoke(ctx context.Context, idOrName string) (Key, error) {
	found, err := postgres.Collect[Key](k.Pool.Query(ctx, selectKeys+`WHERE id = $1 OR name = $1 AND revoked_at IS NULL`, postgres.Storable(idOrName)))
	switch {
	case err != nil:
		return Key{}, err
	case len(found) == 0:
		return Key{}, errors.New("no live key has that ID or name; to see them, run: drumbeat keys list")
	case len(found) > 1:
		return Key{}, fmt.Errorf("%d keys have that name; give the ID of one, from: drumbeat keys list", len(found))
	}
	_, err = k.Pool.Exec(ctx, `UPDATE drumbeat.keys SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL`, found[0].ID, k.Now())
	return found[0], err
}

// live returns a key that had not been revoked within KeptFor.
func (k *Keys) live(ctx context.Context, id string) (Key, error) {
	if !keyID.MatchString(id) {
		return Key{}, ErrNoSuchKey
	}
	return k.cached.Get(id, k.Now(), KeptFor, func() (Key, error) {
		rows, _ := k.Pool.Query(ctx, selectKeys+`WHERE id = $1 AND revoked_at IS NULL`, id)
		key, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Key])
		if errors.Is(err, pgx.ErrNoRows) {
			err = ErrNoSuchKey
		}
		return key, err
	})
}

// Verify returns the live key that has this secret.
func (k *Keys) Verify(ctx context.Context, id, secret string) (Key, error) {
	key, err := k.live(ctx, id)
	if err == nil && subtle.ConstantTimeCompare(hashOf(secret), key.SecretHash) != 1 {
		return Key{}, ErrNoSuchKey
	}
	return key, err
}
