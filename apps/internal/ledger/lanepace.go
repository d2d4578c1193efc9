package ledger

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// LanePace is how fast a lane may send.
type LanePace struct {
	Lane string
	// Configured is the sending deployment's setting. It is nil until a tick has recorded it.
	Configured *pace.Pace
	// Chosen is what a person has set with drumbeat pace, or nil.
	Chosen *pace.Pace
}

// Slowed reports whether a person's choice is in force.
func (p LanePace) Slowed() bool {
	return p.Chosen != nil && p.Configured != nil && p.Configured.Slower(*p.Chosen) != *p.Configured
}

// InForce is the pace that the senders keep, or nil if that is not known yet.
func (p LanePace) InForce() *pace.Pace {
	if p.Slowed() {
		return p.Chosen
	}
	return p.Configured
}

// String says what pace is in force, and why.
func (p LanePace) String() string {
	switch {
	case p.Configured == nil:
		return fmt.Sprintf("no server has recorded a pace for the %s lane", p.Lane)
	case p.Slowed():
		return fmt.Sprintf("the %s lane is slowed to %s, from its configured pace of %s; to undo that: drumbeat pace %[1]s --reset", p.Lane, p.Chosen, p.Configured)
	case p.Configured.Off():
		return fmt.Sprintf("the %s lane's pace is off", p.Lane)
	}
	return fmt.Sprintf("the %s lane goes at its configured pace of %s", p.Lane, p.Configured)
}

func paceOrNil(text string) *pace.Pace {
	if p, err := pace.Parse(text); err == nil {
		return &p
	}
	return nil
}

// Paces returns those of the lanes that send campaigns, by name.
func (l Lanes) Paces(ctx context.Context) ([]LanePace, error) {
	rows, _ := l.pool.Query(ctx, `SELECT name, coalesce(configured_pace, ''), coalesce(pace, '') FROM drumbeat.lanes WHERE name NOT LIKE 'instant %' ORDER BY name`)
	paces, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (p LanePace, err error) {
		var configured, chosen string
		err = row.Scan(&p.Lane, &configured, &chosen)
		p.Configured, p.Chosen = paceOrNil(configured), paceOrNil(chosen)
		return p, err
	})
	return paces, wrap(err, "read the lanes' paces")
}

// SetPace slows a lane of campaigns from its next call or, given nil, gives it back its configured pace. Slack is told of a change.
func (l Lanes) SetPace(ctx context.Context, lane string, chosen *pace.Pace) (p LanePace, changed bool, err error) {
	return l.setPace(ctx, lane, chosen, func(pgx.Tx, LanePace, LanePace) error { return nil })
}

// setPace calls approve before a change.
func (l Lanes) setPace(ctx context.Context, lane string, chosen *pace.Pace, approve func(tx pgx.Tx, before, after LanePace) error) (p LanePace, changed bool, err error) {
	err = l.withLane(ctx, lane, func(tx pgx.Tx, locked Lane) error {
		p = LanePace{lane, paceOrNil(locked.configuredPace), chosen}
		if err := p.Check(); err != nil {
			return err
		}
		var slowedTo string
		if p.Slowed() {
			slowedTo = chosen.String()
		}
		changed = slowedTo != locked.slowedTo
		if !changed {
			return nil
		}
		if err := approve(tx, LanePace{lane, p.Configured, paceOrNil(locked.slowedTo)}, p); err != nil {
			return err
		}
		// The next release shortens a wait that a slower pace has left.
		return cmp.Or(
			exec(ctx, tx, `UPDATE drumbeat.lanes SET pace = nullif($2, ''), seconds_each = $3 WHERE name = $1`, lane, slowedTo, p.InForce().SecondsEach()),
			l.tell(ctx, tx, notice.PaceChanged(p.String())))
	})
	return p, changed && err == nil, err
}

// Check refuses a choice that could not be put in force.
func (p LanePace) Check() error {
	switch {
	case p.Configured == nil:
		return fmt.Errorf("%s, so its limit is not known; start drumbeat serve or the Lambdas with that channel on, and try again after a tick", p)
	case p.Chosen != nil && p.Chosen.Slower(*p.Configured) != *p.Chosen:
		return fmt.Errorf("%s is faster than the %s lane's configured pace of %s, which is its limit; to raise that, change the server's setting and restart or apply",
			p.Chosen, p.Lane, p.Configured)
	}
	return nil
}
