package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Approval is what an operator was shown, and has agreed to.
type Approval struct {
	draft.Key
	Version string
	// PlanID is that of a campaign's plan.
	PlanID int64
	// With neither of these, a campaign's schedule stays as it is.
	StartNow bool
	SendAt   *time.Time
}

// Publish makes a draft live, and starts or schedules a campaign, as one step. It returns ErrDraftChanged
// unless the draft, and all that a campaign's plan was made from, are as they were shown.
func (l Drafts) Publish(ctx context.Context, by Actor, a Approval) (runID int64, err error) {
	if err := l.checkDeployment(ctx); err != nil {
		return 0, err
	}
	err = l.inTx(ctx, func(tx pgx.Tx) error {
		d, err := lockToPublish(ctx, tx, a.Key)
		if err != nil {
			return err
		} else if d.Version() != a.Version {
			return ErrDraftChanged
		} else if err := d.Obstacle(); err != nil {
			return err
		}
		row, faults := d.Row()
		if len(faults) > 0 {
			return errors.New(faults[0].Text)
		}
		var agreed string
		if !a.IsTemplate() {
			if agreed, err = l.checkPlan(ctx, tx, a, row); err != nil {
				return err
			}
		}
		if err := l.publish(ctx, tx, by, d, row, a, agreed); err != nil || !a.StartNow || a.IsTemplate() {
			return err
		}
		if runID, err = l.runs().start(ctx, tx, a.Name, false); err != nil {
			return err
		}
		_, err = l.runs().By(by).recordAction(ctx, tx, Run{runID, a.Name, row.Text("channel")}, "started", agreed)
		return err
	})
	return runID, err
}

// lockToPublish takes its locks in the order of an apply, and reads the draft once nothing can change under it.
func lockToPublish(ctx context.Context, tx pgx.Tx, key draft.Key) (Draft, error) {
	err := cmp.Or(lockDraft(ctx, tx, key), exec(ctx, tx, takeApplyTurnSQL))
	if err == nil && !key.IsTemplate() {
		err = exec(ctx, tx, `SELECT FROM drumbeat.schedules s JOIN drumbeat.campaigns c ON c.id = s.campaign_id WHERE c.name = $1 FOR UPDATE OF s`, key.Name)
	}
	if err := cmp.Or(err, exec(ctx, tx, `SELECT FROM `+tableOf(key.Kind)+` WHERE name = $1 FOR NO KEY UPDATE`, key.Name)); err != nil {
		return Draft{}, err
	}
	return findDraft(ctx, tx, key)
}

// checkPlan words the number that the operator has agreed to.
func (l Drafts) checkPlan(ctx context.Context, tx pgx.Tx, a Approval, row draft.Row) (string, error) {
	plan, err := Plans(l).latest(ctx, tx, a.Name, row)
	if err != nil {
		return "", err
	} else if plan == nil || plan.ID != a.PlanID || !plan.Stands() {
		return "", ErrDraftChanged
	}
	return "planned for " + words.People(plan.Recipients), nil
}

func (l Drafts) publish(ctx context.Context, tx pgx.Tx, by Actor, d Draft, row draft.Row, a Approval, agreed string) error {
	// A start by hand takes the place of one that is still to come.
	replacesStart := a.StartNow && row["send_at"] != nil
	if replacesStart {
		if err := tx.QueryRow(ctx, `SELECT $1::text::timestamptz > $2`, row.Text("send_at"), l.now()).Scan(&replacesStart); err != nil {
			return err
		}
	}
	schedules := a.SendAt != nil && !a.IsTemplate()
	switch {
	case !d.IsSaved() && !schedules && !replacesStart:
		return nil
	case d.ReadOnly() != nil:
		return d.ReadOnly()
	case replacesStart:
		delete(row, "send_at")
	case schedules:
		if err := l.checkSchedulable(ctx, tx, a); err != nil {
			return err
		}
		row["send_at"] = a.SendAt.UTC()
	}
	created, err := applyRow(ctx, tx, d.Key, row)
	if err == nil && d.IsNew && !created {
		return ErrDraftChanged // another transaction has made a row of this name, which could not be seen or locked
	}
	if err == nil && d.IsSaved() {
		err = cmp.Or(dropDraft(ctx, tx, d.Key), l.record(ctx, tx, by, d.Key, "published", "last edited by "+d.EditedBy))
	}
	if err == nil && schedules {
		err = l.record(ctx, tx, by, d.Key, "scheduled", "for "+words.Moment(*a.SendAt)+", "+agreed)
	}
	return err
}

func (l Drafts) checkSchedulable(ctx context.Context, tx pgx.Tx, a Approval) error {
	if !a.SendAt.After(l.now()) {
		return fmt.Errorf("%s has passed; choose a later time, or start it now", words.Moment(*a.SendAt))
	}
	people, err := countMailed(ctx, tx, a.Name)
	if err == nil && people > 0 {
		err = fmt.Errorf("%s has already reached %s; to send it again, make a copy", a.Key, words.People(people))
	}
	return err
}

// applyRow writes a row as campaign apply would, with the same checks of it and of all that uses it.
func applyRow(ctx context.Context, tx pgx.Tx, key draft.Key, row draft.Row) (created bool, _ error) {
	folder := campaign.Alone(&campaign.File{Kind: key.Kind, Name: key.Name, Columns: row})
	folder.IsOneFile = false // which would let through content that cannot be sent
	a := newApplier(folder, ApplyOptions{})
	err := a.apply(ctx, tx)
	if errors.Is(err, ErrNothingApplied) {
		if user, ok := errors.AsType[brokenDependentError](folder.Faults[0]); ok {
			return false, fmt.Errorf("the %s %q uses it, and then could not be sent: %w", user.kind, user.name, user.cause)
		}
		return false, folder.Faults[0]
	}
	return err == nil && a.Changes[0].Created, err
}

// Unschedule takes back a campaign's start, if that is still to come at the time that was shown.
func (l Drafts) Unschedule(ctx context.Context, by Actor, name string, at time.Time) error {
	return l.inTx(ctx, func(tx pgx.Tx) error {
		d, err := lockToPublish(ctx, tx, draft.OfCampaign(name))
		if err != nil {
			return err
		} else if d.File != "" {
			return Draft{Key: d.Key, File: d.File}.ReadOnly()
		}
		err = tx.QueryRow(ctx, `
			UPDATE drumbeat.campaigns c SET send_at = NULL WHERE name = $1 AND send_at = $2
				AND NOT EXISTS (SELECT FROM drumbeat.runs WHERE campaign_id = c.id AND scheduled_for = c.send_at) RETURNING true`, name, at).Scan(nil)
		if err != nil {
			return noRowsAs(errors.New("that start has been moved, or its run has begun, so nothing was done; see the campaign's page"), err)
		}
		return l.record(ctx, tx, by, d.Key, "unscheduled", "it was to start on "+words.Moment(at))
	})
}

// Mailed counts those who may have a message from any campaign of this name.
func (l Drafts) Mailed(ctx context.Context, name string) (int64, error) {
	return countMailed(ctx, l.pool, name)
}

func countMailed(ctx context.Context, db postgres.Querier, name string) (people int64, err error) {
	err = db.QueryRow(ctx, `SELECT `+mailedSQL+` FROM (SELECT $1::text AS name, (SELECT id FROM drumbeat.campaigns WHERE name = $1)) c`, name).Scan(&people)
	return people, wrap(err, "count whom a campaign has reached")
}
