package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ErrOtherDeployment means that the ledger was made under another DRUMBEAT_DEPLOYMENT.
var ErrOtherDeployment = errors.New("if this deployment is to send from it, run: drumbeat adopt")

// Installation is what the ledger knows of who runs it.
type Installation struct {
	// Deployment is empty until the first migrate or tick.
	Deployment string
	LastTick   *time.Time

	// setBackFrom is the last tick before the clock was last set back.
	setBackFrom  *time.Time
	eventRouting EventRouting
}

// TickOverdue is the silence after which the ticks count as stopped. On AWS one comes every minute.
const TickOverdue = 3 * time.Minute

// TicksStopped reports whether there have been ticks, and none lately.
func (i Installation) TicksStopped(now time.Time) bool {
	return i.LastTick != nil && now.Sub(*i.LastTick) > TickOverdue
}

// longSilent reports whether the ticks have been away for so long that this may be a restored backup.
// A clock that was set back, and has come forward to where it was, makes no silence.
func (i Installation) longSilent(now time.Time) bool {
	recent := func(tick *time.Time) bool { return now.Sub(*tick) <= longestSilence }
	cameForward := i.setBackFrom != nil && !isAhead(*i.setBackFrom, now) && recent(i.setBackFrom)
	return i.LastTick != nil && !recent(i.LastTick) && !cameForward
}

// isAhead reports whether no process's clock has come as far as a stored time.
func isAhead(stored, now time.Time) bool { return stored.Sub(now) > clock.Skew }

func readInstallation(ctx context.Context, db postgres.RowQuerier) (i Installation, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(deployment, ''), last_tick_at, set_back_from, event_types, event_destinations FROM drumbeat.installation`).
		Scan(&i.Deployment, &i.LastTick, &i.setBackFrom, &i.eventRouting.Types, &i.eventRouting.Destinations)
	return i, err
}

// Installation returns the deployment that owns the ledger, and its last tick.
func (l *Ledger) Installation(ctx context.Context) (Installation, error) {
	return readInstallation(ctx, l.pool)
}

// EventsSecret returns the key, made by the first migration, that signs events when none is set.
func (l *Ledger) EventsSecret(ctx context.Context) (secret string, err error) {
	err = l.pool.QueryRow(ctx, `SELECT events_secret FROM drumbeat.installation`).Scan(&secret)
	return secret, err
}

// CheckDeployment refuses a ledger that belongs to another deployment.
func (l *Ledger) CheckDeployment(ctx context.Context) error { return l.checkDeployment(ctx) }

func (l *shared) checkDeployment(ctx context.Context) error {
	i, err := readInstallation(ctx, l.pool)
	if err != nil {
		return err
	}
	return l.owns(i)
}

func (l *shared) owns(i Installation) error {
	if i.Deployment == "" || i.Deployment == l.options.Deployment {
		return nil
	}
	return fmt.Errorf("this database belongs to the deployment %q, and DRUMBEAT_DEPLOYMENT is %q, so nothing is sent; %w",
		i.Deployment, l.options.Deployment, ErrOtherDeployment)
}

// Adopt gives the ledger to this deployment, and pauses the runs that the other
// had in progress. It returns the other's name, or "" if there was none.
func (l *Ledger) Adopt(ctx context.Context) (from string, paused []Run, err error) {
	now := l.now()
	err = l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error {
		i, err := readInstallation(ctx, tx)
		if err != nil {
			return err
		}
		err = exec(ctx, tx, `UPDATE drumbeat.installation SET deployment = $1`, l.options.Deployment)
		if err != nil || l.owns(i) == nil {
			return err
		}
		from = i.Deployment
		if i.LastTick == nil {
			return nil // nothing has ever been sent from it
		}
		paused, err = l.runs().pauseAsRestored(ctx, tx, *i.LastTick, now, notice.BegunBy(from))
		return err
	})
	return from, paused, err
}

const (
	// drumbeat.may_send has the same hour.
	longestSilence = time.Hour
	// Ticks that come sooner than this are not recorded.
	heartbeatEvery = 10 * time.Second
)

// Heartbeat records a tick. After a long silence it first pauses the runs in
// progress. A tick whose heartbeat fails must do nothing else.
func (l *Ledger) Heartbeat(ctx context.Context) error {
	now := l.now()
	i, err := l.Installation(ctx)
	if err != nil {
		return fmt.Errorf("read the last tick: %w", err)
	}
	if err := l.owns(i); err != nil {
		return errors.Join(err, l.alert(ctx, l.pool, "deployment:"+l.options.Deployment, notice.OtherDeployment(err)))
	}
	if !i.eventRouting.equal(l.options.EventRouting) {
		if err := l.storeRouting(ctx); err != nil {
			return err
		}
	}
	if i.LastTick != nil && now.Sub(*i.LastTick) < heartbeatEvery && !isAhead(*i.LastTick, now) {
		return nil
	}
	return l.lanes().withAllLanes(ctx, func(tx pgx.Tx) error {
		return cmp.Or(l.followClockBack(ctx, tx), l.runs().pauseAfterSilence(ctx, tx),
			exec(ctx, tx, tickSQL, l.options.Deployment, now, l.now(), l.domainPacesJSON()))
	})
}

// A tick in the future would hide a silence, and a run that was steered in the future would be spared after one.
const followClockBackSQL = `
	WITH set_back AS (
		UPDATE drumbeat.installation SET set_back_from = last_tick_at, last_tick_at = $1 WHERE last_tick_at > $2 RETURNING true)
	UPDATE drumbeat.runs SET steered_at = $1 WHERE EXISTS (TABLE set_back) AND finished_at IS NULL AND steered_at > $1`

// followClockBack reads the clock afresh, since other ticks may have come during the wait for the lanes.
func (l *shared) followClockBack(ctx context.Context, tx pgx.Tx) error {
	now := l.now()
	return exec(ctx, tx, followClockBackSQL, now, now.Add(clock.Skew))
}

// The offset is in whole seconds, so it is 0 where the clocks agree.
const tickSQL = `
	UPDATE drumbeat.installation SET deployment = coalesce(deployment, $1), last_tick_at = greatest(last_tick_at, $2),
		clock_offset = make_interval(secs => round(extract(epoch FROM $3::timestamptz - clock_timestamp()))), domain_paces = $4::text::jsonb`

func (l *Ledger) domainPacesJSON() string {
	texts := map[string]string{}
	for domain, p := range l.options.DomainPaces {
		texts[domain] = p.String()
	}
	encoded, _ := json.Marshal(texts) // strings always encode
	return string(encoded)
}

// DomainPaces returns the sending deployment's setting or, until a tick has recorded that, this process's own.
func (l *Ledger) DomainPaces(ctx context.Context) (pace.Domains, error) {
	var text *string
	err := l.pool.QueryRow(ctx, `SELECT CASE WHEN domain_paces IS NOT NULL THEN
		array_to_string(ARRAY(SELECT key || '=' || value FROM jsonb_each_text(domain_paces)), ',') END FROM drumbeat.installation`).Scan(&text)
	if err != nil || text == nil {
		return l.options.DomainPaces, wrap(err, "read the domains' paces")
	}
	return pace.ParseDomains(*text)
}

// pauseAfterSilence spares a run that a person has only just asked for.
func (l Runs) pauseAfterSilence(ctx context.Context, tx pgx.Tx) error {
	now := l.now()
	i, err := readInstallation(ctx, tx)
	if err != nil || !i.longSilent(now) {
		return err
	}
	_, err = l.pauseAsRestored(ctx, tx, *i.LastTick, now.Add(-longestSilence), notice.NoTickSince(*i.LastTick))
	return err
}

const restoredSQL = `
	UPDATE drumbeat.runs SET doubted_since = $1
	WHERE finished_at IS NULL AND state <> 'cancelled' AND doubted_since IS NULL AND steered_at <= $2
	RETURNING id, campaign, lane`

// pauseAsRestored spares the runs that a person has started, resumed or redriven after askedBy.
func (l Runs) pauseAsRestored(ctx context.Context, tx pgx.Tx, since, askedBy time.Time, why string) ([]Run, error) {
	if err := (Sequences{l.shared}).startAll(ctx, tx); err != nil {
		return nil, err
	}
	runs := query[Run](ctx, tx, restoredSQL, since, askedBy)
	return runs.all, runs.each(func(run Run) error {
		risk, err := l.secondCopies(ctx, tx, run)
		if err != nil {
			return err
		}
		return l.pause(ctx, tx, run, CauseRestore, run.notice().Restored(why, risk))
	})
}

// The other copy kept the lane's pace, and may have had one more call under way.
const secondCopiesSQL = `
	SELECT r.doubted_since, CASE WHEN r.audience IS NOT NULL THEN least(t.pending,
		1000 + ceil(extract(epoch FROM $2 - r.doubted_since) / nullif(l.seconds_each, 0)))::bigint END
	FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane, drumbeat.tally(r.id) t WHERE r.id = $1`

func (l Runs) secondCopies(ctx context.Context, tx pgx.Tx, run Run) (r notice.Risk, err error) {
	err = tx.QueryRow(ctx, secondCopiesSQL, run.ID, l.now()).Scan(&r.Since, &r.People)
	return r, err
}
