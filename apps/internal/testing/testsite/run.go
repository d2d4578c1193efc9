package testsite

import (
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// While nothing happens the clock moves in doubling steps, up to this.
	longestStep = time.Minute
	mostRounds  = 5000
)

// Tick does a tick's chores, with the snapshots that it asks for, and sends nothing.
func (s *Site) Tick() {
	s.T.Helper()
	for _, kind := range app.ChoreOrder {
		s.Do(kind)
		if kind == app.Schedule {
			s.drain(app.ExtractQueue)
			s.drain(app.RetryQueue)
			s.drain(app.DeadLetterQueue)
		}
	}
}

// Do does the chores of one kind, one after another.
func (s *Site) Do(kind app.ChoreKind) {
	s.T.Helper()
	for _, chore := range s.Steps.Chores[kind] {
		s.Check(chore.Do(s.T.Context()))
	}
}

// Flush delivers what is due in the outbox.
func (s *Site) Flush() { s.Do(app.Deliver) }

// Send handles one message of each lane's queues, and reports whether any was ready.
func (s *Site) Send() (handled bool) {
	s.T.Helper()
	for _, channel := range s.App.Channels() {
		single, batch := s.handleOne(app.SinglesQueue(channel)), s.handleOne(channel)
		handled = handled || single || batch
	}
	return handled
}

func (s *Site) drain(queueName string) {
	s.T.Helper()
	for more := true; more; {
		more = s.handleOne(queueName)
	}
}

func (s *Site) handleOne(queueName string) bool {
	s.T.Helper()
	q, handle := s.Queues[queueName], s.Steps.Handler(queueName)
	delivery, ok, err := q.Receive(s.T.Context())
	if ok {
		err = queue.Process(s.T.Context(), q, delivery, handle)
	}
	if _, planned := queue.RetryDelay(err); !planned {
		s.Check(err)
	}
	return ok
}

// RunUntil ticks and sends in turn, moving the clock when there is nothing to send, until done returns true.
func (s *Site) RunUntil(done func() bool) {
	s.T.Helper()
	step := time.Second
	for range mostRounds {
		if s.Tick(); done() {
			return
		}
		if s.Send() {
			step = time.Second
			continue
		}
		if done() {
			return
		}
		s.Clock.Advance(step)
		step = min(4*step, longestStep)
	}
	s.T.Fatalf("still not done after %d rounds:\n%s", mostRounds, s.Text(`SELECT * FROM drumbeat.run_status`))
}

// Run goes on as serve --until-idle would.
func (s *Site) Run() {
	s.T.Helper()
	s.RunUntil(func() bool {
		idle, err := s.App.Idle(s.T.Context(), s.Steps, s.Queues[app.DeadLetterQueue])
		s.Check(err)
		return idle
	})
}

// RunFor goes on until the clock has moved by d or a little more.
func (s *Site) RunFor(d time.Duration) {
	s.T.Helper()
	end := s.Clock.Now().Add(d)
	s.RunUntil(func() bool { return !s.Clock.Now().Before(end) })
}

// After moves the clock on as if ticks had come and found nothing to do, and then sends whatever is due.
func (s *Site) After(d time.Duration) {
	s.T.Helper()
	s.Clock.Advance(d)
	s.Exec(`UPDATE drumbeat.installation SET last_tick_at = $1`, s.Clock.Now())
	s.RunFor(2 * time.Second)
}

// RunOf returns a campaign's current run.
func (s *Site) RunOf(campaign string) ledger.Run {
	s.T.Helper()
	run, err := s.App.Report.Runs.Current(s.T.Context(), campaign)
	s.Check(err)
	return run
}
