package crawl

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

const (
	mostRedirects = 10
	// A loop of redirects whose pages are all linked to can be longer than mostRedirects.
	longestLoop = 100
)

// record stores visits to one crawl, and what they link to, in one transaction.
func (c *Crawler) record(ctx context.Context, crawlID int64, visits []*visit) error {
	var leases []frontier.Lease
	for _, v := range visits {
		v.parse()
		leases = append(leases, v.Lease)
	}
	err := c.frontier.Update(ctx, crawlID, func(u *frontier.Update) error {
		ours, err := u.EndLeases(ctx, leases...)
		slices.Sort(ours)
		for i := 0; err == nil && i < len(ours); i++ {
			err = c.recordVisit(ctx, u, visits[ours[i]])
		}
		return err
	})
	if errors.Is(err, frontier.ErrNoCrawl) {
		err = c.frontier.Extend(ctx, leases...)
	}
	if err != nil {
		return fmt.Errorf("record visits: %w", err)
	}
	return nil
}

func (c *Crawler) recordVisit(ctx context.Context, u *frontier.Update, v *visit) error {
	switch {
	case v.next == retry:
		return u.Retry(ctx, &v.Lease, v.result)
	case v.next == putBack:
		return u.PutBack(ctx, &v.Lease)
	case v.next == askForRobots:
		return c.awaitRobots(ctx, u, v)
	case v.Role == frontier.RobotsFile:
		return closeRobots(ctx, u, v)
	}
	var err error
	switch {
	case v.result.Outcome == frontier.Redirected:
		if moved, err := c.followRedirect(ctx, u, v); err != nil || moved {
			return err
		}
	case v.document != nil && u.Purpose == frontier.ForSource:
		err = readInSource(ctx, u, v)
	case v.document != nil:
		err = u.Compare(ctx, &v.Lease, &v.result)
		if err == nil && v.result.Outcome != frontier.Duplicate {
			err = followLinks(ctx, u, v, frontier.Linked, frontier.Old)
		}
	}
	if err != nil {
		return err
	}
	if v.Via != "" && v.result.Outcome != frontier.Redirected {
		v.result.Location = v.url
	}
	if u.Purpose == frontier.ForSource {
		closeInSource(u, v)
	}
	c.Log.Debug("visited", "crawl", u.ID, "host", v.Host, "status", v.result.Status, "outcome", v.result.Outcome)
	return u.Close(ctx, &v.Lease, v.ownURL, v.result)
}

// followRedirect judges every redirect of a page, and queues the next request if there is to be one.
//
// The page usually moves, which it reports: its row waits again at the new URL, since only the end matters
// and the way may differ each time. But drumbeat crawl lists each URL, so there another page gets its own row.
func (c *Crawler) followRedirect(ctx context.Context, u *frontier.Update, v *visit) (moved bool, err error) {
	to := v.result.Location
	listed := u.Purpose == frontier.ForPages && u.KeyOf(to) != v.Key
	next := frontier.Position{Role: v.Role, Age: frontier.Old, Depth: v.Depth, Hops: v.Hops + 1}
	loops, err := redirectLoops(ctx, u, v)
	switch {
	case err != nil:
	case u.Purpose == frontier.ForLinks && (loops || v.Redirects >= mostRedirects) && (v.SetCookie || v.response.SetsCookie):
		v.end(frontier.Refused, "it sets a cookie and then keeps redirecting, as it would not in a browser")
	case loops:
		v.end(frontier.Trapped, "its redirects go round in a loop")
	case max(v.Redirects, v.Hops) >= mostRedirects:
		v.end(frontier.Trapped, fmt.Sprintf("it is still redirecting after %d redirects", mostRedirects))
	case u.Purpose == frontier.ForLinks && c.unsubscribes(to.String()):
		v.end(frontier.Refused, "it redirects to an unsubscribe link")
	case v.Role != frontier.Start && (fetch.IsFile(to) || !scopeOf(u.Crawl)(to)):
		v.result.Reason = "where it leads is out of scope, or a file"
	case !listed:
		permanent := v.result.Status == http.StatusMovedPermanently || v.result.Status == http.StatusPermanentRedirect
		return true, u.Redirect(ctx, &v.Lease, to, !permanent, v.response.SetsCookie)
	case v.Role == frontier.Start:
		// As a site's address often leads to its real one.
		u.AddToScope(to)
		_, err = u.Add(ctx, next, frontier.Link{URL: to})
	default:
		err = admit(ctx, u, v, next, []frontier.Link{{URL: to}})
	}
	if !listed && v.result.Outcome != frontier.Redirected {
		v.result.Location = nil
	}
	return false, err
}

// redirectLoops reports whether a page leads back to itself, at once or through pages that are known to redirect.
func redirectLoops(ctx context.Context, u *frontier.Update, v *visit) (loops bool, err error) {
	to := v.result.Location
	loops = to.String() == v.URL || to.String() == v.Via
	for i := 0; !loops && to != nil && i < longestLoop; i++ {
		to, err = u.RedirectOf(ctx, to)
		loops = to != nil && u.KeyOf(to) == v.Key
	}
	return loops, err
}
