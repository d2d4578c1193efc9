package ledger

import (
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/logging"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const longestReason = 1000

// clean makes an outside error fit to store: one line, short, and without addresses.
func clean(text string) string {
	return words.Cut(logging.WithoutAddresses(strings.Join(strings.Fields(postgres.Storable(text)), " ")), longestReason)
}

// The reasons of people who are sent.
const (
	ReasonAccepted   = tally.Accepted
	ReasonFoundInLog = "found_in_log"
	ReasonAssumed    = "assumed_sent"
)

// The reasons of people who are pending, but not simply for their turn.
const (
	ReasonQuietHours = "quiet_hours"
	ReasonDomainPace = "domain_pace"
	ReasonCanary     = "canary"
)

const reasonSenderStopped = "the sender stopped before it had recorded an answer"
