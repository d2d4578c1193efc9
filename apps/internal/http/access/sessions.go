package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// SessionLife is how long a sign-in lasts.
const SessionLife = 12 * time.Hour

var signInLimit = pace.Pace{Count: 10, Period: 10 * time.Minute}

// TakeSignIn counts an attempt to sign in, and returns how long to wait if there have been too many.
//
// Everyone behind one proxy is one client. So a client has a bucket for each live key, and one
// for all else: a stranger, who knows no key's ID, can lock out only other strangers.
func (k *Keys) TakeSignIn(ctx context.Context, client, id string) (wait time.Duration, err error) {
	key, err := k.live(ctx, id)
	if err != nil && !errors.Is(err, ErrNoSuchKey) {
		return 0, err
	}
	wait, err = k.take(ctx, fmt.Sprintf("sign-in:%.16x", hashOf(client+" "+key.ID)), signInLimit)
	if wait > 0 || err != nil {
		return wait, err
	}
	// Only a sign-in makes sessions and these buckets, so it also prunes them. A full bucket is the same as none.
	_, err = k.Pool.Exec(ctx, `
		WITH ended AS (DELETE FROM drumbeat.sessions WHERE token_hash IN (
			SELECT token_hash FROM drumbeat.sessions WHERE expires_at <= $1 FOR UPDATE SKIP LOCKED))
		DELETE FROM drumbeat.buckets WHERE name IN (
			SELECT name FROM drumbeat.buckets WHERE name LIKE 'sign-in:%' AND full_at <= $1 FOR UPDATE SKIP LOCKED)`, k.Now())
	return 0, err
}

func hashOf(token string) []byte {
	hash := sha256.Sum256([]byte(token))
	return hash[:]
}

// StartSession returns the token of a new session, which is not stored.
func (k *Keys) StartSession(ctx context.Context, key Key) (token string, err error) {
	token = rand.Text() + rand.Text()
	_, err = k.Pool.Exec(ctx, `INSERT INTO drumbeat.sessions (token_hash, key_id, expires_at) VALUES ($1, $2, $3)`,
		hashOf(token), key.ID, k.Now().Add(SessionLife))
	return token, err
}

// Session returns the live key of a session that has not ended, or else ErrNoSuchKey.
func (k *Keys) Session(ctx context.Context, token string) (Key, error) {
	var id string
	err := k.Pool.QueryRow(ctx, `SELECT key_id FROM drumbeat.sessions WHERE token_hash = $1 AND expires_at > $2`, hashOf(token), k.Now()).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		return Key{}, ErrNoSuchKey
	} else if err != nil {
		return Key{}, fmt.Errorf("read a session: %w", err)
	}
	return k.live(ctx, id)
}

// EndSession signs out, in every process at once.
func (k *Keys) EndSession(ctx context.Context, token string) error {
	_, err := k.Pool.Exec(ctx, `DELETE FROM drumbeat.sessions WHERE token_hash = $1`, hashOf(token))
	return err
}
