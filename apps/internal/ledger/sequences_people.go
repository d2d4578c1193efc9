package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ReasonFollowIf is the reason of people whom a step's follow_if leaves out.
const ReasonFollowIf = "follow_if"

const (
	// So many people are in memory at once, to be put in order or compared.
	followersAtOnce = 100_000
	mostRunsJoined  = "1000"
)

// ErrUntracked means that a step's follow_if asks about what its provider was never told to report.
var ErrUntracked = errors.New("follow_if cannot be judged")

// Followers is the audience of one run of a step. Nobody is in it twice.
type Followers struct {
	sequences Sequences
	followIf  string
	runs      []followedRun
	// taken is the batches that Each has given.
	taken []int64
}

// followedRun is one run's follow-ups, in order of their people's IDs.
type followedRun struct {
	RunID, StepID             int64
	BatchIDs                  []int64
	Sizes                     []int
	People                    int64
	TracksOpens, TracksClicks bool
}

// followersSQL groups the follow-ups that a query gives for the step $2.
func followersSQL(followUps string) string {
	return `SELECT r.id, step_id, batch_ids, sizes, people, coalesce(r.definition -> 'track_opens' = 'true', false),
			coalesce(r.definition -> 'track_clicks' = 'true', false)
		FROM (SELECT f.run_id, coalesce(s.id, 0) AS step_id, array_agg(batch_id ORDER BY low_id, batch_id) AS batch_ids,
				array_agg(people ORDER BY low_id, batch_id) AS sizes, sum(people) AS people, min(reached_at) AS reached_at
			FROM drumbeat.campaigns c LEFT JOIN drumbeat.steps s ON s.campaign_id = c.id, LATERAL (` + followUps + `) f,
				LATERAL (SELECT low_id FROM drumbeat.batches WHERE id = f.batch_id OFFSET 0) b
			WHERE c.id = $2 GROUP BY 1, 2 ORDER BY reached_at, 1 LIMIT ` + mostRunsJoined + `) due
		JOIN drumbeat.runs r ON r.id = due.run_id ORDER BY reached_at, r.id`
}

// Followers returns those who are due for the snapshot's step. Commit takes all whom Each has given by then.
func (s *Snapshot) Followers(ctx context.Context) (_ *Followers, err error) {
	s.followers, err = Sequences{s.runs.shared}.followers(ctx, s.Definition,
		`SELECT * FROM drumbeat.follow_ups f WHERE `+clause.FollowUpIsDue+` AND NOT `+clause.StepHasChanged)
	return s.followers, err
}

// Waiting returns those whom a step's next run would have if they were all due. It is for a plan.
func (l Sequences) Waiting(ctx context.Context, d campaign.Definition) (*Followers, error) {
	return l.followers(ctx, d, clause.ComingFollowUps)
}

func (l Sequences) followers(ctx context.Context, d campaign.Definition, followUps string) (*Followers, error) {
	runs := query[followedRun](ctx, l.pool, followersSQL(followUps), l.now(), d.CampaignID)
	return &Followers{sequences: l, followIf: d.FollowIf, runs: runs.all}, wrap(runs.err, "find who is due for %q", d.Campaign)
}

// None reports whether there is nobody.
func (f *Followers) None() bool { return len(f.runs) == 0 }

// Each gives do the people, some at a time and mostly in order of ID, with the reason for which they are skipped or "".
//
// Someone who was reached twice is to get the step twice, which takes two runs. So a large run is taken alone,
// and a small one is left for later if it shares anyone with those before it.
func (f *Followers) Each(ctx context.Context, pseudonyms *message.Pseudonyms, do func(userIDs []string, skip string) error) error {
	f.taken = nil
	seen := map[string]bool{}
	for i, run := range f.runs {
		alone := run.People > followersAtOnce
		if i > 0 && int64(len(seen))+run.People > followersAtOnce {
			break
		}
		for left, sizes := run.BatchIDs, run.Sizes; len(left) > 0; {
			n := leadingBatches(sizes)
			userIDs, err := f.sequences.membersOf(ctx, left[:n])
			if err != nil {
				return err
			} else if slices.ContainsFunc(userIDs, func(id string) bool { return seen[id] }) {
				break
			}
			for j := 0; j < len(userIDs) && !alone; j++ {
				seen[userIDs[j]] = true
			}
			if err := f.give(ctx, run, pseudonyms, userIDs, do); err != nil {
				return err
			}
			f.taken, left, sizes = append(f.taken, left[:n]...), left[n:], sizes[n:]
		}
		if alone {
			break
		}
	}
	return nil
}

// leadingBatches counts those that can be in memory at once.
func leadingBatches(sizes []int) (n int) {
	for people := 0; n < len(sizes) && people+sizes[n] <= followersAtOnce; n++ {
		people += sizes[n]
	}
	return max(n, 1)
}

func (l Sequences) membersOf(ctx context.Context, batchIDs []int64) ([]string, error) {
	members, err := postgres.Column[[]string](l.pool.Query(ctx, `SELECT drumbeat.without(user_ids, skipped_ids) FROM drumbeat.batches WHERE id = ANY ($1)`, batchIDs))
	userIDs := slices.DeleteFunc(slices.Concat(members...), IsForgotten)
	slices.SortFunc(userIDs, compareKeys)
	return userIDs, wrap(err, "read who was reached")
}

// give divides some of a run's people by follow_if.
func (f *Followers) give(ctx context.Context, run followedRun, pseudonyms *message.Pseudonyms, userIDs []string, do func([]string, string) error) error {
	if f.followIf == "" {
		return do(userIDs, "")
	}
	event, negated := strings.CutPrefix(f.followIf, "not_")
	byClicks, column, tracked := event == "clicked", "track_opens", run.TracksOpens
	if byClicks {
		column, tracked = "track_clicks", run.TracksClicks
	}
	if !tracked {
		return fmt.Errorf("%w, since run %d was sent without %s = true; set that for later runs, and then either clear follow_if to send to all who are due, or cancel this run to send to none of them",
			ErrUntracked, run.RunID, column)
	}
	all, err := f.sequences.engagements(ctx, run.RunID, pseudonyms, userIDs)
	if err != nil {
		return err
	}
	var passed, others []string
	for i, e := range all {
		// Whoever clicked has opened it, though their reader may have loaded no image.
		if did := e.Clicked || e.Opened && !byClicks; did != negated {
			passed = append(passed, userIDs[i])
		} else {
			others = append(others, userIDs[i])
		}
	}
	if err := do(passed, ""); err != nil {
		return err
	}
	return do(others, ReasonFollowIf)
}

// take returns ErrStale if any of the follow-ups has gone, or is another run's.
func (f *Followers) take(ctx context.Context, tx pgx.Tx) error {
	if f == nil || len(f.taken) == 0 {
		return nil
	}
	tag, err := tx.Exec(ctx, `UPDATE drumbeat.follow_ups SET taken = true WHERE batch_id = ANY ($1) AND step_id = $2 AND NOT taken`, f.taken, f.runs[0].StepID)
	if err == nil && tag.RowsAffected() != int64(len(f.taken)) {
		return ErrStale
	}
	return err
}
