package ledger

import (
	"context"
	"time"
)

// RunFacts is what a run's page shows beside its status.
type RunFacts struct {
	// CampaignNow is its campaign's present name, and is empty if that has been deleted.
	CampaignNow string
	// SecondsEach is the slower of its own pace and its lane's, as they are now, or 0 when both are off.
	SecondsEach           float64
	Pruned, OtherAudience bool
	// The brake's limits are the campaign's.
	MaxBouncePercent, MaxComplaintPercent *float64
	OpenLetters                           int64
}

// RunFacts reads them.
func (l *Ledger) RunFacts(ctx context.Context, runID int64) (f RunFacts, err error) {
	err = l.Pool.QueryRow(ctx, `
		SELECT coalesce(c.name, ''), greatest(r.seconds_each, l.seconds_each), r.pruned, coalesce(c.id IS NOT NULL AND `+otherAudienceSQL+`, false),
			c.max_bounce_percent, c.max_complaint_percent,
			(SELECT count(*) FROM drumbeat.dead_letters WHERE run_id = r.id AND closed_at IS NULL)
		FROM drumbeat.runs r LEFT JOIN drumbeat.lanes l ON l.name = r.lane LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id WHERE r.id = $1`, runID).
		Scan(&f.CampaignNow, &f.SecondsEach, &f.Pruned, &f.OtherAudience, &f.MaxBouncePercent, &f.MaxComplaintPercent, &f.OpenLetters)
	return f, err
}

// Period is how many were sent to in one stretch of time.
type Period struct {
	Began time.Time
	Sent  int64
}

// SentOverTime returns the periods of one length, counted from origin, in which a run sent anything, oldest first.
func (l *Ledger) SentOverTime(ctx context.Context, runID int64, origin time.Time, length time.Duration) ([]Period, error) {
	return collect[Period](l.Pool.Query(ctx, `
		SELECT date_bin($3::interval, called_at, $2::timestamptz), sum(size) FROM drumbeat.batches
		WHERE run_id = $1 AND state = 'sent' AND called_at IS NOT NULL GROUP BY 1 ORDER BY 1`, runID, origin, length))
}

// Exception is a batch that failed, or whose outcome is unknown.
type Exception struct {
	Outcome, Reason string
	People          int64
	At              *time.Time
	// UserIDs has the first few.
	UserIDs []string
}

// Exceptions returns a run's latest.
func (l *Ledger) Exceptions(ctx context.Context, runID int64, limit int) ([]Exception, error) {
	return collect[Exception](l.Pool.Query(ctx, `
		SELECT state, coalesce(reason, ''), size, coalesce(closed_at, called_at), (drumbeat.without(user_ids, skipped_ids))[1:3]
		FROM drumbeat.batches WHERE id = ANY (ARRAY(
			SELECT id FROM drumbeat.batches WHERE run_id = $1 AND state IN ('failed', 'unknown') AND size > 0
			ORDER BY coalesce(closed_at, called_at) DESC, id DESC LIMIT $2))
		ORDER BY 4 DESC, id DESC`, runID, limit))
}
