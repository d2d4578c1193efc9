package crawl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

const (
	// A lease outlasts its request by this much, to be recorded in.
	leaseMargin = 5 * time.Second
	// A worker that waits for others looks this often.
	pollEvery = 250 * time.Millisecond
	// Hosts that come due within this time are claimed together.
	shortestWait = 5 * time.Millisecond
	// A transaction takes visits until their bodies come to this.
	recordedAtOnce = 1 << 20
	reportEvery    = 200 * time.Millisecond
	reportedAtOnce = 1000
	cleanUpTimeout = 2 * time.Second
)

// job is one worker's time on a crawl, or on all those in the background.
type job struct {
	crawlID int64
	// No request starts after until, if that is set. The job also ends once no host is ready within longestWait.
	until       time.Time
	longestWait time.Duration
	watch       Watcher
}

func (j job) over(at time.Time) bool { return !j.until.IsZero() && at.After(j.until) }

type worker struct {
	*Crawler
	job
	// leases has each visit's lease as it is stored, until the visit has been recorded.
	leases  map[*visit]frontier.Lease
	ended   chan *visit
	running sync.WaitGroup
	// reported is the Place of the last page that watch got.
	reported   int64
	reportedAt time.Time
}

func (c *Crawler) leaseLife() time.Duration { return c.Timeout + max(leaseMargin, c.Delay) }

func (c *Crawler) work(ctx context.Context, j job) (err error) {
	w := &worker{Crawler: c, job: j, leases: map[*visit]frontier.Lease{}, ended: make(chan *visit, c.Concurrency)}
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		err = errors.Join(err, w.releaseLeases(ctx))
	}()
	for {
		wait, more, err := w.startVisits(ctx)
		switch {
		case err != nil:
			return err
		case len(w.leases) > 0:
			err = w.awaitVisits(ctx, wait)
		case more:
			err = c.Clock.Sleep(ctx, wait)
		default:
			return w.report(ctx)
		}
		if err == nil && c.now().Sub(w.reportedAt) >= reportEvery {
			err = w.report(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// startVisits returns the time until there may be more to start, and whether the job is to wait for that.
func (w *worker) startVisits(ctx context.Context) (wait time.Duration, more bool, err error) {
	if len(w.leases) == w.Concurrency || w.over(w.now()) {
		return pollEvery, false, nil
	}
	claimed, err := w.frontier.Claim(ctx, w.crawlID, w.Concurrency-len(w.leases), w.leaseLife())
	for _, lease := range claimed {
		v := &visit{Lease: lease}
		w.leases[v] = lease
		w.running.Go(func() {
			w.visit(ctx, v)
			w.ended <- v
		})
	}
	if err != nil || len(w.leases) == w.Concurrency {
		return pollEvery, true, err
	}
	host, at, err := w.frontier.Next(ctx, w.crawlID)
	wait = at.Sub(w.now())
	switch {
	case host == "" || wait > w.longestWait || w.over(at):
		return pollEvery, false, err
	case wait > time.Second:
		wait = pollEvery // it may be another worker's lease, which ends sooner
	case wait <= 0 && len(claimed) == 0:
		wait = 10 * shortestWait // the host is another worker's to take
	}
	return max(wait, shortestWait), true, err
}

// awaitVisits records the visits that have ended, or the first that ends within wait.
func (w *worker) awaitVisits(ctx context.Context, wait time.Duration) error {
	var visits []*visit
	select {
	case <-time.After(wait):
	case v := <-w.ended:
		visits = append(visits, v)
		for size := v.size(); size < recordedAtOnce && len(w.ended) > 0; size += v.size() {
			v = <-w.ended
			visits = append(visits, v)
		}
	}
	// A request that was cut short by the stop says nothing of its page.
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.extendLeases(ctx); err != nil {
		return err
	}
	return w.recordAll(ctx, visits)
}

// extendLeases keeps those that wait behind a large document from expiring.
func (w *worker) extendLeases(ctx context.Context) error {
	var expiring []frontier.Lease
	for v, lease := range w.leases {
		if lease.ReadyAt.Sub(w.now()) < w.leaseLife()/2 {
			lease.ReadyAt = w.now().Add(w.leaseLife())
			w.leases[v], expiring = lease, append(expiring, lease)
		}
	}
	if len(expiring) == 0 {
		return nil
	}
	return w.frontier.Extend(ctx, expiring...)
}

// recordAll takes the visits of one crawl at a time.
func (w *worker) recordAll(ctx context.Context, visits []*visit) error {
	byCrawl := map[int64][]*visit{}
	for _, v := range visits {
		byCrawl[v.CrawlID] = append(byCrawl[v.CrawlID], v)
	}
	for _, id := range slices.Sorted(maps.Keys(byCrawl)) {
		err := w.record(ctx, id, byCrawl[id])
		if err != nil && ctx.Err() != nil {
			return err
		}
		// After an error their leases are left to expire, which counts against a page that may have caused it.
		for _, v := range byCrawl[id] {
			v.response.Body.Close()
			delete(w.leases, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// releaseLeases ends those of a job that has been stopped, so that the next need not wait for them to expire.
func (w *worker) releaseLeases(ctx context.Context) error {
	w.running.Wait()
	for v := range w.leases {
		v.response.Body.Close()
		v.next, v.response.Body = putBack, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	return w.recordAll(ctx, slices.Collect(maps.Keys(w.leases)))
}

// report gives the job's Watcher, if it has one, the pages that were closed since the last report.
func (w *worker) report(ctx context.Context) error {
	if w.watch == nil {
		return nil
	}
	state, err := w.frontier.Crawl(ctx, w.crawlID)
	for more := true; more && err == nil; {
		var closed []Page
		if closed, err = w.frontier.Pages(ctx, w.crawlID, w.reported+1, reportedAtOnce); err != nil {
			return err
		}
		if len(closed) > 0 {
			w.reported = closed[len(closed)-1].Place
		}
		more, err = len(closed) == reportedAtOnce, w.watch(state, closed)
	}
	w.reportedAt = w.now()
	return err
}
