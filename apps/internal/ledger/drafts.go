package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// MostDrafts bounds drumbeat.drafts.
const MostDrafts = 1000

// Drafts keeps what authors write apart from what is sent, until an operator publishes it.
type Drafts struct{ *shared }

// Draft is a campaign or a template, with whatever authors have changed of it.
type Draft struct {
	draft.Key
	// Live is the stored row, or nil. Base is the row as it was when the draft began, or nil if there is no draft.
	Live, Base draft.Row
	Edits      draft.Texts
	// IsNew means that it is to become a row, and is no edit of one.
	IsNew    bool
	EditedBy string
	EditedAt *time.Time
	// File is the one that the row was applied from, or is empty.
	File string
}

// IsSaved is false of a row that nobody has a draft of.
func (d Draft) IsSaved() bool { return d.Base != nil }

// Under is the row that the edits are laid over. An engineer's later change to any other field thus stands.
func (d Draft) Under() draft.Row {
	if d.IsNew || d.Live == nil {
		return d.Base
	}
	return d.Live
}

// Row is what publishing would store.
func (d Draft) Row() (draft.Row, []draft.Fault) { return d.Under().With(d.Kind, d.Edits) }

// Texts has every field as its author left it, including one that cannot be read.
func (d Draft) Texts() draft.Texts {
	texts := d.Under().Texts()
	for f, text := range d.Edits {
		if texts[f] = text; text == "" {
			delete(texts, f)
		}
	}
	return texts
}

// Version changes with the draft, and with the row that it would replace.
func (d Draft) Version() string {
	encoded, _ := json.Marshal([]any{d.Live, d.Base, d.Edits}) // they came from JSON
	return draft.Mark(string(encoded))
}

// ReadOnly says why it cannot be edited, or is nil.
func (d Draft) ReadOnly() error {
	if d.File != "" && !d.IsNew {
		return fmt.Errorf("%s is kept in git, as %s, so it is read-only here; change that file, or make a copy", d.Key, d.File)
	}
	return nil
}

// Obstacle says why its edits cannot be published whatever they are, or is nil.
func (d Draft) Obstacle() error {
	switch {
	case d.IsNew && d.Live != nil:
		return fmt.Errorf("another %s of this name has been made since this draft began; copy the draft to a new name", d.Kind)
	case !d.IsNew && d.Live == nil:
		return fmt.Errorf("%s has been deleted or renamed since this draft began; copy the draft to a new name", d.Key)
	case d.IsSaved():
		return d.ReadOnly()
	}
	return nil
}

// tableOf has the name of a kind's table. That of its column in drumbeat.applied_files is the kind's own.
func tableOf(kind campaign.Kind) string { return "drumbeat." + kind.String() + "s" }

const draftSQL = `
	SELECT (SELECT jsonb_strip_nulls(to_jsonb(live)) FROM %s live WHERE name = $2), d.base, coalesce(d.edits, '{}'), coalesce(d.is_new, false),
		coalesce(d.edited_by, ''), d.edited_at, coalesce((SELECT file FROM drumbeat.applied_files WHERE %s = $2), '')
	FROM (SELECT) one LEFT JOIN drumbeat.drafts d ON d.kind = $1 AND d.name = $2`

// Find returns ErrNotFound if there is neither a draft nor a row.
func (l Drafts) Find(ctx context.Context, key draft.Key) (Draft, error) {
	return findDraft(ctx, l.pool, key)
}

func findDraft(ctx context.Context, db postgres.Querier, key draft.Key) (Draft, error) {
	d := Draft{Key: key}
	err := db.QueryRow(ctx, fmt.Sprintf(draftSQL, tableOf(key.Kind), key.Kind), key.Kind.String(), key.Name).
		Scan(&d.Live, &d.Base, &d.Edits, &d.IsNew, &d.EditedBy, &d.EditedAt, &d.File)
	if err == nil && d.Live == nil && d.Base == nil {
		return d, NotFound(fmt.Sprintf("there is no %s or draft named %.200q; it may have been discarded", key.Kind, key.Name))
	}
	return d, wrap(err, "read a draft")
}

// withDraft makes the changes of one draft take turns, also before it has a row to lock.
func (l Drafts) withDraft(ctx context.Context, key draft.Key, do func(pgx.Tx, Draft) error) error {
	return l.inTx(ctx, func(tx pgx.Tx) error {
		if err := lockDraft(ctx, tx, key); err != nil {
			return err
		}
		d, err := findDraft(ctx, tx, key)
		if err != nil {
			return err
		}
		return do(tx, d)
	})
}

func lockDraft(ctx context.Context, tx pgx.Tx, key draft.Key) error {
	return exec(ctx, tx, `SELECT pg_advisory_xact_lock(hashtext('drumbeat.draft'), hashtext($1))`, key.Name)
}

// Create begins the draft of a row that does not exist yet.
func (l Drafts) Create(ctx context.Context, by Actor, key draft.Key, base draft.Row, edits draft.Texts) error {
	return l.inTx(ctx, func(tx pgx.Tx) error {
		if err := lockDraft(ctx, tx, key); err != nil {
			return err
		}
		if _, err := findDraft(ctx, tx, key); err == nil {
			return fmt.Errorf("there is already a %s or a draft named %q; choose another name", key.Kind, key.Name)
		} else if !errors.Is(err, ErrNotFound) {
			return err
		}
		if err := l.store(ctx, tx, by, Draft{Key: key, Base: base, Edits: edits, IsNew: true}); err != nil {
			return err
		}
		return l.record(ctx, tx, by, key, "draft created", "")
	})
}

const storeDraftSQL = `
	INSERT INTO drumbeat.drafts (kind, name, is_new, base, edits, edited_by, edited_at)
	SELECT $1, $2, $3, $4::jsonb, $5::jsonb, $6, $7 WHERE (SELECT count(*) FROM drumbeat.drafts WHERE (kind, name) <> ($1, $2)) < $8
	RETURNING true`

// store writes a draft that has no row yet.
func (l Drafts) store(ctx context.Context, tx pgx.Tx, by Actor, d Draft) error {
	edits, err := encodeEdits(d.Edits)
	if err != nil {
		return err
	}
	err = tx.QueryRow(ctx, storeDraftSQL, d.Kind.String(), d.Name, d.IsNew, string(d.Base.JSON()), edits, by.Name, l.now(), MostDrafts).Scan(nil)
	if rule := postgres.Constraint(err); rule != "" {
		return errors.New(rule)
	}
	return noRowsAs(fmt.Errorf("there are already %d drafts, which is the limit; discard or publish some", MostDrafts), err)
}

func encodeEdits(edits draft.Texts) (string, error) {
	size := 0
	for _, text := range edits {
		size += len(text)
	}
	if size > draft.MostBytes || len(edits) > draft.MostEdits {
		return "", fmt.Errorf("a draft may change %d fields and have %d MiB in all; shorten it, or have it published before you add more", draft.MostEdits, draft.MostBytes>>20)
	} else if len(edits) == 0 {
		return "{}", nil
	}
	encoded, err := json.Marshal(edits)
	return string(encoded), err
}

// Edit is the new text of a field.
type Edit struct {
	draft.Field
	Text string
	// Over is the draft.Mark of the text that its author saw there.
	Over string
}

// Save stores the edits that are of the text which is there now. It returns those of a field that someone else has changed meanwhile.
func (l Drafts) Save(ctx context.Context, by Actor, key draft.Key, edits []Edit) (clashes []Edit, err error) {
	err = l.withDraft(ctx, key, func(tx pgx.Tx, d Draft) error {
		texts, under, changed := d.Texts(), d.Under().Texts(), false
		for _, e := range edits {
			switch e.Text = e.Normal(e.Text); {
			case e.Text == texts[e.Field] || draft.Mark(e.Text) == e.Over:
				continue
			case d.ReadOnly() != nil:
				return d.ReadOnly()
			case e.Text != under[e.Field] && !d.Under().Allows(d.Kind, e.Field):
				return fmt.Errorf("%.60s is not a field that can be edited in %s", e.Column, d.Key)
			case len(e.Text) > e.Limit():
				return fmt.Errorf("%s is over the limit of %d KiB; shorten it", e.Column, e.Limit()>>10)
			case e.Over != draft.Mark(texts[e.Field]):
				clashes = append(clashes, e)
				continue
			}
			if d.Edits[e.Field], changed = e.Text, true; e.Text == under[e.Field] {
				delete(d.Edits, e.Field)
			}
			// To write in a variant that someone has removed brings it back, or publishing would drop the text.
			if exists := (draft.Field{Part: draft.Part{Variant: e.Variant}, Column: draft.Exists}); e.Text != "" && d.Edits[exists] == "" {
				delete(d.Edits, exists)
			}
		}
		if !changed {
			return nil
		}
		// Each variant is compiled at every save.
		had, _ := texts.Parts()
		if has, _ := d.Texts().Parts(); len(has) > max(len(had), campaign.MostVariants) {
			return fmt.Errorf("a campaign may have %d variants; remove one first", campaign.MostVariants)
		}
		return l.update(ctx, tx, by, d)
	})
	return clashes, err
}

func (l Drafts) update(ctx context.Context, tx pgx.Tx, by Actor, d Draft) error {
	switch {
	case !d.IsSaved():
		d.Base = d.Live
		return l.store(ctx, tx, by, d)
	case len(d.Edits) == 0 && !d.IsNew && d.Live != nil:
		return dropDraft(ctx, tx, d.Key)
	}
	edits, err := encodeEdits(d.Edits)
	if err != nil {
		return err
	}
	return exec(ctx, tx, `UPDATE drumbeat.drafts SET edits = $3::jsonb, edited_by = $4, edited_at = $5 WHERE kind = $1 AND name = $2`,
		d.Kind.String(), d.Name, edits, by.Name, l.now())
}

func dropDraft(ctx context.Context, tx pgx.Tx, key draft.Key) error {
	return exec(ctx, tx, `DELETE FROM drumbeat.drafts WHERE kind = $1 AND name = $2`, key.Kind.String(), key.Name)
}

// ErrDraftChanged means that a draft is no longer what someone was shown, so nothing was done.
var ErrDraftChanged = errors.New("it has been changed since you saw it, so nothing was done")

// Discard deletes a draft, if it is still of the version that was shown.
func (l Drafts) Discard(ctx context.Context, by Actor, key draft.Key, version string) error {
	return l.withDraft(ctx, key, func(tx pgx.Tx, d Draft) error {
		if !d.IsSaved() {
			return nil
		} else if d.Version() != version {
			return ErrDraftChanged
		}
		// No page can show the plan of a campaign that does not exist, and others wait behind it.
		if d.Live == nil && !d.IsTemplate() {
			if err := dropPlan(ctx, tx, key.Name); err != nil {
				return err
			}
		}
		return cmp.Or(dropDraft(ctx, tx, key), l.record(ctx, tx, by, key, "draft discarded", ""))
	})
}

// record notes an action. One on a template is no campaign's.
func (l Drafts) record(ctx context.Context, tx pgx.Tx, by Actor, key draft.Key, action, detail string) error {
	run := Run{Campaign: key.Name}
	if key.IsTemplate() {
		run, detail = Run{}, strings.TrimSuffix(key.String()+", "+detail, ", ")
	}
	_, err := l.runs().By(by).recordAction(ctx, tx, run, action, detail)
	return err
}

const checksSQL = `
	SELECT string_agg(format('CASE WHEN NOT (%s) THEN %L END', pg_get_expr(conbin, conrelid), conname), ', ' ORDER BY conname)
	FROM pg_constraint WHERE conrelid = $1::regclass AND contype = 'c'`

// BrokenRules names the rules of its table that a row breaks. It asks as an author types, so it writes and locks nothing.
func (l Drafts) BrokenRules(ctx context.Context, kind campaign.Kind, row draft.Row) (rules []string, err error) {
	var checks string
	if err := l.pool.QueryRow(ctx, checksSQL, tableOf(kind)).Scan(&checks); err != nil {
		return nil, wrap(err, "read the rules of %s", tableOf(kind))
	}
	err = l.pool.QueryRow(ctx, fmt.Sprintf(`SELECT array_remove(ARRAY[%s], NULL) FROM jsonb_populate_record(NULL::%s, $1::jsonb)`, checks, tableOf(kind)),
		string(row.JSON())).Scan(&rules)
	if rule := ruleBrokenBy(row, err); rule != "" {
		return []string{rule}, nil
	}
	return rules, wrap(err, "check a draft")
}
