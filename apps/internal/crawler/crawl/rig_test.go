package crawl_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// rig is a site, and a web site for it to crawl.
type rig struct {
	*testsite.Site
	web *testsite.Web
}

func newRig(t *testing.T, settings ...string) rig {
	t.Helper()
	t.Parallel()
	site := testsite.New(t, append([]string{testsite.AllowLoopback}, settings...)...)
	return rig{site, site.NewWeb()}
}

func (r rig) plan(starts ...string) frontier.Plan {
	r.T.Helper()
	plan := frontier.Plan{Limits: frontier.Limits{MaxPages: 1000, MaxDepth: 1000}}
	for _, start := range starts {
		u, err := fetch.Resolve(nil, start)
		r.Check(err)
		plan.Starts = append(plan.Starts, u)
	}
	return plan
}

// try returns a line for each page, without the web site's address.
func (r rig) try(ctx context.Context, plan frontier.Plan) (lines []string, state frontier.Crawl, err error) {
	err = r.App.Crawler.Crawl(ctx, plan, false, func(crawl frontier.Crawl, closed []frontier.Page) error {
		for _, p := range closed {
			lines = append(lines, r.short(strings.TrimSpace(fmt.Sprintf("%s %d %s %s", p.URL, p.Status, p.Outcome, p.Reason))))
		}
		state = crawl
		return nil
	})
	return lines, state, err
}

func (r rig) short(text string) string { return strings.ReplaceAll(text, r.web.URL+"/", "/") }

func (r rig) crawl(plan frontier.Plan) []string {
	r.T.Helper()
	lines, _, err := r.try(r.T.Context(), plan)
	r.Check(err)
	return lines
}

// wantLines checks that each line starts with what is wanted of it.
func (r rig) wantLines(lines []string, want ...string) {
	r.T.Helper()
	matches := len(lines) == len(want)
	for i := 0; matches && i < len(want); i++ {
		matches = strings.HasPrefix(lines[i], want[i])
	}
	if !matches {
		r.T.Fatalf("got:\n%s\nwant:\n%s", strings.Join(lines, "\n"), strings.Join(want, "\n"))
	}
}

func (r rig) want(what, got, want string) {
	r.T.Helper()
	if got != want {
		r.T.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (r rig) frontier() *frontier.Frontier { return &frontier.Frontier{Pool: r.Pool, Clock: r.Clock} }
