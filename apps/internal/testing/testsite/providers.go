package testsite

import (
	"slices"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

// Providers are a site's stand-ins, which hold what people and Slack have had.
type Providers struct {
	// Box is every provider, and Slack. Backup is the Mailgun of the account that WithBackup adds.
	Box, Backup *sandbox.Server

	t testing.TB
}

// LastTo returns the latest message to an address.
func (p *Providers) LastTo(address string) sandbox.Message {
	p.t.Helper()
	messages := p.Box.MessagesTo(address)
	if len(messages) == 0 {
		p.t.Fatalf("%s has had no message", address)
	}
	return messages[len(messages)-1]
}

// WithSubject returns the messages that have one, oldest first.
func (p *Providers) WithSubject(subject string) []sandbox.Message {
	return slices.DeleteFunc(p.Box.Messages(), func(m sandbox.Message) bool { return m.Subject != subject })
}

// WantOneCopyEach checks that n mailboxes got a message, and none got two.
func (p *Providers) WantOneCopyEach(n int) {
	p.t.Helper()
	if stats := p.Box.Stats(); stats.Addresses != n || stats.Duplicates != 0 {
		p.t.Fatalf("%d mailboxes got a message, with %d second copies; want %d, with none", stats.Addresses, stats.Duplicates, n)
	}
}

// SlackPostsWith returns the posts that hold all the given texts.
func (p *Providers) SlackPostsWith(texts ...string) []string {
	posts := p.Box.SlackPosts()
	for _, text := range texts {
		posts = slices.DeleteFunc(posts, func(post string) bool { return !strings.Contains(post, text) })
	}
	return posts
}

// WantSlack checks that exactly one post holds all the given texts.
func (p *Providers) WantSlack(texts ...string) {
	p.t.Helper()
	if posts := p.SlackPostsWith(texts...); len(posts) != 1 {
		p.t.Fatalf("%d Slack posts hold %q, want 1", len(posts), texts)
	}
}
