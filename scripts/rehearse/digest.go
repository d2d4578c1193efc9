package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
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
	url string

	mu           sync.Mutex
	posts, asked []string
}

func (b *blog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asked = append(b.asked, r.URL.Path)
	switch {
	case !strings.Contains(r.UserAgent(), crawlContact):
		w.WriteHeader(http.StatusBadRequest)
	case r.URL.Path == "/feed":
		var items strings.Builder
		for _, post := range b.posts {
			fmt.Fprintf(&items, "<item><title>The %s post</title><link>%s/%[1]s</link></item>", post, b.url)
		}
		w.Header().Set("Content-Type", "application/rss+xml")
		_, _ = fmt.Fprintf(w, `<rss version="2.0"><channel>%s</channel></rss>`, &items) // the crawler reports a broken answer
	case !slices.Contains(b.posts, strings.TrimPrefix(r.URL.Path, "/")):
		w.WriteHeader(http.StatusNotFound)
	}
}

func (b *blog) post(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.posts = append(b.posts, name)
}

func (b *blog) wantAsked(want string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.Join(b.asked, " "); got != want {
		return fmt.Errorf("the blog was asked for %q, want %q", got, want)
	}
	return nil
}

func (s *rehearsal) takeBaseline(ctx context.Context) error {
	if woken := len(s.received.from(crawlQueue)); woken > 0 {
		return fmt.Errorf("the crawler was woken %d times with nothing to do", woken)
	}
	s.blog.post("old")
	server := httptest.NewServer(&s.blog)
	s.t.Cleanup(server.Close)
	s.blog.url = server.URL
	if _, err := s.db.Exec(ctx, `INSERT INTO drumbeat.sources (name, url) VALUES ('blog', $1)`, server.URL+"/feed"); err != nil {
		return err
	}
	err := eventually(ctx, func() error {
		return s.wantRow(ctx, "(t,0,)", `SELECT (baseline_at IS NOT NULL, news, detail)::text FROM drumbeat.source_status`)
	})
	return errors.Join(err, s.blog.wantAsked("/robots.txt /feed"))
}

func (s *rehearsal) sendDigest(ctx context.Context) error {
	s.blog.post("new")
	if _, err := s.db.Exec(ctx, digestSQL); err != nil {
		return err
	}
	if err := s.awaitSlack(ctx, "weekly", "is done", "sent: 5"); err != nil {
		return err
	}
	// The user also had the terms.
	var got []mail
	err := s.sandbox.Get(ctx, "/api/messages?to=user301@example.com", &got)
	if err != nil || len(got) != 2 || !strings.Contains(got[0].Text, s.blog.url+"/new") || strings.Contains(got[0].Text, "/old") {
		return errors.Join(fmt.Errorf("the user got %v, want the terms and then a digest of the new post alone", got), err)
	}
	// Only the link check fetches a feed's entry.
	return s.blog.wantAsked("/robots.txt /feed /feed /new")
}
