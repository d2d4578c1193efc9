// Package tally holds the counts of a run that Slack, the command and the console show.
package tally

import (
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// Outcomes lists what can have happened to a person.
var Outcomes = []string{"sent", "skipped", "failed", "unknown", "pending"}

// Accepted is the reason of everyone whose call the provider took as it was made.
const Accepted = "accepted"

// Reason is how many people have one outcome for one reason.
type Reason struct {
	Outcome string `json:"outcome"`
	Reason  string `json:"reason"`
	People  int64  `json:"count"`
}

// Delivery is a row of the view run_delivery: how many of a run's people have had each delivery event.
type Delivery struct {
	Delivered    int64 `json:"delivered"`
	Bounced      int64 `json:"bounced"`
	Undelivered  int64 `json:"undelivered"`
	Complained   int64 `json:"complained"`
	Unsubscribed int64 `json:"unsubscribed"`
	Opened       int64 `json:"opened"`
	Clicked      int64 `json:"clicked"`
}

// Summary writes the counts that bear on a sender's reputation.
func (d Delivery) Summary() string {
	return fmt.Sprintf("%s delivered, %s bounced, %s undelivered, %s complained, %s unsubscribed", words.Number(d.Delivered),
		words.Number(d.Bounced), words.Number(d.Undelivered), words.Number(d.Complained), words.Number(d.Unsubscribed))
}

// Percent is at most 100, though an event can come before its call's answer has been recorded.
func Percent(events, sent int64) float64 {
	return 100 * float64(events) / float64(max(sent, events, 1))
}
