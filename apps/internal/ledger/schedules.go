package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Schedule is when a campaign wants to run.
type Schedule struct {
	CampaignID int64
	Campaign   string
	Enabled    bool
	SendAt     *time.Time
	Cron       *string
	Timezone   string
	ExpiresAt  *time.Time
	// Since is the time up to which cron's occurrences have been dealt with.
	Since time.Time
}

// Occurrences is what a schedule comes to at one moment.
type Occurrences struct {
	// Late are too old to start, and Due are not. Both are oldest first.
	Late, Due []time.Time
	// Next is nil when nothing is to come.
	Next *time.Time
	// Fault is why the schedule cannot be read.
	Fault error
}

const dueScheduleSQL = `
	SELECT c.id, c.name, c.enabled, c.send_at, c.cron, c.timezone, c.expires_at, s.since
	FROM drumbeat.schedules s JOIN drumbeat.campaigns c ON c.id = s.campaign_id
	WHERE s.due_at <= $1 ORDER BY s.due_at, s.campaign_id LIMIT 100
	FOR UPDATE OF s SKIP LOCKED FOR KEY SHARE OF c SKIP LOCKED`

// StartDue makes a run for each occurrence that has come, as judged by occurrences.
func (l *Ledger) StartDue(ctx context.Context, occurrences func(Schedule, time.Time) Occurrences) error {
	now := l.Clock.Now()
	for more := true; more; {
		err := l.inTx(ctx, func(tx pgx.Tx) error {
			due, err := collect[Schedule](tx.Query(ctx, dueScheduleSQL, now))
			more = len(due) > 0
			for i := 0; err == nil && i < len(due); i++ {
				err = l.advance(ctx, tx, due[i], occurrences(due[i], now), now)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("start due runs: %w", err)
		}
	}
	return nil
}

func (l *Ledger) advance(ctx context.Context, tx pgx.Tx, s Schedule, o Occurrences, now time.Time) error {
	_, err := tx.Exec(ctx, `UPDATE drumbeat.schedules SET since = greatest(since, $2), due_at = $3 WHERE campaign_id = $1`,
		s.CampaignID, now, o.Next)
	if err != nil {
		return err
	}
	if o.Fault != nil {
		detail := postgres.Storable(o.Fault.Error())
		if _, err := insertRun(ctx, tx, s.CampaignID, now, RunFailed, detail, now); err != nil {
			return err
		}
		return outbox.Add(ctx, tx, outbox.ToSlack, badScheduleNotice(s.Campaign, detail)+l.link(CampaignPage(s.Campaign)))
	}
	if missed, err := insertMissed(ctx, tx, s, o.Late, "its start was over an hour late", now); err != nil {
		return err
	} else if len(missed) > 0 {
		if err := outbox.Add(ctx, tx, outbox.ToSlack, lateNotice(s.Campaign, missed)+l.link(CampaignPage(s.Campaign))); err != nil {
			return err
		}
	}
	for _, at := range o.Due {
		if err := l.startOrMiss(ctx, tx, s, at, now); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) startOrMiss(ctx context.Context, tx pgx.Tx, s Schedule, at, now time.Time) error {
	previous, err := unfinishedRun(ctx, tx, s.CampaignID)
	if err != nil {
		return err
	}
	if previous == 0 {
		_, err := insertRun(ctx, tx, s.CampaignID, at, RunExtracting, "", now)
		return err
	}
	missed, err := insertMissed(ctx, tx, s, []time.Time{at}, fmt.Sprintf("it would overlap run %d, which has not finished", previous), now)
	if err != nil || len(missed) == 0 {
		return err
	}
	return outbox.Alert(ctx, tx, now, fmt.Sprint("overlap:", previous), overlapNotice(s.Campaign, at, previous)+l.link(RunPage(previous)))
}

// insertMissed returns those of times that had no run yet.
func insertMissed(ctx context.Context, tx pgx.Tx, s Schedule, times []time.Time, why string, now time.Time) ([]time.Time, error) {
	var missed []time.Time
	for _, at := range times {
		id, err := insertRun(ctx, tx, s.CampaignID, at, RunMissed, why, now)
		if err != nil {
			return nil, err
		}
		if id != 0 {
			missed = append(missed, at)
		}
	}
	return missed, nil
}

func unfinishedRun(ctx context.Context, tx pgx.Tx, campaignID int64) (id int64, err error) {
	err = tx.QueryRow(ctx, `SELECT coalesce(min(id), 0) FROM drumbeat.runs
		WHERE campaign_id = $1 AND finished_at IS NULL AND state <> 'cancelled'`, campaignID).Scan(&id)
	return id, err
}

const insertRunSQL = `
	INSERT INTO drumbeat.runs (campaign_id, campaign, lane, scheduled_for, state, detail, definition, started_at, finished_at, awaits)
	SELECT c.id, c.name, c.channel, $2, $3, nullif($4, ''),
		CASE WHEN $3 = 'extracting' THEN drumbeat.definition(c) END,
		CASE WHEN $3 = 'extracting' THEN $5::timestamptz END,
		CASE WHEN $3 <> 'extracting' THEN $5::timestamptz END,
		CASE WHEN $3 <> 'extracting' THEN NULL WHEN c.source IS NOT NULL THEN 'source' ELSE ` + awaitsLinksSQL + ` END
	FROM drumbeat.campaigns c WHERE c.id = $1
	ON CONFLICT (campaign_id, scheduled_for) DO NOTHING
	RETURNING id`

// insertRun returns 0 when the occurrence already has its run.
func insertRun(ctx context.Context, tx pgx.Tx, campaignID int64, at time.Time, state RunState, detail string, now time.Time) (id int64, err error) {
	err = tx.QueryRow(ctx, insertRunSQL, campaignID, at, state, detail, now).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, nil
	}
	return id, err
}

// Start begins a run of the campaign now, and leaves its schedule as it is.
// Unless again is set, it refuses a one-off campaign that has already mailed
// anyone or is still to start by itself. A digest has new content each time.
func (l *Ledger) Start(ctx context.Context, campaign string, again bool) (runID int64, err error) {
	if err := l.CheckDeployment(ctx); err != nil {
		return 0, err
	}
	now := l.Clock.Now()
	err = l.inTx(ctx, func(tx pgx.Tx) error {
		var (
			id                        int64
			enabled, expired, toStart bool
			mailed                    int64
		)
		// Locking the schedule shuts out a tick and a second Start.
		err := tx.QueryRow(ctx, `
			SELECT c.id, c.enabled, coalesce(c.expires_at <= $2, false), c.send_at IS NOT NULL AND s.due_at IS NOT NULL
					AND NOT EXISTS (SELECT FROM drumbeat.runs WHERE campaign_id = c.id AND scheduled_for = c.send_at),
				(SELECT coalesce(sum(sent + unknown), 0) FROM drumbeat.runs WHERE campaign_id = c.id AND c.cron IS NULL AND c.source IS NULL)
			FROM drumbeat.campaigns c JOIN drumbeat.schedules s ON s.campaign_id = c.id
			WHERE c.name = $1 FOR UPDATE OF s`, campaign, now).Scan(&id, &enabled, &expired, &toStart, &mailed)
		if errors.Is(err, pgx.ErrNoRows) {
			return noSuchCampaign(campaign)
		} else if err != nil {
			return err
		}
		previous, err := unfinishedRun(ctx, tx, id)
		switch {
		case err != nil:
			return err
		case !enabled:
			return fmt.Errorf("campaign %q is disabled; set enabled = true first", campaign)
		case expired:
			return expiredError(campaign)
		case previous != 0:
			return fmt.Errorf("run %d of campaign %q has not finished; wait for it, or run: drumbeat cancel --run %[1]d", previous, campaign)
		case toStart && !again:
			return fmt.Errorf("campaign %q will start by itself at its send_at, so this would mail everyone twice; "+
				"set send_at = NULL first, or add --again", campaign)
		case mailed > 0 && !again:
			return fmt.Errorf("campaign %q has already mailed %s; to mail its whole audience again, add --again", campaign, People(mailed))
		}
		// A run that failed this very instant holds this time, so take the next free one.
		for at := now; runID == 0 && err == nil; at = at.Add(time.Microsecond) {
			runID, err = insertRun(ctx, tx, id, at, RunExtracting, "", now)
		}
		if err == nil {
			_, err = tx.Exec(ctx, `UPDATE drumbeat.runs SET steered_at = $2 WHERE id = $1`, runID, now)
		}
		return err
	})
	return runID, err
}

func expiredError(campaign string) error {
	return fmt.Errorf("campaign %q is past its expires_at, so everyone would be skipped; move or clear it first", campaign)
}

func noSuchCampaign(name string) error {
	return absent(fmt.Sprintf("there is no campaign named %q; to list them, run: drumbeat status", name))
}
