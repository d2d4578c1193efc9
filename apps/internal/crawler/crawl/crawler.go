package crawl

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
)

const (
	// token is the name that the crawler goes by, in its user agent and in robots.txt.
	token = "Drumbeat"
	// A command waits this long for a host, and then leaves its crawl for later.
	longestCommandWait = 10 * time.Minute
)

// What callers need of the packages below.
type (
	// Plan is the start URLs, scope and limits of a crawl.
	Plan = frontier.Plan
	// State is a crawl's limits, and how far it has come.
	State = frontier.Crawl
	// Page is a URL of a crawl, and what came of it.
	Page = frontier.Page
	// Resolver looks up a host's addresses.
	Resolver = fetch.Resolver
)

// ParseNetworks reads a list of networks and addresses, for Options.Allow.
func ParseNetworks(text string) ([]netip.Prefix, error) { return fetch.ParseNetworks(text) }

// Options set up a Crawler.
type Options struct {
	Pool  *pgxpool.Pool
	Clock clock.Clock
	Log   *slog.Logger
	// Resolver is the system's if nil.
	Resolver Resolver
	// Allow names the networks that may be reached although they are not public.
	Allow   []netip.Prefix
	Contact string
	// Delay is the least time from the end of one request to a host to the start of the next.
	Delay, Timeout time.Duration
	Concurrency    int
	// OwnLinks is how Drumbeat's own unsubscribe links start, or is empty.
	OwnLinks string
}

// Crawler works on crawls. Any number may share a database.
type Crawler struct {
	Options
	frontier *frontier.Frontier
	client   *fetch.Client
}

// New returns a Crawler, which the caller must Close.
func New(o Options) *Crawler {
	client := fetch.NewClient(fetch.Options{
		Allow: o.Allow, UserAgent: fmt.Sprintf("%s/1.0 (+%s)", token, o.Contact), Timeout: o.Timeout, Resolver: o.Resolver, Now: o.Clock.Now,
	})
	return &Crawler{Options: o, frontier: &frontier.Frontier{Pool: o.Pool, Clock: o.Clock}, client: client}
}

// Close drops the idle connections.
func (c *Crawler) Close() { c.client.Close() }

// Watcher follows a crawl. It gets each page that has been closed, once and in order, whichever worker fetched it.
type Watcher func(state State, closed []Page) error

// Crawl works until a round of the plan's crawl has ended. That is the round which was
// left unfinished, if there is one, and otherwise a new one. With afresh, all earlier ones are forgotten.
func (c *Crawler) Crawl(ctx context.Context, plan Plan, afresh bool, watch Watcher) error {
	plan.Purpose, plan.Key = frontier.ForPages, plan.OwnKey()
	if afresh {
		if err := c.frontier.Drop(ctx, plan.Key); err != nil {
			return err
		}
	}
	crawl, err := c.frontier.Open(ctx, plan)
	if err != nil {
		return err
	}
	if err := c.frontier.Restart(ctx, crawl.ID); err != nil {
		return err
	}
	if err := c.work(ctx, job{crawlID: crawl.ID, longestWait: longestCommandWait, watch: watch}); err != nil {
		return err
	}
	host, at, err := c.frontier.Next(ctx, crawl.ID)
	if err == nil && host != "" {
		err = fmt.Errorf("%s asks to be left alone until %s; run the same command then, and the crawl goes on", host, words.Moment(at))
	}
	return err
}

// Work does what sources and runs need, and starts no request after span. It returns sooner if there is nothing to start by then.
func (c *Crawler) Work(ctx context.Context, span time.Duration) error {
	// It is called on every tick, and most sites have nothing to crawl.
	if due, err := c.pagesDue(ctx, span); err != nil || !due {
		return err
	}
	return c.work(ctx, job{crawlID: frontier.Background, until: c.now().Add(span), longestWait: span})
}

func (c *Crawler) pagesDue(ctx context.Context, within time.Duration) (bool, error) {
	host, at, err := c.frontier.Next(ctx, frontier.Background)
	return host != "" && at.Before(c.now().Add(within)), err
}

// SourceTrouble says why a source cannot be read, or is empty.
func (c *Crawler) SourceTrouble(ctx context.Context, source string) (string, error) {
	_, trouble, err := c.frontier.Refreshing(ctx, source)
	return trouble, err
}

// SourceTroubles counts the sources that are enabled, and says why for each that cannot be read.
func (c *Crawler) SourceTroubles(ctx context.Context) (sources int, troubles []string, err error) {
	return c.frontier.Troubles(ctx)
}

func (c *Crawler) now() time.Time { return c.Clock.Now() }

// Tally counts pages by their outcome.
type Tally map[frontier.Outcome]int

// AnyRead reports whether a page could be read.
func (t Tally) AnyRead() bool { return t[frontier.Fetched]+t[frontier.Unchanged] > 0 }

// String gives a list such as "2 fetched, 1 failed".
func (t Tally) String() string {
	var parts []string
	for _, outcome := range frontier.Outcomes {
		if n := t[outcome]; n > 0 {
			parts = append(parts, words.Number(int64(n))+" "+string(outcome))
		}
	}
	return strings.Join(parts, ", ")
}
