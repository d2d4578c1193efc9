package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const (
	sendTimeout = 20 * time.Second
	retryDelay  = time.Minute
	// Handlers interrupt each other to this depth, each in a process of its own.
	processes = 3
)

var campaigns = []string{"alpha", "beta"}

type world struct {
	*testsite.Site
	ctx context.Context
	// auditor prepares its one query, which runs after every step.
	auditor *pgx.Conn
	rand    *rand.Rand

	processes []*process
	// busy is how many handlers are under way.
	busy   int
	stormy bool
	// delayed and seen are messages on their way to a queue, and all that ever were.
	delayed, seen []parcel

	// addresses has each user's mailbox, or "" for one who cannot be mailed.
	addresses map[string]string
	refused   map[string]bool
	flakyLog  bool
	cancelled map[string]bool

	story   []string
	counts  map[string]int
	failure string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newWorld(t *testing.T, seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &world{ctx: t.Context(), rand: r, flakyLog: r.IntN(3) == 0, cancelled: map[string]bool{}, counts: map[string]int{}}
	w.Site = testsite.New(t,
		fmt.Sprint("BATCH_SIZE=", pick(r, 1, 3, 4, 8)), fmt.Sprint("CONCURRENCY=", pick(r, 1, 1, 2, 3)),
		"PACE="+pick(r, "off", "1000/5s", "3/2s", "5/20s"), fmt.Sprint("MAX_ATTEMPTS=", pick(r, 1, 2, 3, 3)),
		fmt.Sprint("RETRY_DELAY=", retryDelay), fmt.Sprint("SEND_TIMEOUT=", sendTimeout), "SETTLE=3m",
		"EVENTS_URL=http://127.0.0.1:0/events", "LOG_LEVEL=error")
	// The promise holds for a provider that logs a call within the retry delay.
	w.Box = sandbox.New(sandbox.Options{Now: w.Clock.Now, LogLag: pick(r, 0, 10*time.Second, retryDelay-time.Second)})
	w.Box.OnSend(w.answerSend)
	w.Box.OnLogs(w.answerLogs)
	w.Box.OnSlack(func(string) sandbox.Answer { return w.answerNotice() })
	w.Box.OnEvent(func(sandbox.Event) sandbox.Answer { return w.answerNotice() })
	var err error
	w.auditor, err = pgx.Connect(w.ctx, w.URL)
	w.Check(err)
	t.Cleanup(func() { _ = w.auditor.Close(context.Background()) })
	for range processes {
		w.processes = append(w.processes, w.newProcess())
	}
	w.addPeople(12 + r.IntN(16))
	w.AddCampaign("alpha", testsite.Columns{"translations": pick(r, nil, any(`{"ko": {"text_body": "안녕 {{ name }}"}}`))})
	w.AddCampaign("beta", testsite.Columns{"priority": pick(r, -1, 0, 0, 1), "pace": pick(r, nil, nil, any("2/3s"))})
	return w
}

func (w *world) newProcess() *process {
	p := &process{world: w}
	a := w.NewProcess(app.Options{Clock: p, Transport: p, Tracer: p}).App
	platform := w.Queues.Platform()
	platform.Extract, platform.Lanes["email"] = courier{p, w.Queues.Extract}, courier{p, w.Queues.Lanes["email"]}
	platform.LostAfter = pick(w.rand, 30*time.Second, 5*time.Minute)
	steps, err := a.Steps(w.ctx, platform)
	w.Check(err)
	p.app, p.steps = a, steps
	return p
}

func (w *world) addPeople(n int) {
	w.addresses, w.refused = map[string]string{}, map[string]bool{}
	var typed, locales []string
	for id := 1; id <= n; id++ {
		address := fmt.Sprintf("user%d@example.com", id)
		asTyped := address
		switch w.rand.IntN(20) {
		case 0:
			address, asTyped = "", "not an address"
		case 1, 2:
			address, asTyped = "shared@example.com", pick(w.rand, "shared@example.com", "Shared@Example.com")
		case 3:
			w.refused[address] = true
		}
		w.addresses[fmt.Sprint(id)] = address
		typed, locales = append(typed, asTyped), append(locales, pick(w.rand, "en", "en", "ko"))
	}
	w.Exec(`INSERT INTO users (email, locale) SELECT * FROM unnest($1::text[], $2::text[])`, typed, locales)
}

// oneIn is never true once the storm is over.
func (w *world) oneIn(n int) bool { return w.stormy && w.rand.IntN(n) == 0 }

// tell adds to the story that a failure prints.
func (w *world) tell(kind, format string, args ...any) {
	w.counts[kind]++
	w.story = append(w.story, fmt.Sprintf("%8s %*s%s %s", w.Clock.Now().Sub(testsite.Start).Round(time.Millisecond), 2*w.busy, "", kind, fmt.Sprintf(format, args...)))
}

// failf keeps the first failure, since a test must not end in the middle of a handler.
func (w *world) failf(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
	}
}
