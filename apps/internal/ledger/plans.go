package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// PlansAtOnce leaves most of the extractor's workers to snapshots.
	PlansAtOnce = 2
	// PlanLife is how long a plan's number may be agreed to.
	PlanLife = 24 * time.Hour
	// PlanLease is how long a plan outlasts a worker that has stopped renewing it.
	PlanLease = 30 * time.Second

	planAttempts = 3
	// A plan that has not ended this long after it was asked for has failed.
	planPatience = 2 * time.Hour
	plansKeptFor = 7 * 24 * time.Hour
)

// Plans keeps the plans that the console asks for, which are made in the background.
type Plans struct{ *shared }

// Plan is a row of drumbeat.plans.
type Plan struct {
	ID      int64
	AskedBy string
	AskedAt time.Time
	// BeganAt is nil while it waits for a worker, and CountedAt until its audience has been read or it has failed.
	BeganAt, CountedAt         *time.Time
	Read, Audience, Recipients int64
	Summary                    json.RawMessage
	Failure                    string
	// Links is nil until they have been checked.
	Links *PlanLinks
	// Outdated means that the campaign, or something that it uses, has changed since.
	Outdated, Expired bool
	// Ahead counts the plans that were asked for earlier and are still to be counted.
	Ahead int
}

// PlanLinks is what came of a plan's link check.
type PlanLinks struct {
	Summary string
	// Doubtful are those that are not known to work, the broken first.
	Doubtful []PlanLink
	Broken   int
}

// PlanLink is a link and its verdict.
type PlanLink struct{ URL, Verdict, Reason string }

// UnderWay reports whether there is more to come.
func (p *Plan) UnderWay() bool { return p.CountedAt == nil || p.Failure == "" && p.Links == nil }

// Stands reports whether its number can be agreed to. A slow site's links need not be waited for.
func (p *Plan) Stands() bool {
	return p.CountedAt != nil && p.Failure == "" && !p.Outdated && !p.Expired
}

// asCampaignSQL makes a campaign, c, of a row given as JSON.
func asCampaignSQL(row string) string {
	return `jsonb_populate_record(NULL::drumbeat.campaigns, ` + row + `::jsonb) c`
}

// fingerprintSQL covers the campaign's template, segment, partials and files, and the import of its list. It leaves out
// what publishing and scheduling change, and the times, which are spelt by the session's zone.
const fingerprintSQL = `encode(sha256(convert_to(concat(drumbeat.definition(c) - '{id,other_partials,other_files}'::text[], c.cron, c.enabled,
	extract(epoch FROM c.expires_at), (SELECT extract(epoch FROM imported_at) FROM drumbeat.lists WHERE name = c.list)), 'UTF8')), 'hex')`

// Ask replaces a campaign's plan with a new one of this row, unless the same is under way.
func (l Plans) Ask(ctx context.Context, by Actor, name string, row draft.Row) error {
	return wrap(l.inTx(ctx, func(tx pgx.Tx) error {
		if err := lockDraft(ctx, tx, draft.OfCampaign(name)); err != nil {
			return err
		}
		if plan, err := l.latest(ctx, tx, name, row); err != nil || plan != nil && plan.CountedAt == nil && !plan.Outdated {
			return err
		}
		if err := dropPlan(ctx, tx, name); err != nil {
			return err
		}
		return exec(ctx, tx, `INSERT INTO drumbeat.plans (campaign, columns, fingerprint, asked_by, asked_at)
			SELECT $1, $2::jsonb, `+fingerprintSQL+`, $3, $4 FROM `+asCampaignSQL("$2"), name, string(row.JSON()), by.Name, l.now())
	}), "ask for a plan")
}

func dropPlan(ctx context.Context, tx pgx.Tx, name string) error {
	return exec(ctx, tx, `DELETE FROM drumbeat.plans WHERE campaign = $1`, name)
}

// Latest returns a campaign's plan, as judged against the row that it now has or would have. It is nil if there is none.
func (l Plans) Latest(ctx context.Context, name string, row draft.Row) (*Plan, error) {
	return l.latest(ctx, l.pool, name, row)
}

func (l Plans) latest(ctx context.Context, db postgres.Querier, name string, row draft.Row) (*Plan, error) {
	plan, found, err := query[Plan](ctx, db, `
		SELECT p.id, asked_by, asked_at, began_at, counted_at, people_read, audience, recipients, summary, coalesce(failure, ''), links,
			fingerprint <> `+fingerprintSQL+`, coalesce(counted_at < $3, false), (SELECT count(*) FROM drumbeat.plans WHERE id < p.id AND counted_at IS NULL)
		FROM drumbeat.plans p, `+asCampaignSQL("$2")+` WHERE p.campaign = $1`, name, string(row.JSON()), l.now().Add(-PlanLife)).first()
	if !found {
		return nil, wrap(err, "read a plan")
	}
	return &plan, nil
}

const anyPlanSQL = `EXISTS (SELECT FROM drumbeat.plans WHERE counted_at IS NULL OR ` + needsLinksSQL + `)`

// anyUnderWay reports whether any plan is being made.
func (l Plans) anyUnderWay(ctx context.Context) (busy bool, err error) {
	err = l.pool.QueryRow(ctx, `SELECT `+anyPlanSQL).Scan(&busy)
	return busy, wrap(err, "look for plans")
}

const needsLinksSQL = `links IS NULL AND failure IS NULL`

// A lease that ends after $3 is longer than any that is ever set, so the clock has gone back.
const duePlansSQL = `
	UPDATE drumbeat.plans SET lease = $2, turn = turn + 1, began_at = NULL, people_read = 0
	WHERE id IN (SELECT id FROM drumbeat.plans WHERE counted_at IS NULL ORDER BY id LIMIT $4) AND counted_at IS NULL AND (lease IS NULL OR lease <= $1 OR lease > $3)
	RETURNING id, turn`

const giveUpPlansSQL = `
	WITH unchecked AS (
		UPDATE drumbeat.plans SET links = '{"Summary": "no link was checked, since the crawler did not come within two hours"}'
		WHERE counted_at IS NOT NULL AND ` + needsLinksSQL + ` AND asked_at < $3)
	UPDATE drumbeat.plans SET counted_at = $1, failure = CASE WHEN attempts >= $2 THEN $4 ELSE $5 END
	WHERE counted_at IS NULL AND (attempts >= $2 AND lease <= $1 OR asked_at < $3 AND (began_at IS NULL OR lease <= $1))`

// Due returns a ticket for each plan whose turn has come, or whose worker has been lost. It will not return them again for a while.
func (l Plans) Due(ctx context.Context) (tickets []Ticket, err error) {
	if busy, err := l.anyUnderWay(ctx); err != nil || !busy {
		return nil, err
	}
	now := l.now()
	err = exec(ctx, l.pool, giveUpPlansSQL, now, planAttempts, now.Add(-planPatience),
		fmt.Sprintf("it was cut off %d times by a crash, a time-out or a server's failure, and the extractor's log says more", planAttempts),
		"its turn did not come within two hours; see that the extractor is running")
	if err != nil {
		return nil, wrap(err, "give up plans")
	}
	type due struct {
		ID   int64
		Turn int
	}
	longest := max(l.options.LostAfter, PlanLease) + clock.Skew
	err = query[due](ctx, l.pool, duePlansSQL, now, now.Add(l.options.LostAfter), now.Add(longest), PlansAtOnce).each(func(d due) error {
		tickets = append(tickets, Ticket{PlanID: d.ID, Generation: d.Turn})
		return nil
	})
	return tickets, wrap(err, "find due plans")
}

// PlanWork is one attempt to make a plan. Its methods return ErrStale once the plan has been replaced, or given to another.
type PlanWork struct {
	Campaign string
	Row      json.RawMessage

	plans Plans
	id    int64
	turn  int
}

// Take returns ErrStale for a ticket that has been used or overtaken.
func (l Plans) Take(ctx context.Context, t Ticket) (*PlanWork, error) {
	w, now := &PlanWork{plans: l, id: t.PlanID}, l.now()
	err := l.pool.QueryRow(ctx, `
		UPDATE drumbeat.plans SET turn = turn + 1, attempts = attempts + 1, began_at = $3, lease = $4
		WHERE id = $1 AND turn = $2 AND counted_at IS NULL RETURNING campaign, columns, turn`, t.PlanID, t.Generation, now, now.Add(PlanLease)).
		Scan(&w.Campaign, &w.Row, &w.turn)
	return w, guarded(err)
}

func (w *PlanWork) set(ctx context.Context, columns string, args ...any) error {
	return guarded(w.plans.pool.QueryRow(ctx, `UPDATE drumbeat.plans SET `+columns+` WHERE id = $1 AND turn = $2 AND counted_at IS NULL RETURNING true`,
		append([]any{w.id, w.turn}, args...)...).Scan(nil))
}

// Renew keeps the lease, and says how far the work has come.
func (w *PlanWork) Renew(ctx context.Context, read, audience int64) error {
	return w.set(ctx, `lease = $3, people_read = $4, audience = $5`, w.plans.now().Add(PlanLease), read, audience)
}

// Finish stores the plan.
func (w *PlanWork) Finish(ctx context.Context, audience, recipients int64, summary []byte) error {
	return w.set(ctx, `counted_at = $3, people_read = $4, audience = $4, recipients = $5, summary = $6::jsonb`, w.plans.now(), audience, recipients, string(summary))
}

// Fail says why a run of the campaign would fail.
func (w *PlanWork) Fail(ctx context.Context, why string) error {
	return w.set(ctx, `counted_at = $3, failure = $4`, w.plans.now(), clean(why))
}

// Unchecked returns the plans whose links are to be checked now.
func (l Plans) Unchecked(ctx context.Context) ([]int64, error) {
	ids, err := postgres.Column[int64](l.pool.Query(ctx, `SELECT id FROM drumbeat.plans WHERE `+needsLinksSQL+` ORDER BY id LIMIT $1`, 5*PlansAtOnce))
	return ids, wrap(err, "find the plans that need the crawler")
}

// Definition returns what a plan is of, or ErrStale if it has been replaced.
func (l Plans) Definition(ctx context.Context, id int64) (d campaign.Definition, err error) {
	err = l.pool.QueryRow(ctx, `SELECT drumbeat.definition(c) FROM drumbeat.plans p, `+asCampaignSQL("p.columns")+` WHERE p.id = $1`, id).Scan(&d)
	d.Content = d.WithSampleDigest()
	return d, guarded(err)
}

// RecordLinks stores a plan's link check.
func (l Plans) RecordLinks(ctx context.Context, id int64, links PlanLinks) error {
	encoded, err := json.Marshal(links)
	if err != nil {
		return err
	}
	return exec(ctx, l.pool, `UPDATE drumbeat.plans SET links = $2::jsonb WHERE id = $1 AND links IS NULL`, id, string(encoded))
}
