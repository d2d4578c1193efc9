package access

import (
	"context"
	"fmt"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// A request moves the bucket's full_at on by its cost, unless that is already past $4. The row lock binds every process.
const takeSQL = `
	WITH taken AS (
		INSERT INTO drumbeat.buckets AS b (name, full_at) VALUES ($1, $2::timestamptz + $3::interval)
		ON CONFLICT (name) DO UPDATE SET full_at = greatest(b.full_at, $2) + $3 WHERE b.full_at <= $4
		RETURNING full_at)
	SELECT EXISTS (SELECT FROM taken), coalesce((SELECT full_at FROM drumbeat.buckets WHERE name = $1), $4)`

// Take counts a request against a limit, which allows a burst of its whole count. If there is no room it returns how long to wait.
func (k *Keys) Take(ctx context.Context, bucket string, limit pace.Pace) (wait time.Duration, err error) {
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
	return max(fullAt.Sub(latest), time.Millisecond), nil
}
