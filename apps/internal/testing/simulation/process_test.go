package simulation

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
)

var errCrashed = errors.New("the process has crashed")

// process stands between a handler and all that it can touch: the database, the
// network, the queues and the clock. Once it has crashed, nothing gets through.
type process struct {
	*world
	app   *app.App
	steps *app.Steps
	// crashIn counts down the handler's steps; at zero it has crashed, and below zero it never will.
	crashIn int
}

// step comes before each of a handler's effects, and reports whether it happens.
// Where the handler holds no lock, others may first run for any length of time.
func (p *process) step(what string, interruptOneIn int) bool {
	if p.crashIn > 0 {
		if p.crashIn--; p.crashIn == 0 {
			p.tell("crash", "before %.70q", what)
		}
	}
	if p.crashIn != 0 && interruptOneIn > 0 && p.busy < processes && p.oneIn(interruptOneIn) {
		p.tell("stall", "before %.70q", what)
		for range 1 + p.rand.IntN(4) {
			p.act()
		}
	}
	return p.crashIn != 0
}

func (p *process) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if query.SQL == "rollback" {
		return ctx // as the server does by itself when a client dies
	}
	interruptOneIn := 0
	if conn.PgConn().TxStatus() == 'I' {
		interruptOneIn = 25
	}
	if p.step(query.SQL, interruptOneIn) && !p.databaseFails(query.SQL) {
		return ctx
	}
	if conn.PgConn().TxStatus() != 'I' {
		// Left to a closing connection, the locks would linger for a time that no seed decides.
		_, _ = conn.PgConn().Exec(context.WithoutCancel(ctx), "rollback").ReadAll()
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	return ended
}

func (p *process) databaseFails(sql string) bool {
	fails := p.oneIn(150)
	if fails {
		p.tell("database error", "at %.70q", sql)
	}
	return fails
}

func (*process) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	began := p.Clock.Now()
	if !p.step("the request", 8) {
		return nil, errCrashed
	}
	if p.Clock.Now().Sub(began) >= sendTimeout {
		if strings.HasSuffix(request.URL.Path, "/logs") {
			p.tell("log fails", "by a time-out")
		}
		return nil, context.DeadlineExceeded // as the request's own context would have
	}
	response, err := p.Box.Client().Transport.RoundTrip(request)
	if !p.step("the answer", 6) {
		return nil, errCrashed
	}
	return response, err
}

func (p *process) Now() time.Time { return p.Clock.Now() }

func (p *process) Sleep(ctx context.Context, d time.Duration) error {
	if !p.step("a wait", 10) {
		return errCrashed
	}
	return p.Clock.Sleep(ctx, d)
}
