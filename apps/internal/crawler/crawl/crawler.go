// Package crawl is the web crawler, and its two uses: checking a campaign's links, and finding a source's news.
//
// A worker's requests run side by side, each in a turn at its host. Its one loop
// does all the parsing and all the SQL, so it needs one connection and little memory.
package crawl

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

// Token is the name that the crawler goes by, in its user agent and in robots.txt.
const Token = "Drumbeat"

const (
	// A turn outlasts its request by this much, to be recorded in.
	leaseMargin = 5 * time.Second
	// A worker that waits for others looks this often.
	pollEvery = 250 * time.Millisecond
	// Hosts that come due within this time are claimed together.
	shortestWait = 5 * time.Millisecond
	// A transaction takes visits until their bodies come to this.
	recordedAtOnce  = 1 << 20
	giveBackTimeout = 2 * time.Second
)

// Crawler works on crawls. Any number may share a database.
type Crawler struct {
	Frontier *frontier.Frontier
	Client   *fetch.Client
	// Delay is the least time from the end of one request to a host to the start of the next.
	Delay time.Duration
	// Timeout is the Client's.
	Timeout     time.Duration
	Concurrency int
	// OwnLinks is how Drumbeat's own unsubscribe links start, or is empty.
	OwnLinks string
	Log      *slog.Logger
}

// job is one worker's time on a crawl, or on all those in the background.
type job struct {
	crawlID int64
	// No request starts after until, if that is set. The job also ends once every host is held for longer than patience.
	until    time.Time
	patience time.Duration
	// between, if set, is called after each step.
	between func(context.Context) error
}

// Work does what sources and runs need, and starts no request after span. It returns sooner if there is nothing to start by then.
func (c *Crawler) Work(ctx context.Context, span time.Duration) error {
	// It is called every second, and most sites have nothing to crawl.
	if waiting, err := c.Frontier.Waiting(ctx); err != nil || !waiting {
		return err
	}
	return c.work(ctx, job{crawlID: frontier.Background, until: c.now().Add(span), patience: span})
}

func (c *Crawler) now() time.Time { return c.Frontier.Clock.Now() }

func (c *Crawler) lease() time.Duration { return c.Timeout + max(leaseMargin, c.Delay) }

type worker struct {
	*Crawler
	job
	// lapses has each turn in hand, until it has been recorded.
	lapses map[*frontier.Turn]time.Time
	ended  chan *visit
	// unrecorded have been taken from ended.
	unrecorded []*visit
}

func (c *Crawler) work(ctx context.Context, j job) (err error) {
	w := &worker{Crawler: c, job: j, lapses: map[*frontier.Turn]time.Time{}, ended: make(chan *visit, c.Concurrency)}
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		err = errors.Join(err, w.giveBack(ctx))
	}()
	for {
		wait, more, err := w.startVisits(ctx)
		switch {
		case err != nil:
			return err
		case len(w.lapses) > 0:
			err = w.awaitVisits(ctx, wait)
		case more:
			err = c.Frontier.Clock.Sleep(ctx, wait)
		default:
			return nil
		}
		if err == nil && j.between != nil {
			err = j.between(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// startVisits returns the time until there may be more to start, and whether the job is to wait for that.
func (w *worker) startVisits(ctx context.Context) (wait time.Duration, more bool, err error) {
	if len(w.lapses) == w.Concurrency || w.over(w.now()) {
		return pollEvery, false, nil
	}
	lapses := w.now().Add(w.lease())
	turns, err := w.Frontier.Claim(ctx, w.crawlID, w.Concurrency-len(w.lapses), w.lease())
	for i := range turns {
		w.lapses[&turns[i]] = lapses
		go func() { w.ended <- w.visit(ctx, &turns[i]) }()
	}
	if err != nil || len(w.lapses) == w.Concurrency {
		return pollEvery, true, err
	}
	host, at, err := w.Frontier.Next(ctx, w.crawlID)
	wait = at.Sub(w.now())
	if host == "" || wait > w.patience || w.over(at) {
		return pollEvery, false, err
	}
	switch {
	case wait > time.Second:
		wait = pollEvery // it may be another worker's turn, which ends sooner
	case wait <= 0 && len(turns) == 0:
		wait = 10 * shortestWait // the host is another worker's to take
	}
	return max(wait, shortestWait), true, err
}

func (j job) over(at time.Time) bool { return !j.until.IsZero() && at.After(j.until) }

// awaitVisits records the visits that have ended, or the first that ends within wait.
func (w *worker) awaitVisits(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
	case v := <-w.ended:
		w.unrecorded = append(w.unrecorded, v)
		for size := v.size(); size < recordedAtOnce && len(w.ended) > 0; size += v.size() {
			v = <-w.ended
			w.unrecorded = append(w.unrecorded, v)
		}
	}
	// A request that was cut short by the stop says nothing of its page.
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.extendTurns(ctx); err != nil {
		return err
	}
	return w.recordAll(ctx)
}

// extendTurns keeps those that wait behind a large document from lapsing.
func (w *worker) extendTurns(ctx context.Context) error {
	now := w.now()
	var holds []frontier.Hold
	for turn, lapses := range w.lapses {
		if lapses.Sub(now) < w.lease()/2 {
			w.lapses[turn] = now.Add(w.lease())
			holds = append(holds, frontier.Hold{Turn: turn, Until: w.lapses[turn]})
		}
	}
	if len(holds) == 0 {
		return nil
	}
	return w.Frontier.Extend(ctx, holds)
}

func (w *worker) recordAll(ctx context.Context) error {
	byCrawl := map[int64][]*visit{}
	for _, v := range w.unrecorded {
		byCrawl[v.CrawlID] = append(byCrawl[v.CrawlID], v)
	}
	for _, id := range slices.Sorted(maps.Keys(byCrawl)) {
		err := w.record(ctx, id, byCrawl[id])
		if err != nil && ctx.Err() != nil {
			return err
		}
		// After an error their turns are left to lapse, which counts against a page that may have caused it.
		for _, v := range byCrawl[id] {
			v.body.Close()
			delete(w.lapses, v.claimed)
		}
		if w.unrecorded = slices.DeleteFunc(w.unrecorded, func(v *visit) bool { return v.CrawlID == id }); err != nil {
			return err
		}
	}
	return nil
}

// giveBack ends the turns of a job that has been stopped, so that the next need not wait for them to lapse.
func (w *worker) giveBack(ctx context.Context) error {
	for len(w.unrecorded) < len(w.lapses) {
		w.unrecorded = append(w.unrecorded, <-w.ended)
	}
	for _, v := range w.unrecorded {
		v.body.Close()
		v.next, v.body = putBack, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveBackTimeout)
	defer cancel()
	return w.recordAll(ctx)
}
