package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// ErrStale means that the state had moved on since it was read, so nothing was changed.
var ErrStale = errors.New("another process got there first")

// ErrNotFound is for a campaign, a run, a template or a single message.
var ErrNotFound = errors.New("there is none by that name")

// NotFound is an ErrNotFound that says what is missing.
type NotFound string

func (n NotFound) Error() string { return string(n) }

// Is makes it match ErrNotFound.
func (NotFound) Is(target error) bool { return target == ErrNotFound }

// Options are the settings that the ledger goes by.
type Options struct {
	// Deployment is this installation's name. The ledger of another sends nothing.
	Deployment              string
	BatchSize, MaxAttempts  int
	RetryDelay, SendTimeout time.Duration
	// LostAfter is how long a message may go unhandled before its work is offered again.
	LostAfter time.Duration
	// Events lists where batch.sent goes.
	Events []outbox.Destination
	// EventRouting is for the other events.
	EventRouting EventRouting
	// Results says whether a finished run's files are written.
	Results bool
	// Retention is how long a finished run keeps its user IDs. Zero is for ever.
	Retention time.Duration
	// DomainPaces holds for every call to those domains.
	DomainPaces pace.Domains
	// AccountPaces is by lane and then by account.
	AccountPaces map[string]map[string]pace.Pace
	// PublicURL is where the gateway is. Without one, neither mail nor notices have links.
	PublicURL string
}

// Ledger changes the drumbeat schema. It may be used concurrently, and by any number of processes.
type Ledger struct {
	Runs        Runs
	Lanes       Lanes
	Batches     Batches
	Singles     Singles
	DeadLetters DeadLetters
	Totals      Totals
	CallEvents  CallEvents
	LiveCalls   LiveCalls
	Drafts      Drafts
	Plans       Plans
	Testers     Testers
	Sequences   Sequences
	Experiments Experiments
	*shared
}

type (
	// Runs starts, pauses, resumes and finishes runs.
	Runs struct {
		*shared
		// actor is nil but in the copy that By returns.
		actor *Actor
		// guard, if Agreed has set it, may refuse an action once its run is locked.
		guard func(context.Context, pgx.Tx, lockedRun) error
	}
	// Lanes feeds, holds and sweeps the lanes.
	Lanes struct{ *shared }
	// Batches takes a run's people from queued to an outcome.
	Batches struct{ *shared }
	// Singles takes single messages from accepted to an outcome.
	Singles struct{ *shared }
	// DeadLetters files what a queue gave up on.
	DeadLetters struct{ *shared }
	// Totals keeps the provider's own count of each run's deliveries.
	Totals struct{ *shared }
)

// New returns the ledger in a database.
func New(pool *pgxpool.Pool, clock clock.Clock, options Options) *Ledger {
	s := &shared{pool: pool, now: clock.Now, options: options}
	return &Ledger{s.runs(), s.lanes(), s.batches(), Singles{s}, DeadLetters{s}, Totals{s}, CallEvents{s}, LiveCalls{s}, Drafts{s}, Plans{s}, Testers{s},
		Sequences{s}, Experiments{s}, s}
}

// shared is what every part has, and its way to the other parts within one transaction.
type shared struct {
	pool    *pgxpool.Pool
	now     func() time.Time
	options Options

	pruning clock.OnceAMinute
}

func (l *shared) runs() Runs { return Runs{shared: l} }

func (l *shared) lanes() Lanes { return Lanes{l} }

func (l *shared) batches() Batches { return Batches{l} }

func (l *shared) inTx(ctx context.Context, do func(tx pgx.Tx) error) error {
	return postgres.InTx(ctx, l.pool, do)
}

func (l *shared) prepared() postgres.Prepared { return postgres.Prepared{Pool: l.pool} }

// tell posts a notice to Slack once the transaction has committed.
func (l *shared) tell(ctx context.Context, tx pgx.Tx, n notice.Notice) error {
	return outbox.Add(ctx, tx, outbox.ToSlack, n.Post(l.options.PublicURL))
}

// alert is tell for trouble that repeats. It posts once for each incident with that key.
func (l *shared) alert(ctx context.Context, db postgres.Querier, key string, n notice.Notice) error {
	return outbox.Alert(ctx, db, l.now(), key, n.Post(l.options.PublicURL))
}
