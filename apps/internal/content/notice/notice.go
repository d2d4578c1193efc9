// Package notice holds the words that Slack gets. Each alert names the command that
// mends it, and has an entry in docs/guides/runbook.md.
package notice

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// Notice is one post.
type Notice struct {
	Text string
	// Page is the console's page about it, or empty.
	Page string
}

// Post returns the text, ending with a link to the page if the console has an address.
func (n Notice) Post(publicURL string) string {
	if publicURL == "" || n.Page == "" {
		return n.Text
	}
	return n.Text + outbox.LinkLine + publicURL + ConsolePath + n.Page
}

func about(page, format string, args ...any) Notice {
	return Notice{Text: fmt.Sprintf(format, args...), Page: page}
}

// ConsolePath is where the gateway serves the console. Its pages are named from there.
const ConsolePath = "/console/"

const (
	lanesPage   = "#lanes"
	lettersPage = "#dead-letters"
)

// RunPage names a run's page in the console.
func RunPage(id int64) string { return fmt.Sprint("run?id=", id) }

// CampaignPage names a campaign's page. Dots are encoded, since a chat would take a last one for a full stop.
func CampaignPage(name string) string {
	return "campaign?name=" + strings.ReplaceAll(url.QueryEscape(name), ".", "%2E")
}
