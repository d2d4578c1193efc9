package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"
)

// Cause is a kind of reason for a pause. The names are stored, so they never change.
type Cause string

// The causes. Only CauseDisabled ends by itself; the rest wait for a person's resume.
const (
	CauseOperator Cause = "operator"
	// CauseFault is a fault in the campaign, such as a column that its contacts lack.
	CauseFault Cause = "fault"
	// CauseNoSender and CauseNoCrawler mean that the deployment lacks a part that the run needs.
	CauseNoSender    Cause = "no_sender"
	CauseNoCrawler   Cause = "no_crawler"
	CauseBrake       Cause = "brake"
	CauseCanary      Cause = "canary"
	CauseApproval    Cause = "approval"
	CauseBrokenLinks Cause = "broken_links"
	CauseRestore     Cause = "restore"
	CauseDisabled    Cause = "disabled"
	// CauseOtherAudience takes the place of CauseDisabled if the audience was edited meanwhile.
	CauseOtherAudience Cause = "other_audience"
	// CauseUnrecorded is a pause that the last release made during an upgrade, of which only the sentence is known.
	CauseUnrecorded Cause = "unrecorded"
)

// Pause is one reason that a run is paused.
type Pause struct {
	Cause  Cause  `json:"cause"`
	Detail string `json:"detail"`
}

// Pauses is all the reasons that a run is paused, oldest first, with each cause at most once.
type Pauses []Pause

// Has reports whether a cause is among them.
func (ps Pauses) Has(cause Cause) bool {
	return slices.ContainsFunc(ps, func(p Pause) bool { return p.Cause == cause })
}

func (ps Pauses) without(cause Cause) Pauses {
	return slices.DeleteFunc(slices.Clone(ps), func(p Pause) bool { return p.Cause == cause })
}

// needPerson reports whether the run would stay paused though its campaign were enabled.
func (ps Pauses) needPerson() bool { return len(ps.without(CauseDisabled)) > 0 }

func (ps Pauses) details() (details []string) {
	for _, p := range ps {
		details = append(details, p.Detail)
	}
	return details
}

// lockedRun is a run's row while a transaction holds it.
type lockedRun struct {
	Run
	state    RunState
	revision int
	pauses   Pauses
	// otherAudience means that its campaign no longer names the audience that it has stored.
	otherAudience bool
}

func lockRun(ctx context.Context, tx pgx.Tx, run Run) (lockedRun, error) {
	r := lockedRun{Run: run}
	err := tx.QueryRow(ctx, `
		SELECT state, revision, `+clause.Pauses+`, EXISTS (SELECT FROM drumbeat.campaigns c WHERE c.id = r.campaign_id AND `+clause.OtherAudience+`)
		FROM drumbeat.runs r WHERE id = $1 FOR NO KEY UPDATE`, run.ID).Scan(&r.state, &r.revision, &r.pauses, &r.otherAudience)
	return r, err
}

// withRun runs do with the lane and the run locked.
func (l Runs) withRun(ctx context.Context, run Run, do func(tx pgx.Tx, r lockedRun) error) error {
	return l.lanes().withLane(ctx, run.Lane, func(tx pgx.Tx, _ Lane) error {
		r, err := lockRun(ctx, tx, run)
		if err == nil && l.guard != nil {
			err = l.guard(ctx, tx, r)
		}
		if err != nil {
			return err
		}
		return do(tx, r)
	})
}

// pauseSQL is the only statement that pauses a run. The last release resumes a run whose column disabled is set.
// The columns braked and canary stay set after a resume, which tells the next tick that a person has accepted the figures.
const pauseSQL = `
	UPDATE drumbeat.runs SET state = 'paused', pauses = $2::text::jsonb, detail = $3, disabled = $4,
		braked = braked OR $5, canary = CASE WHEN $6 THEN 'held' ELSE canary END
	WHERE id = $1`

// setPauses pauses a locked run for exactly these reasons, of which there is at least one.
func setPauses(ctx context.Context, tx pgx.Tx, r lockedRun, pauses Pauses) error {
	stored, _ := json.Marshal(pauses) // strings always encode
	detail := strings.Join(pauses.details(), "; also, ")
	return exec(ctx, tx, pauseSQL, r.ID, string(stored), detail, !pauses.needPerson(), pauses.Has(CauseBrake), pauses.Has(CauseCanary))
}

// addPause gives a run one more reason to be paused, unless it has ended or has that cause already.
// The lane must be locked. It returns the reasons that the run had before.
func addPause(ctx context.Context, tx pgx.Tx, run Run, p Pause) (before Pauses, added bool, err error) {
	r, err := lockRun(ctx, tx, run)
	if err != nil || !r.state.inProgress() || r.pauses.Has(p.Cause) {
		return r.pauses, false, err
	}
	return r.pauses, true, setPauses(ctx, tx, r, append(r.pauses, p))
}

// A cron or a step may have hundreds of runs whose people wait for the morning.
const siblingPausedSQL = `
	SELECT EXISTS (SELECT FROM drumbeat.runs WHERE campaign = $2 AND id <> $1 AND finished_at IS NULL AND state = 'paused'
		AND pauses @> jsonb_build_array(jsonb_build_object('cause', $3::text, 'detail', $4::text)))`

// pause is addPause, with a step in the timeline and, unless another run of the campaign has had the same, a notice in Slack.
func (l Runs) pause(ctx context.Context, tx pgx.Tx, run Run, cause Cause, n notice.Pause) error {
	before, added, err := addPause(ctx, tx, run, Pause{cause, n.Detail})
	if err != nil || !added {
		return err
	}
	var told bool
	err = cmp.Or(l.note(ctx, tx, run, "paused", nil, cmp.Or(n.Brief, n.Detail)), tx.QueryRow(ctx, siblingPausedSQL, run.ID, run.Campaign, cause, n.Detail).Scan(&told))
	if err != nil || told {
		return err
	}
	return l.tell(ctx, tx, n.Beside(before.details()))
}

// resumeSQL is the only statement that resumes a run. It takes the campaign's current content,
// but not its audience, and has those who wait for an hour judged again, since that may have been edited.
const resumeSQL = `
	WITH resumed AS (
		UPDATE drumbeat.runs r SET state = CASE WHEN r.audience IS NULL THEN 'extracting' ELSE 'sending' END,
			pauses = '[]', detail = NULL, disabled = false, doubted_since = NULL, steered_at = coalesce($2, steered_at),
			definition = drumbeat.definition(c) || ` + clause.Digest + ` || CASE WHEN r.audience IS NULL THEN '{}'
				ELSE jsonb_build_object('audience_sql', r.definition -> 'audience_sql', 'list', r.definition -> 'list',
					'follows', r.definition -> 'follows', 'first_list', r.definition -> 'first_list') END,
			awaits_since = NULL, awaits = CASE WHEN c.source IS NOT NULL AND r.audience IS NULL AND NOT EXISTS (` + clause.RunNews + `)
				THEN 'source' ELSE ` + awaitsLinksSQL + ` END,
			has_extras = true, -- the new content may have files
			revision = r.revision + 1, snapshot_attempts = 0, snapshot_due_at = 'epoch', call_bytes = 0, refused_alone = 0, passed_over = '{}', setbacks = 0
		FROM drumbeat.campaigns c WHERE r.id = $1 AND c.id = r.campaign_id AND c.enabled
		RETURNING r.id
	), quiet AS (
		UPDATE drumbeat.batches SET not_before = 'epoch' WHERE run_id = (SELECT id FROM resumed) AND state = 'waiting' AND ` + waitsForHourSQL + `)
	SELECT id FROM resumed`

// resume lifts all of a locked run's pauses. askedAt is when a person asked for it, or nil.
// It returns ErrStale if the campaign is disabled or deleted.
func (l Runs) resume(ctx context.Context, tx pgx.Tx, r lockedRun, askedAt *time.Time) error {
	if err := tx.QueryRow(ctx, resumeSQL, r.ID, askedAt).Scan(nil); err != nil {
		return guarded(err)
	}
	return l.passMissedWaves(ctx, tx, r.Run)
}

const pausedAsDisabledSQL = clause.Pauses + ` @> '[{"cause": "disabled"}]'`

// outOfStepSQL finds the runs of lane $1 whose CauseDisabled does not match their campaign's column enabled.
// A run that has expired is let finish, whether or not its campaign is enabled.
const outOfStepSQL = `
	SELECT r.id, r.campaign, r.lane, coalesce(c.enabled, false), c.id IS NULL
	FROM drumbeat.runs r LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE r.finished_at IS NULL AND r.lane = $1 AND r.state IN ('extracting', 'sending', 'paused')
		AND CASE WHEN ` + pausedAsDisabledSQL + ` THEN c.enabled
			ELSE (c.enabled OR c.expires_at <= $2 AND r.audience IS NOT NULL) IS NOT TRUE END
	ORDER BY r.id`

// followCampaigns pauses and resumes runs as their campaigns are disabled and enabled.
func (l Runs) followCampaigns(ctx context.Context, tx pgx.Tx, lane string) error {
	type outOfStep struct {
		Run
		Enabled, Deleted bool
	}
	return query[outOfStep](ctx, tx, outOfStepSQL, lane, l.now()).each(func(r outOfStep) error {
		if r.Enabled {
			return l.lift(ctx, tx, r.Run, CauseDisabled, "its campaign has enabled = true")
		}
		return l.pause(ctx, tx, r.Run, CauseDisabled, r.notice().Disabled(r.Deleted))
	})
}

// lift lifts one cause alone. A run whose audience was edited meanwhile stays paused, for a person to decide.
func (l Runs) lift(ctx context.Context, tx pgx.Tx, run Run, cause Cause, why string) error {
	r, err := lockRun(ctx, tx, run)
	if err != nil || !r.pauses.Has(cause) {
		return err
	}
	if others := r.pauses.without(cause); len(others) > 0 {
		return setPauses(ctx, tx, r, others)
	}
	if r.otherAudience {
		return cmp.Or(setPauses(ctx, tx, r, Pauses{{CauseOtherAudience, notice.AudienceEdited}}), l.tell(ctx, tx, run.notice().StaysPaused()))
	}
	if err := l.resume(ctx, tx, r, nil); errors.Is(err, ErrStale) { // it has been disabled since the last tick
		return setPauses(ctx, tx, r, Pauses{{CauseDisabled, run.notice().Disabled(false).Detail}})
	} else if err != nil {
		return err
	}
	return l.note(ctx, tx, run, "resumed", nil, why)
}
