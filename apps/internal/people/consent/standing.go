package consent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Standing is a suppression or a choice, in words.
type Standing struct {
	At time.Time
	// State is suppressed, unsubscribed or subscribed.
	State, Detail string
}

// StandingOf returns what holds for a person now, given all their pseudonyms.
func (s *Store) StandingOf(ctx context.Context, pseudonyms []message.Pseudonym) (all []Standing, err error) {
	suppressions, err := s.SuppressionsOf(ctx, pseudonyms...)
	if err != nil {
		return nil, err
	}
	for _, e := range suppressions {
		detail := string(e.Reason) + ", by " + e.Channel + ": " + strings.Join(strings.Fields(e.Detail), " ")
		all = append(all, Standing{e.At, "suppressed", strings.TrimSuffix(detail, ": ")})
	}
	choices, err := s.ChoicesOf(ctx, pseudonyms...)
	// Each is stored for both the person and their mailbox.
	choices = slices.CompactFunc(choices, func(a, b Choice) bool { return a.Kind == b.Kind && a.Wanted == b.Wanted })
	slices.SortStableFunc(choices, func(a, b Choice) int { return a.At.Compare(b.At) })
	for _, choice := range choices {
		state := "unsubscribed"
		if choice.Wanted {
			state = "subscribed"
		}
		all = append(all, Standing{choice.At, state, cmp.Or(choice.Topic, "every topic") + ", by " + cmp.Or(choice.Channel, "every channel")})
	}
	return all, err
}
