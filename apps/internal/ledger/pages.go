package ledger

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

const (
	// ConsolePath is where the gateway serves the console. Its pages are named from there.
	ConsolePath = "/console/"

	lanesPage = "#lanes"
)

// RunPage names a run's page in the console.
func RunPage(id int64) string { return fmt.Sprint("run?id=", id) }

// CampaignPage names a campaign's. Dots are encoded, since a chat would take a last one for a full stop.
func CampaignPage(name string) string {
	return "campaign?name=" + strings.ReplaceAll(url.QueryEscape(name), ".", "%2E")
}

func lettersPage(runID int64) string {
	if runID == 0 {
		return "#dead-letters"
	}
	return RunPage(runID)
}

// link is the last line of a notice about a page, or nothing if the console has no address.
func (l *Ledger) link(page string) string {
	if l.PublicURL == "" {
		return ""
	}
	return outbox.LinkLine + l.PublicURL + ConsolePath + page
}
