package ledger

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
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
func (l Runs) StartDue(ctx context.Context, occurrences func(Schedule, time.Time) Occurrences) error {
	now := l.now()
	for more := true; more; {
		err := l.inTx(ctx, func(tx pgx.Tx) error {
			due := query[Schedule](ctx, tx, dueScheduleSQL, now)
			more = len(due.all) > 0
			return due.each(func(s Schedule) error { return l.advance(ctx, tx, s, occurrences(s, now), now) })
		})
		if err != nil {
			return fmt.Errorf("start due runs: %w", err)
		}
	}
	return nil
}

func (l Runs) advance(ctx context.Context, tx pgx.Tx, s Schedule, o Occurrences, now time.Time) error {
	err := exec(ctx, tx, `UPDATE drumbeat.schedules SET since = greatest(since, $2), due_at = $3 WHERE campaign_id = $1`,
		s.CampaignID, now, o.Next)
	if err != nil {
		return err
	}
	if o.Fault != nil {
		detail := postgres.Storable(o.Fault.Error())
		_, err := insertRun(ctx, tx, s.CampaignID, now, RunFailed, detail, now)
		return cmp.Or(err, l.tell(ctx, tx, notice.BadSchedule(s.Campaign, detail)))
	}
	late, err := l.withoutRepeats(ctx, tx, s, o.Late)
	if err != nil {
		return err
	}
	due, err := l.withoutRepeats(ctx, tx, s, o.Due)
	if err := cmp.Or(err, l.missLate(ctx, tx, s, late, now)); err != nil {
		return err
	}
	for _, at := range due {
		if err := l.startOrMiss(ctx, tx, s, at, now); err != nil {
			return err
		}
	}
	return nil
}

func (l Runs) startOrMiss(ctx context.Context, tx pgx.Tx, s Schedule, at, now time.Time) error {
	previous, err := blockingRun(ctx, tx, s.CampaignID)
	if err != nil {
		return err
	}
	if previous == 0 {
		_, err := insertRun(ctx, tx, s.CampaignID, at, RunExtracting, "", now)
		return err
	}
	id, err := insertRun(ctx, tx, s.CampaignID, at, RunMissed, fmt.Sprintf("it would overlap run %d, which has not finished", previous), now)
	if err != nil || id == 0 {
		return err
	}
	return l.alert(ctx, tx, fmt.Sprint("overlap:", previous), notice.Overlap(s.Campaign, at, previous))
}

// missLate records the starts that are too late, and tells Slack of those that had no run yet.
func (l Runs) missLate(ctx context.Context, tx pgx.Tx, s Schedule, late []time.Time, now time.Time) error {
	var missed []time.Time
	for _, at := range late {
		id, err := insertRun(ctx, tx, s.CampaignID, at, RunMissed, "its start was over an hour late", now)
		if err != nil {
			return err
		} else if id != 0 {
			missed = append(missed, at)
		}
	}
	if len(missed) == 0 {
		return nil
	}
	return l.tell(ctx, tx, notice.Late(s.Campaign, missed))
}

const insertRunSQL = `
	INSERT INTO drumbeat.runs (campaign_id, campaign, lane, priority, scheduled_for, state, detail, definition, has_extras, started_at, finished_at, awaits, overlaps_from)
	SELECT c.id, c.name, c.channel, c.priority, $2, $3, nullif($4, ''),
		d, coalesce(d ? 'files', false),
		CASE WHEN $3 = 'extracting' THEN $5::timestamptz END,
		CASE WHEN $3 <> 'extracting' THEN $5::timestamptz END,
		CASE WHEN $3 <> 'extracting' THEN NULL WHEN c.source IS NOT NULL THEN 'source' ELSE ` + awaitsLinksSQL + ` END, ` + overlapsFromSQL + `
	FROM drumbeat.campaigns c, LATERAL (SELECT CASE WHEN $3 = 'extracting' THEN drumbeat.definition(c) END AS d OFFSET 0) content WHERE c.id = $1
	ON CONFLICT (campaign_id, scheduled_for) DO NOTHING
	RETURNING id`

// insertRun returns 0 when the occurrence already has its run.
func insertRun(ctx context.Context, tx pgx.Tx, campaignID int64, at time.Time, state RunState, detail string, now time.Time) (id int64, err error) {
	err = tx.QueryRow(ctx, insertRunSQL, campaignID, at, state, detail, now).Scan(&id)
	return id, noRowsAs(nil, err)
}

// insertRunNow starts a run outside any schedule. A run that ended this very instant holds this time, so it takes the next free one.
func insertRunNow(ctx context.Context, tx pgx.Tx, campaignID int64, now time.Time) (id int64, err error) {
	for at := now; id == 0 && err == nil; at = at.Add(time.Microsecond) {
		id, err = insertRun(ctx, tx, campaignID, at, RunExtracting, "", now)
	}
	return id, err
}
