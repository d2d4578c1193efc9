package page

import (
	"net/mail"
	"strings"
	"time"
)

// readDate reads an entry's date as RSS or Atom writes it, and gives the zero time for anything else.
func readDate(text string) time.Time {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at
		}
	}
	at, _ := mail.ParseDate(text)
	return at
}
