package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/history"
	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	crawlQueue = "drumbeat-crawl"
	// As in main.tf.
	crawlContact = "crawler@example.com"

	digestSQL = `
		INSERT INTO drumbeat.campaigns (name, source, check_links, audience_sql, topic, from_address, subject, text_body, send_at)
		VALUES ('weekly', 'blog', true, 'SELECT id FROM users WHERE id BETWEEN 301 AND 305', 'service', 'news@example.com', 'New', '{{ digest }}', now())`
)

// blog is a site on loopback, with a feed of its posts. It answers only a crawler that gives the module's contact.
type blog struct {
	url          string
	posts, asked history.List[string]
}

func (b *blog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.asked.Add(r.URL.Path)
	switch {
	case !strings.Contains(r.UserAgent(), crawlContact):
		w.WriteHeader(http.StatusBadRequest)
	case r.URL.Path == "/feed":
		var items strings.Builder
		for _, post := range b.posts.All() {
			fmt.Fprintf(&items, "<item><title>The %s post</title><link>%s/%[1]s</link></item>", post, b.url)
		}
		w.Header().Set("Content-Type", "application/rss+xml")
		_, _ = fmt.Fprintf(w, `<rss version="2.0"><channel>%s</channel></rss>`, &items) // the crawler reports a broken answer
	case !slices.Contains(b.posts.All(), strings.TrimPrefix(r.URL.Path, "/")):
		w.WriteHeader(http.StatusNotFound)
	}
}

func (s *rehearsal) wantAsked(want string) {
	if got := strings.Join(s.blog.asked.All(), " "); got != want {
		s.Fatalf("the blog was asked for %q, want %q", got, want)
	}
}

func (s *rehearsal) takeBaseline() {
	if woken := len(s.receivedFrom(crawlQueue)); woken > 0 {
		s.Fatalf("the crawler was woken %d times with nothing to do", woken)
	}
	s.blog.posts.Add("old")
	server := httptest.NewServer(&s.blog)
	s.Cleanup(server.Close)
	s.blog.url = server.URL
	s.Exec(`INSERT INTO drumbeat.sources (name, url) VALUES ('blog', $1)`, server.URL+"/feed")
	s.awaitRow("(t,0,)", `SELECT (baseline_at IS NOT NULL, news, detail)::text FROM drumbeat.source_status`)
	s.wantAsked("/robots.txt /feed")
}

func (s *rehearsal) sendDigest() {
	s.blog.posts.Add("new")
	s.Exec(digestSQL)
	s.awaitSlack("weekly", "is done", "sent: 5")
	// The user also had the terms.
	got := servers.Get[[]mail](s.sandbox, "/api/messages?to=user301@example.com")
	if len(got) != 2 || !strings.Contains(got[0].Text, s.blog.url+"/new") || strings.Contains(got[0].Text, "/old") {
		s.Fatalf("the user got %v, want the terms and then a digest of the new post alone", got)
	}
	// Only the link check fetches a feed's entry.
	s.wantAsked("/robots.txt /feed /feed /new")
}
