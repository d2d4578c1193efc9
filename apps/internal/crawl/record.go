package crawl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/frontier"
)

// While an origin's robots.txt waits for a turn at another host, its pages look again this often.
const robotsPoll = 250 * time.Millisecond

// record stores visits to one crawl, and what they link to, in one transaction.
func (c *Crawler) record(ctx context.Context, crawlID int64, visits []*visit) error {
	for _, v := range visits {
		v.parse()
	}
	err := c.Frontier.Update(ctx, crawlID, func(u *frontier.Update) error {
		ours, err := u.EndTurns(ctx, holdsOf(visits...))
		for i := 0; err == nil && i < len(visits); i++ {
			if slices.Contains(ours, visits[i].Host) {
				err = c.recordVisit(ctx, u, visits[i])
			}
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
		holds = append(holds, frontier.Hold{Turn: v.Turn, Until: v.readyAt})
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
		asked, err := u.AskForRobots(ctx, v.Turn)
		if err == nil && !asked {
			_, err = u.EndTurns(ctx, []frontier.Hold{{Turn: v.Turn, Until: c.now().Add(robotsPoll)}})
		}
		return errors.Join(err, u.PutBack(ctx, v.Turn))
	case v.Role == frontier.RobotsFile:
		return closeRobots(ctx, u, v)
	}
	if v.document != nil && u.Purpose == frontier.ForSource && v.Role == frontier.Start {
		keepToKind(u, v)
	}
	var err error
	if v.document != nil {
		err = u.Compare(ctx, v.Turn, &v.result)
	}
	switch {
	case err != nil:
	case v.result.Outcome == frontier.Redirected:
		err = c.followRedirect(ctx, u, v)
	case v.document != nil && v.result.Outcome != frontier.Duplicate:
		err = followDocument(ctx, u, v)
	}
	if err != nil {
		return err
	}
	if u.Purpose == frontier.ForSource {
		v.result.Revisit = revisitAfter(u.CheckEvery, v.Turn, v.result.Outcome)
	}
	c.Log.Debug("visited", "crawl", u.ID, "host", v.Host, "status", v.result.Status, "outcome", v.result.Outcome)
	return u.Close(ctx, v.Turn, v.result)
}
