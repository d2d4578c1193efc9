package simulation

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/awsmodel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

var errCrashed = errors.New("the process has crashed")

// process stands between a handler and all that it can touch: the database, the
// network, the queues and the clock. Once it has crashed, nothing gets through.
type process struct {
	*world
	handlers
	// crashIn counts down the handler's steps; at zero it has crashed, and below zero it never will.
	crashIn int
	// taken is when its handler began, and holding the message that it has, if any.
	taken   moment
	holding parcel
	// lastClaimAtStall is the last claim, by any process, from before it last stalled.
	lastClaimAtStall int
}

// run gives a handler the next free process, and perhaps a step at which to crash.
func (w *world) run(name string, handler func(*process) error) {
	p := w.processes[w.busy]
	p.crashIn, p.holding = -1, parcel{}
	if w.oneIn(5) {
		p.crashIn = 1 + w.rand.IntN(pick(w.rand, 8, 8, 24))
	}
	w.tell(name, "")
	p.taken = moment{w.Clock.Now(), len(w.story)}
	w.busy++
	err := handler(p)
	w.busy--
	// The server never has cause to refuse a statement, and without faults nothing fails.
	if refusedByServer(err) || err != nil && !isPlannedRetry(err) && !w.stormy {
		w.failf("%s: %v", name, err)
	}
}

func refusedByServer(err error) bool {
	var refusal *pgconn.PgError
	return errors.As(err, &refusal)
}

// step comes before each of a handler's effects, and reports whether it happens.
// Where the handler holds no lock, others may first run for any length of time.
func (p *process) step(what string, stallOneIn int) bool {
	if p.crashIn > 0 {
		p.crashIn--
		if p.crashIn == 0 {
			p.tell("crash", "before %.70q", what)
		}
	}
	p.mayStall(what, stallOneIn, func() {
		for range 1 + p.rand.IntN(4) {
			p.act()
		}
	})
	return p.crashIn != 0
}

func (p *process) mayStall(what string, oneIn int, meanwhile func()) {
	if p.crashIn == 0 || oneIn == 0 || p.busy == processes || !p.oneIn(oneIn) {
		return
	}
	p.tell("stall", "before %.70q", what)
	p.lastClaimAtStall = p.lastClaim()
	meanwhile()
}

// claimSQL only aims the races. No check depends on it, but fewer mutants are caught if it matches nothing.
var claimSQL = regexp.MustCompile(`SET\s+state = 'sending'.*call_id =`)

// race does, just before a claim, one of the things that the claim must guard against.
func (p *process) race() {
	switch choice := p.rand.IntN(8); {
	case choice < 2 && p.holding.to != nil:
		p.tell("repeated", "%s", p.holding.message.Body)
		p.deliverAnew(p.holding)
		p.trySendSingle()
		p.trySend()
	case choice < 5:
		p.send()
	case choice == 5:
		p.pause(pick(p.rand, p.allCampaigns()...))
	case choice == 6 && p.forget:
		p.forgetSomeone()
	default:
		p.tell("slow claim", "")
		p.Clock.Advance(pick(p.rand, time.Second, 8*time.Second))
	}
	p.checkBooks()
}

func (p *process) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if query.SQL == "rollback" {
		return ctx // as the server does by itself when a client dies
	}
	patience, limited := awsmodel.TimeLeft(ctx)
	if !limited || patience > p.App.Settings.SnapshotTimeout+time.Minute {
		p.failf("stalled: on a silent connection, no deadline would end %.70q in time", query.SQL)
	}
	stallOneIn := 0
	if conn.PgConn().TxStatus() == 'I' {
		stallOneIn = 30
		if claimSQL.MatchString(query.SQL) {
			p.mayStall("the claim", 2, p.race)
		}
	}
	alive := p.step(query.SQL, stallOneIn)
	if strings.HasPrefix(strings.ToUpper(query.SQL), "BEGIN") {
		return ctx // it has no effect, and pgx would drop the connection, which is slow to replace
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	switch {
	case !alive:
	case p.oneIn(150):
		p.tell("database error", "at %.70q", query.SQL)
	case p.silences && p.oneIn(150):
		p.tell("silent connection", "for %v, at %.70q", patience, query.SQL)
		p.Clock.Advance(patience)
		ended = awsmodel.Expired(ctx)
	case strings.Contains(query.SQL, slowCondition):
		p.tell("slow read", "")
		p.Clock.Advance(p.slowRead)
		return ctx
	default:
		return ctx
	}
	if conn.PgConn().TxStatus() != 'I' {
		// Left to a closing connection, the locks would linger for a time that no seed decides.
		_, _ = conn.PgConn().Exec(context.WithoutCancel(ctx), "rollback").ReadAll()
	}
	return ended
}

func (*process) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	began := p.Clock.Now()
	var c *call
	if p.crashIn != 0 {
		c = p.beginCall(request)
	}
	if c != nil {
		began = c.claim.At // a call's time-out starts before its claim
	}
	alive := p.step("the request", 8)
	if !alive {
		return nil, errCrashed
	}
	if p.Clock.Now().Sub(began) >= sendTimeout {
		if strings.HasSuffix(request.URL.Path, "/logs") {
			p.tell("log fails", "by a time-out")
		}
		return nil, context.DeadlineExceeded // as the request's own context would have
	}
	p.calling = c
	response, err := testsite.Network{Site: p.Site}.RoundTrip(request)
	if c != nil && c.answer != "" {
		p.checkCall(c)
	}
	alive = p.step("the answer", 6)
	if !alive {
		return nil, errCrashed
	}
	return response, err
}
