package crawl

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/robots"
)

// RFC 9309, section 2.3.1.2.
const mostRobotsRedirects = 5

// requestRobots leaves the file in v.Rules, if one came.
func (c *Crawler) requestRobots(ctx context.Context, v *visit) {
	c.request(ctx, v, fetch.Request{Limit: func(string) int64 { return robots.MostBytes }, Truncate: true})
	if v.response.Body == nil {
		return
	}
	var err error
	if v.Rules, err = io.ReadAll(v.response.Body.Reader()); err != nil {
		v.end(frontier.Failed, err.Error())
		v.result.Status = 0
	}
	if asked := robots.Parse(v.Rules, token).Delay; asked > max(v.CrawlDelay, c.Delay) {
		v.CrawlDelay, v.ReadyAt = asked, c.now().Add(asked)
	}
}

// awaitRobots has the robots.txt fetched that a visit found missing, and keeps the page's host idle for as long as that must wait.
func (c *Crawler) awaitRobots(ctx context.Context, u *frontier.Update, v *visit) error {
	readyAt, err := u.AskForRobots(ctx, &v.Lease)
	if err == nil && readyAt != nil {
		v.ReadyAt = *readyAt
		// Any nearer time may be that of a lease, which ends sooner.
		if readyAt.Sub(c.now()) <= c.leaseLife() {
			v.ReadyAt = c.now().Add(pollEvery)
		}
		_, err = u.EndLeases(ctx, v.Lease)
	}
	if err != nil {
		return err
	}
	return u.PutBack(ctx, &v.Lease)
}

// closeRobots follows RFC 9309, section 2.3.1: a file that is not there allows everything, and one that cannot be reached, nothing.
func closeRobots(ctx context.Context, u *frontier.Update, v *visit) error {
	var file frontier.Robots
	switch r := v.result; {
	case r.Outcome == frontier.Redirected && v.Redirects < mostRobotsRedirects:
		return u.Redirect(ctx, &v.Lease, r.Location, false, false)
	case r.Outcome == frontier.Fetched && v.response.Body != nil:
		file.Rules = v.Rules
	case r.Status == 0 && v.Host == fetch.Host(v.ownURL):
		// Nor would any other page answer, so a link here is as dead as this.
		file.Outcome, file.Failure = r.Outcome, r.Reason
	case r.Status/100 == 5 && v.Host == fetch.Host(v.ownURL):
		file.Outcome, file.Failure = frontier.Failed, fmt.Sprintf("its site seems to be down: robots.txt answers %d, which disallows everything", r.Status)
	case r.Status/100 == 3 || r.Status/100 == 4 && r.Status != http.StatusTooManyRequests:
		file.Rules = []byte{}
	default:
		file.Outcome, file.Failure = frontier.Refused, "robots.txt cannot be read, which disallows everything: "+reason(r.Reason, v.Via)
	}
	return u.StoreRobots(ctx, &v.Lease, file)
}
