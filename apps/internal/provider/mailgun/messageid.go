package mailgun

import (
	"strconv"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// Each person's Message-Id is their call's ID and a suffix. With one for all, Gmail would thread their replies together.
const (
	suffixVariable    = "drumbeat_id"
	suffixPlaceholder = "%recipient." + suffixVariable + "%"
)

func (p *Provider) messageID(callID, suffix string) string { return callID + suffix + "@" + p.Domain }

// appendSuffix appends the suffix of the recipient at a place in the call. The first has none, so that the call's ID alone finds their message in the log.
func appendSuffix(out []byte, place int) []byte {
	if place == 0 {
		return out
	}
	return strconv.AppendInt(append(out, '.'), int64(place), 10)
}

// callOf returns the call that a Message-Id names, filled in or not, or else nothing.
func callOf(messageID string) string {
	id := email.Bare(messageID)
	if end := strings.IndexAny(id, ".%@"); end > 0 && provider.IsCallID(id[:end]) {
		return id[:end]
	}
	return ""
}
