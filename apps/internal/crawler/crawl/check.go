package crawl

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	mostLinks = 1000
	// A check waits this long for a host. Its links are then unchecked.
	longestCheckWait = 2 * time.Minute
)

// Verdict is what a check says of a link.
type Verdict string

// The verdicts.
const (
	Works     Verdict = "works"
	Broken    Verdict = "broken"
	Unchecked Verdict = "unchecked"
)

// Finding is a link, and what came of checking it.
type Finding struct {
	message.Link
	Verdict Verdict
	Reason  string

	// target is nil for a link that is judged without a request.
	target *url.URL
}

// Shown is the link as a person should see it.
func (f Finding) Shown() string { return cmp.Or(f.URL, "an empty link") }

// Findings has one for each of a message's links, in order.
type Findings []Finding

// With returns those that have a verdict.
func (f Findings) With(verdict Verdict) Findings {
	return slices.DeleteFunc(slices.Clone(f), func(finding Finding) bool { return finding.Verdict != verdict })
}

// Summary counts them.
func (f Findings) Summary() string {
	return fmt.Sprintf("%s: %d working, %d broken, %d unchecked", words.Counted(len(f), "link"), len(f.With(Works)), len(f.With(Broken)), len(f.With(Unchecked)))
}

// Check fetches every link and image of a message, in every language.
func (c *Crawler) Check(ctx context.Context, content message.Content, watch Watcher) (Findings, error) {
	findings, err := c.findLinks(content)
	if err != nil {
		return nil, err
	}
	plan := findings.plan("check " + rand.Text())
	if len(plan.Starts) == 0 {
		return findings, nil
	}
	crawl, err := c.frontier.Open(ctx, plan)
	if err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		_ = c.frontier.Drop(ctx, plan.Key) // or else a tick will, tomorrow
	}()
	if err := c.work(ctx, job{crawlID: crawl.ID, longestWait: longestCheckWait, watch: watch}); err != nil {
		return nil, err
	}
	return findings, c.judge(ctx, crawl, findings)
}

// A scheme such as htps or ttp is a slip, and not an app's.
var mistypedScheme = lazyregexp.New(`(?i)^(h{0,2}t{1,3}p{1,2}s{0,2}|htts|hhtps?|htpps?):/`)

// findLinks judges the links that are not to be fetched, and gives the others a target.
func (c *Crawler) findLinks(content message.Content) (findings Findings, err error) {
	links, err := content.Links()
	if err != nil {
		return nil, err
	}
	targets := 0
	for _, link := range links {
		f := Finding{Link: link, Verdict: Unchecked}
		target, err := fetch.Resolve(nil, link.URL)
		switch {
		case link.Unsubscribe || err == nil && c.unsubscribes(target.String()):
			f.Reason = "it is an unsubscribe link"
		case link.Variable:
			f.Reason = "it has a variable"
		case link.URL == "#":
			f.Reason = "it leads nowhere, as a button does that was never given its link"
		case errors.Is(err, fetch.ErrRelative) || errors.Is(err, fetch.ErrNotWeb) && mistypedScheme.MatchString(link.URL):
			f.Verdict, f.Reason = Broken, "it leads nowhere from a message; write it in full, starting with https://"
		case isUnsupported(err):
			f.Reason = err.Error()
		case err != nil:
			f.Verdict, f.Reason = Broken, err.Error()
		case targets == mostLinks:
			f.Reason = fmt.Sprintf("only the first %d links are checked", mostLinks)
		default:
			f.target = withoutFragment(target)
			targets++
		}
		findings = append(findings, f)
	}
	return findings, nil
}

func (c *Crawler) unsubscribes(link string) bool {
	return message.LooksLikeUnsubscribe(link) || c.OwnLinks != "" && strings.HasPrefix(link, c.OwnLinks)
}

func (f Findings) plan(key string) frontier.Plan {
	plan := frontier.Plan{Key: key, Purpose: frontier.ForLinks}
	for _, finding := range f {
		if finding.target != nil {
			plan.Starts = append(plan.Starts, finding.target)
		}
	}
	return plan
}

// judge gives each link that has a target the verdict of its page.
func (c *Crawler) judge(ctx context.Context, crawl frontier.Crawl, findings Findings) error {
	pages, err := c.frontier.Pages(ctx, crawl.ID, 0, mostLinks)
	if err != nil {
		return err
	}
	byKey := map[frontier.Key]frontier.Page{}
	for _, p := range pages {
		byKey[p.Key] = p
	}
	for i := range findings {
		if f := &findings[i]; f.target != nil {
			p, found := byKey[crawl.KeyOf(f.target)]
			if !found {
				return frontier.ErrNoCrawl
			}
			f.Verdict, f.Reason = verdictOf(p)
			if p.Outcome == frontier.Failed || p.Outcome == frontier.Refused {
				f.Reason = reason(f.Reason, p.Location)
			}
		}
	}
	return nil
}

const notReached = "its turn did not come in time"

// With these a site turns a robot or a stranger away. LinkedIn's is 999.
var refusals = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusNotAcceptable, http.StatusProxyAuthRequired,
	http.StatusTooManyRequests, http.StatusUnavailableForLegalReasons, 999,
}

func verdictOf(p frontier.Page) (Verdict, string) {
	switch {
	case p.Outcome == frontier.Fetched:
		return Works, ""
	case p.Outcome == frontier.Refused:
		return Unchecked, p.Reason
	case slices.Contains(refusals, p.Status):
		return Unchecked, p.Reason + ", perhaps only to robots"
	case p.DownUntil != nil:
		return Broken, "its site says that it is down, and asks not to be called until " + words.Moment(*p.DownUntil)
	case p.Place == 0 && p.Status/100 != 5:
		return Unchecked, notReached
	}
	return Broken, p.Reason
}
