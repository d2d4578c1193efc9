package provider

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// MessageID names one person's message in 32 hex digits, which are the same on every retry. Each test send has its own.
func (c Call) MessageID(userID string) string {
	source := fmt.Sprintf("run %q %d", c.Origin.Campaign, c.Origin.RunID)
	if c.Origin.EventID != "" {
		source = fmt.Sprintf("event %q %q", c.Origin.Template, c.Origin.EventID)
	} else if c.Origin.RunID == 0 {
		source = "test " + c.ID
	}
	sum := sha256.Sum256([]byte(source + " to " + userID))
	return hex.EncodeToString(sum[:16])
}
