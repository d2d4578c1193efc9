package testsite

import (
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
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
	ctx := s.T.Context()
	s.Check(s.Steps.Scheduler.Tick(ctx))
	s.Check(s.Steps.EachLane(func(_ string, lane *app.Lane) error { return lane.Settler.SettleDue(ctx) }))
	s.Check(s.Steps.Requeuer.Requeue(ctx))
	s.Check(s.App.Crawler.Work(ctx, crawl.Shift))
	s.drain(s.Queues.Extract, s.Steps.Extractor.Handle)
	s.drain(s.Queues.DeadLetters, s.Steps.Notifier.Handle)
	s.Check(s.Steps.Release(ctx))
	s.Flush()
}

// Flush delivers what is due in the outbox.
func (s *Site) Flush() {
	s.T.Helper()
	for _, to := range s.Steps.Courier.Destinations() {
		s.Check(s.Steps.Courier.Flush(s.T.Context(), to))
	}
}

// Send handles one message of each lane's queues, and reports whether any was ready.
func (s *Site) Send() (handled bool) {
	s.T.Helper()
	for _, channel := range s.App.Channels() {
		lane := s.Steps.Lanes[channel]
		handled = s.handleOne(s.Queues.Instant[channel], lane.Instant.Handle) || handled
		handled = s.handleOne(s.Queues.Lanes[channel], lane.Sender.Handle) || handled
	}
	return handled
}

func (s *Site) drain(q *queue.Memory, handle queue.Handler) {
	s.T.Helper()
	for more := true; more; {
		more = s.handleOne(q, handle)
	}
}

func (s *Site) handleOne(q *queue.Memory, handle queue.Handler) bool {
	s.T.Helper()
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
		busy, err := s.App.Ledger.Busy(s.T.Context())
		s.Check(err)
		waiting, err := s.Steps.Courier.Waiting(s.T.Context())
		s.Check(err)
		open, err := s.App.Ledger.NotificationsOpen(s.T.Context())
		s.Check(err)
		crawling, err := s.Steps.Warden.Busy(s.T.Context())
		s.Check(err)
		return !busy && !open && !crawling && waiting == 0
	})
}

// RunFor goes on until the clock has moved by d or a little more.
func (s *Site) RunFor(d time.Duration) {
	s.T.Helper()
	end := s.Clock.Now().Add(d)
	s.RunUntil(func() bool { return !s.Clock.Now().Before(end) })
}

// RunOf returns a campaign's current run.
func (s *Site) RunOf(campaign string) ledger.Run {
	s.T.Helper()
	run, err := s.App.Ledger.CurrentRun(s.T.Context(), campaign)
	s.Check(err)
	return run
}

// WantOneCopyEach checks that n mailboxes got a message, and none got two.
func (s *Site) WantOneCopyEach(n int) {
	s.T.Helper()
	if stats := s.Box.Stats(); stats.Addresses != n || stats.Duplicates != 0 {
		s.T.Fatalf("%d mailboxes got a message, with %d second copies; want %d, with none", stats.Addresses, stats.Duplicates, n)
	}
}

// SlackPostsWith returns the posts that hold all the given texts.
func (s *Site) SlackPostsWith(texts ...string) (posts []string) {
	for _, post := range s.Box.SlackPosts() {
		matches := true
		for _, text := range texts {
			matches = matches && strings.Contains(post, text)
		}
		if matches {
			posts = append(posts, post)
		}
	}
	return posts
}

// WantSlack checks that exactly one post holds all the given texts.
func (s *Site) WantSlack(texts ...string) {
	s.T.Helper()
	if posts := s.SlackPostsWith(texts...); len(posts) != 1 {
		s.T.Fatalf("%d Slack posts hold %q, want 1", len(posts), texts)
	}
}
