package access

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Require lets a request through if its Basic auth is a key that has the permission and is within its rate.
func (k *Keys) Require(do limits.Endpoint, otherwise string, needs Permission) limits.Endpoint {
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		id, secret, given := r.BasicAuth()
		key, err := k.Verify(r.Context(), id, secret)
		switch {
		case errors.Is(err, ErrNoSuchKey):
			w.Header().Set("WWW-Authenticate", `Basic realm="drumbeat"`)
			if !given {
				err = errors.New("give key:secret, from drumbeat keys create, as Basic auth")
			}
			return limits.Refusal{Status: http.StatusUnauthorized, Why: err.Error()}
		case err != nil:
			return err
		case !key.Role.May(needs):
			return limits.Refusal{Status: http.StatusForbidden, Why: otherwise}
		}
		limit, err := pace.Parse(key.Rate)
		if err != nil {
			return err
		}
		if wait, err := k.take(r.Context(), key.ID, limit); err != nil {
			return err
		} else if wait > 0 {
			return TooMany(w, wait, fmt.Sprintf("this is over the limit of %s; wait as long as Retry-After says", limit))
		}
		return do(w, r.WithContext(context.WithValue(r.Context(), keyKey{}, key)), body)
	}
}

type keyKey struct{}

// KeyOf returns the key that Require has let through.
func KeyOf(r *http.Request) Key { return r.Context().Value(keyKey{}).(Key) }

// TooMany refuses a request that is over a rate limit.
func TooMany(w http.ResponseWriter, wait time.Duration, why string) limits.Refusal {
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	return limits.Refusal{Status: http.StatusTooManyRequests, Why: why}
}

// A request moves the bucket's full_at on by its cost, unless that is already past $4. The row lock binds every process.
const takeSQL = `
	WITH taken AS (
		INSERT INTO drumbeat.buckets AS b (name, full_at) VALUES ($1, $2::timestamptz + $3::interval)
		ON CONFLICT (name) DO UPDATE SET full_at = greatest(b.full_at, $2) + $3 WHERE b.full_at <= $4
		RETURNING full_at)
	SELECT EXISTS (SELECT FROM taken), coalesce((SELECT full_at FROM drumbeat.buckets WHERE name = $1), $4)`

// take counts a request against a limit, which allows a burst of its whole count. If there is no room it returns how long to wait.
func (k *Keys) take(ctx context.Context, bucket string, limit pace.Pace) (wait time.Duration, err error) {
	if limit.Off() {
		return 0, nil
	}
	now, cost := k.Now(), limit.Cost(1)
	latest := now.Add(cost * time.Duration(limit.Count-1))
	var taken bool
	var fullAt time.Time
	if err := (postgres.Prepared{Pool: k.Pool}).QueryRow(ctx, takeSQL, bucket, now, cost, latest).Scan(&taken, &fullAt); err != nil {
		return 0, fmt.Errorf("keep a rate limit: %w", err)
	}
	if taken {
		return 0, nil
	}
	// No bucket is emptier than empty, unless the clock has been set back.
	if empty := latest.Add(cost); fullAt.After(empty.Add(clock.Skew)) {
		_, err = k.Pool.Exec(ctx, `UPDATE drumbeat.buckets SET full_at = $2 WHERE name = $1 AND full_at > $2`, bucket, empty)
		return cost, err
	}
	return max(fullAt.Sub(latest), time.Millisecond), nil
}
