// Package extract reads a run's audience once, and stores it as batches of user IDs: the snapshot. It also
// reads the other long query that an author writes, goal_sql.
package extract

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// A replica that lags and a password in mid-rotation are waited for this long. Then they use up the attempts, so that the run fails and Slack is told.
	longestLag      = time.Hour
	longestRotation = 5 * time.Minute
)

// Extractor takes snapshots.
type Extractor struct {
	Ledger      *ledger.Ledger
	Audience    *audience.Source
	Screener    *screen.Screener
	BatchSize   int
	DomainPaces pace.Domains
	// SlowAfter is how long any snapshot may take. Beyond it, only ledger.SlowSnapshots go on at once.
	SlowAfter time.Duration
	// A snapshot is renewed every RenewEvery, and is lost after Silence without that.
	RenewEvery, Silence time.Duration
	Now                 func() time.Time
	Log                 *slog.Logger
}

// Handle is the extract queue's handler.
func (e *Extractor) Handle(ctx context.Context, delivery queue.Delivery) error {
	ticket, err := ledger.ParseTicket(delivery.Body)
	if err != nil {
		return queue.RetryAfter(0, err)
	}
	log := e.Log.With("run", ticket.RunID)
	if ticket.Goal {
		return e.readGoal(ctx, log, ticket)
	}
	snapshot, err := e.Ledger.Runs.BeginSnapshot(ctx, ticket.RunID, e.Silence)
	if err != nil {
		return ledger.UnlessStale(err)
	}
	began := e.Now()
	var size int64
	renew := func(after time.Duration) error { return snapshot.Renew(ctx, after >= e.SlowAfter) }
	err = e.whileRenewing(ctx, renew, func(ctx context.Context) error { return e.take(ctx, snapshot) })
	if err == nil {
		size, err = snapshot.Commit(ctx)
	}

	ctx, cancel, stopping := forCleanUp(ctx)
	defer cancel()
	snapshot.Close(ctx)
	switch waited := began.Sub(snapshot.AskedAt); {
	case err == nil:
		log.Info("snapshot stored", "audience", size, "took", e.Now().Sub(began))
		return nil
	case errors.Is(err, ledger.ErrStepAside):
		log.Info("snapshot waits for its turn", "after", e.Now().Sub(began))
		return snapshot.Abandon(ctx)
	case !stopping && (errors.Is(err, audience.ErrLag) && waited < longestLag || postgres.SignInFailed(err) && waited < longestRotation):
		log.Info("snapshot waits for the database", "error", err)
		return snapshot.Postpone(ctx, err.Error())
	}
	return giveUp(ctx, log, "snapshot", snapshot, err, stopping)
}

func (e *Extractor) take(ctx context.Context, snapshot *ledger.Snapshot) error {
	definition := snapshot.Definition
	// Checked now, so that a typo is reported before the audience is read.
	content, err := e.Screener.Compile(ctx, definition)
	if err != nil {
		return err
	}
	if err := e.Audience.AwaitReplica(ctx, e.Now().Sub(snapshot.AskedAt)); err != nil {
		return err
	}
	size := e.BatchSize
	if definition.Pace != "" {
		own, err := pace.Parse(definition.Pace)
		if err != nil {
			return audience.Fault("pace: " + err.Error())
		}
		// A batch that needs only one call does not keep other runs' batches waiting.
		size = min(size, own.CallLimit())
	}
	request := e.Screener.Request(content)
	request.Group = groupsOf(content, e.DomainPaces, e.Now())
	if definition.Follows != "" {
		followers, err := snapshot.Followers(ctx)
		if err != nil {
			return err
		}
		request.Chooser = e.Screener.Chooser(followers)
	}
	people, err := e.Audience.People(ctx, request)
	if err != nil {
		return err
	}
	split, err := e.Screener.Split(ctx, definition)
	if err != nil {
		return err
	}
	snapshot.ValueColumns, snapshot.Groups = people.ValueColumns(), split.Groups()
	snapshot.Grouped = request.Group != nil || len(snapshot.Groups) > 1
	sorter := newSorter(ctx, snapshot, split, size)
	if err := people.Stream(ctx, func(m audience.Member) error { return sorter.add(ctx, m) }); err != nil {
		return err
	}
	return sorter.close()
}
