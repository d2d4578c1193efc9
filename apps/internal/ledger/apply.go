package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ErrNothingApplied means that the folder has Faults.
var ErrNothingApplied = errors.New("nothing was changed")

// errUndo rolls back a transaction in which nothing went wrong.
var errUndo = errors.New("this is a dry run")

// ApplyOptions are the flags of campaign apply.
type ApplyOptions struct {
	// Again allows a new send_at that mails the audience twice.
	Again  bool
	DryRun bool
}

// Applied says what Apply did, or in a dry run would do.
type Applied struct {
	// Changes follows the folder's Files.
	Changes    []Change
	RunsBehind []RunBehind
}

// Change is what came of one file.
type Change struct {
	*campaign.File
	Created, Changed bool
	// Warnings are of its content.
	Warnings []string
	// Before and After are the row's columns that are not NULL. A file's content is there as its size and hash.
	Before, After map[string]json.RawMessage

	// The rest is for a campaign. HadItsRun means that the send_at has been used, and so starts nothing more.
	HadItsRun bool
	Schedule  Schedule
	// RunID is that of its unfinished run, or 0.
	RunID                 int64
	Paused, OtherAudience bool
}

// Apply writes a folder's rows in one transaction, and checks all the content that they touch.
// It adds what it refuses to the folder's Faults, and keeps nothing if there are any.
func (l *Ledger) Apply(ctx context.Context, folder *campaign.Folder, o ApplyOptions) (Applied, error) {
	a := newApplier(folder, o)
	err := l.inTx(ctx, func(tx pgx.Tx) error { return a.apply(ctx, tx) })
	switch {
	case err == nil || errors.Is(err, errUndo):
		return a.Applied, nil
	case o.DryRun && postgres.Code(err) == "55P03": // lock_not_available
		return Applied{}, errors.New("another transaction is changing the same rows, and a dry run does not wait for it; try again")
	}
	return Applied{}, err
}

type applier struct {
	ApplyOptions
	Applied
	folder  *campaign.Folder
	changed map[campaign.Kind][]string
}

func newApplier(folder *campaign.Folder, o ApplyOptions) *applier {
	return &applier{folder: folder, ApplyOptions: o, changed: map[campaign.Kind][]string{}}
}

// Applies take turns, since each checks what the other changes.
const takeApplyTurnSQL = `SELECT pg_advisory_xact_lock(hashtext('drumbeat.apply'), 0)`

func (a *applier) apply(ctx context.Context, tx pgx.Tx) error {
	// A dry run neither takes a turn nor queues behind a lock.
	first := takeApplyTurnSQL
	if a.DryRun {
		first = `SET LOCAL lock_timeout = '3s'`
	}
	if err := exec(ctx, tx, first); err != nil {
		return err
	}
	// Campaigns come last, because a tick passes over one while it is locked.
	campaigns := slices.IndexFunc(a.folder.Files, func(f *campaign.File) bool { return f.Kind == campaign.KindCampaign })
	if campaigns < 0 {
		campaigns = len(a.folder.Files)
	}
	if err := a.writeAll(ctx, tx, a.folder.Files[:campaigns]); err != nil {
		return err
	}
	if err := a.checkOtherUsers(ctx, tx); err != nil {
		return err
	}
	if err := a.findRunsBehind(ctx, tx); err != nil {
		return err
	}
	switch err := a.writeAll(ctx, tx, a.folder.Files[campaigns:]); {
	case err != nil:
		return err
	case len(a.folder.Faults) > 0:
		return ErrNothingApplied
	case a.DryRun:
		return errUndo
	}
	return nil
}

// writeAll gives each file a savepoint, so that one which is refused does not hide the next.
func (a *applier) writeAll(ctx context.Context, tx pgx.Tx, files []*campaign.File) error {
	for _, f := range files {
		if a.refersToFaulty(f) {
			a.folder.Faulty[f.Kind] = append(a.folder.Faulty[f.Kind], f.Name)
			continue
		}
		change := Change{File: f}
		var content storedContent
		err := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) (err error) {
			if err := a.write(ctx, tx, &change); err != nil {
				return err
			}
			if f.Kind >= campaign.KindTemplate {
				content, err = a.readContent(ctx, tx, f.Kind, f.Name)
			}
			// No other row needs a campaign, so a rehearsal lets go of its locks at once.
			if err == nil && f.Kind == campaign.KindCampaign && (a.DryRun || len(a.folder.Faults) > 0) {
				return errUndo
			}
			return err
		})
		if rule := ruleBrokenBy(f.Columns, err); rule != "" {
			a.folder.Refuse(f, f.Blame(rule))
			continue
		} else if err != nil && !errors.Is(err, errUndo) {
			return fmt.Errorf("apply the %s %q: %w", f.Kind, f.Name, err)
		}
		if f.Kind >= campaign.KindTemplate {
			if change.Warnings, err = a.compile(content); err != nil {
				a.folder.Refuse(f, f.BlameContent(err))
				continue
			}
		}
		a.Changes = append(a.Changes, change)
		if change.Changed {
			a.changed[f.Kind] = append(a.changed[f.Kind], f.Name)
		}
	}
	return nil
}

// refersToFaulty reports whether a foreign key would refuse the file for another's fault.
func (a *applier) refersToFaulty(f *campaign.File) bool {
	names := func(column string, kind campaign.Kind) bool {
		name, _ := f.Columns[column].(string)
		return slices.Contains(a.folder.Faulty[kind], name)
	}
	return names("layout", campaign.KindPartial) || names("template", campaign.KindTemplate) || names("segment", campaign.KindSegment)
}

const noteFileSQL = `
	INSERT INTO drumbeat.applied_files AS old (%s, file) VALUES ($1, $2) ON CONFLICT (%[1]s) DO UPDATE SET file = $2 WHERE old.file <> $2`

func (a *applier) write(ctx context.Context, tx pgx.Tx, c *Change) error {
	err := noRowsAs(nil, tx.QueryRow(ctx, storedRowSQL[c.Kind], c.Name).Scan(&c.Before))
	if err != nil {
		return err
	}
	if c.Kind == campaign.KindCampaign {
		err = writeCampaign(ctx, tx, c, a.Again)
	} else {
		err = writePart(ctx, tx, c)
	}
	if err == nil && c.Kind >= campaign.KindTemplate && c.FileName() != "" {
		err = exec(ctx, tx, fmt.Sprintf(noteFileSQL, c.Kind), c.Name, postgres.Storable(c.FileName()))
	}
	if err != nil || !c.Changed {
		c.Before = nil
		return err
	}
	if err := tx.QueryRow(ctx, storedRowSQL[c.Kind], c.Name).Scan(&c.After); err != nil || c.Kind != campaign.KindCampaign {
		return err
	}
	return c.readScheduleAndRun(ctx, tx)
}

// noteWrite takes the row of an upsert, which says whether it inserted, and is missing if nothing changed.
func (c *Change) noteWrite(row pgx.Row) error {
	err := row.Scan(&c.Created)
	c.Changed = err == nil
	return noRowsAs(nil, err)
}
