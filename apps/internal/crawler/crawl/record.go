package crawl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
)

// record stores visits to one crawl, and what they link to, in one transaction.
func (c *Crawler) record(ctx context.Context, crawlID int64, visits []*visit) error {
	for _, v := range visits {
		v.parse()
	}
	err := c.Frontier.Update(ctx, crawlID, func(u *frontier.Update) error {
		ours, err := u.EndTurns(ctx, holdsOf(visits...))
		slices.Sort(ours)
		for i := 0; err == nil && i < len(ours); i++ {
			err = c.recordVisit(ctx, u, visits[ours[i]])
		}
		return err
	})
	if errors.Is(err, frontier.ErrNoCrawl) {
		err = c.Frontier.Extend(ctx, holdsOf(visits...))
	}
	if err != nil {
		return fmt.Errorf("record visits: %w", err)
	}
	return nil
}

func holdsOf(visits ...*visit) (holds []frontier.Hold) {
	for _, v := range visits {
		holds = append(holds, frontier.Hold{Turn: v.Turn, Until: v.readyAt, Down: v.down})
	}
	return holds
}

func (c *Crawler) recordVisit(ctx context.Context, u *frontier.Update, v *visit) error {
	switch {
	case v.next == retry:
		return u.Retry(ctx, v.Turn, v.result)
	case v.next == putBack:
		return u.PutBack(ctx, v.Turn)
	case v.next == askForRobots:
		return c.awaitRobots(ctx, u, v)
	case v.Role == frontier.RobotsFile:
		return closeRobots(ctx, u, v)
	}
	var err error
	switch {
	case v.result.Outcome == frontier.Redirected && takesDetour(u, v):
		if c.mayDetour(u.Crawl, v) {
			return u.Detour(ctx, v.Turn, v.result.Location, !v.isPermanent())
		}
	case v.result.Outcome == frontier.Redirected:
		err = followRedirect(ctx, u, v)
	case v.document != nil && u.Purpose == frontier.ForSource:
		err = readInSource(ctx, u, v)
	case v.document != nil:
		if err = u.Compare(ctx, v.Turn, &v.result); err == nil && v.result.Outcome != frontier.Duplicate {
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
	return u.Close(ctx, v.Turn, v.home, v.result)
}
