package crawl

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/page"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/robots"
)

const (
	mostAttempts = 3
	// A host that says when to come back is given more.
	mostThrottledAttempts = 5
	// A page whose leases keep expiring may be what kills its workers.
	mostClaims = 6
	// A shorter wait is not worth a line in the log.
	longRetryAfter = 30 * time.Second
)

// next is what a visit leaves to be done with its page.
type next int

const (
	closePage next = iota
	retry
	askForRobots
	putBack
)

// visit is what happened under one lease.
type visit struct {
	frontier.Lease
	// url is where the page's redirects have led from ownURL.
	ownURL, url *url.URL
	next        next
	result      frontier.Result

	response fetch.Response
	document *page.Document
	// links are the document's, resolved.
	links []found
	// elsewhere means that a source's page has redirected to another.
	elsewhere bool
	// added counts the links that it has brought into the crawl.
	added int
}

func (v *visit) size() int64 {
	if v.response.Body == nil {
		return 0
	}
	return v.response.Body.Size
}

// isRoot reports whether the page is a source's own URL.
func (v *visit) isRoot() bool {
	return v.Purpose == frontier.ForSource && v.Role == frontier.Start && v.Hops == 0
}

// reason says where it went wrong, too, if that is not at the page's own URL.
func reason(why, at string) string {
	if at == "" {
		return why
	}
	return fmt.Sprintf("it leads to %s, where %s", at, why)
}

func (v *visit) end(outcome frontier.Outcome, why string) {
	v.result.Outcome, v.result.Reason = outcome, why
}

// visit makes at most one request, and touches no table.
func (c *Crawler) visit(ctx context.Context, v *visit) {
	v.ReadyAt = c.now()
	var err error
	if v.ownURL, err = fetch.Resolve(nil, v.URL); err != nil {
		v.ownURL = &url.URL{}
	} else {
		v.url, err = fetch.Resolve(v.ownURL, v.Via)
	}
	rules := robots.Parse(v.Rules, token)
	if v.Role != frontier.RobotsFile && v.Rules != nil {
		v.CrawlDelay = rules.Delay
	}
	switch {
	case err != nil:
		v.end(frontier.Failed, err.Error())
	case v.Trap != "":
		v.end(frontier.Trapped, v.Trap)
	case v.Claims > mostClaims:
		v.end(frontier.Failed, fmt.Sprintf("the crawler stopped %d times while fetching it", mostClaims))
	case v.Role == frontier.RobotsFile:
		c.requestRobots(ctx, v)
	case !v.Fresh:
		v.next = askForRobots
	case v.Rules == nil:
		v.end(v.Outcome, v.Failure)
	case !rules.Allows(v.url):
		v.end(frontier.Refused, "robots.txt disallows it")
	case v.Purpose == frontier.ForLinks:
		c.request(ctx, v, fetch.Request{AsPage: true})
	default:
		// A start may be a feed, whose server would give a browser a page about it.
		c.request(ctx, v, fetch.Request{ETag: v.ETag, LastModified: v.LastModified, Limit: page.Limit, AsPage: v.Role != frontier.Start})
	}
}

func (c *Crawler) request(ctx context.Context, v *visit, request fetch.Request) {
	request.URL = v.url
	r := c.client.Get(ctx, request)
	v.response = r
	v.result = frontier.Result{Status: r.Status, ETag: r.ETag, LastModified: r.LastModified}
	v.interpret(r)

	wait, attempts := max(c.Delay, v.CrawlDelay), mostAttempts
	if r.RetryAfter > 0 {
		attempts = mostThrottledAttempts
	}
	if isTemporary(r) && v.Attempts+1 < attempts {
		v.next, wait = retry, max(wait, c.Delay<<(v.Attempts+1))
	}
	if r.RetryAfter >= longRetryAfter {
		c.Log.Info("the host asks for a wait", "host", v.Host, "status", r.Status, "wait", r.RetryAfter.String())
	}
	v.ReadyAt, v.Down = c.now().Add(max(wait, r.RetryAfter)), r.Status/100 == 5 && r.RetryAfter > 0
}

func isTemporary(r fetch.Response) bool {
	if r.Failure != nil {
		return r.Failure.Kind == fetch.Temporary
	}
	return r.Status == http.StatusTooManyRequests || r.Status == http.StatusRequestTimeout || r.Status/100 == 5
}

var outcomeOfFailure = map[fetch.Kind]frontier.Outcome{
	fetch.Refused: frontier.Refused, fetch.Trap: frontier.Trapped, fetch.Unreachable: frontier.Failed, fetch.Temporary: frontier.Failed,
}

func (v *visit) interpret(r fetch.Response) {
	switch {
	case r.Failure != nil:
		v.end(outcomeOfFailure[r.Failure.Kind], r.Failure.Reason)
	case r.Status/100 == 2 && (r.Body != nil || v.Purpose == frontier.ForLinks):
		v.end(frontier.Fetched, "")
	case r.Status/100 == 2:
		v.ignore()
	case r.Status == http.StatusNotModified && v.ETag+v.LastModified != "":
		v.result = frontier.Result{Outcome: frontier.Unchanged, Status: r.Status, ETag: v.ETag, LastModified: v.LastModified}
	case r.Status/100 == 3 && r.Location != "":
		v.redirect(r.Location)
	default:
		v.end(frontier.Failed, strings.TrimSpace(fmt.Sprintf("it answers %d %s", r.Status, http.StatusText(r.Status))))
	}
}

func (v *visit) ignore() {
	v.end(frontier.Ignored, fmt.Sprintf("it is not a page, a feed or a sitemap, but %.80q", v.response.ContentType))
}

func (v *visit) redirect(location string) {
	to, err := fetch.Resolve(v.url, location)
	switch {
	case isUnsupported(err):
		v.end(frontier.Refused, "it redirects to a link that is not followed: "+err.Error())
	case err != nil:
		v.end(frontier.Failed, "it redirects to a malformed link: "+err.Error())
	default:
		v.result.Outcome, v.result.Location = frontier.Redirected, withoutFragment(to)
	}
}

// isUnsupported reports whether err is for a link that may well work in a browser.
func isUnsupported(err error) bool {
	return errors.Is(err, fetch.ErrNotWeb) || errors.Is(err, fetch.ErrCredentials) || errors.Is(err, fetch.ErrTooLong)
}

func withoutFragment(u *url.URL) *url.URL {
	u.Fragment, u.RawFragment = "", ""
	return u
}
