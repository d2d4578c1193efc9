package simulation

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// copyKey is one campaign's message in one mailbox, or to one user.
type copyKey struct{ campaign, to string }

// copies is the provider's account, which the ledger is held to.
func (w *world) copies() map[copyKey]int {
	copies := map[copyKey]int{}
	for _, call := range w.Box.Calls() {
		for _, address := range call.To {
			if call.Accepted {
				copies[copyKey{call.Subject, strings.ToLower(address)}]++
			}
		}
	}
	return copies
}

type entry struct {
	Campaign, UserID, Outcome, Reason string
	// Claimed is what run_status says of this outcome, and Audience of them all.
	Claimed, Audience int
}

func (w *world) entries() []entry {
	rows, _ := w.auditor.Query(w.ctx, `
		SELECT s.campaign, coalesce(o.user_id, ''), coalesce(o.outcome, ''), coalesce(o.reason, ''),
			coalesce((to_jsonb(s) ->> o.outcome)::int, 0), s.audience
		FROM drumbeat.run_status s LEFT JOIN LATERAL drumbeat.outcomes(s.run_id) o ON true WHERE s.audience > 0`)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[entry])
	if err != nil {
		w.failf("read the outcomes: %v", err)
	}
	return entries
}

// checkBooks holds at every moment.
func (w *world) checkBooks() {
	copies := w.copies()
	for key, n := range copies {
		if n > 1 {
			w.failf("doubled: %s got %d copies of %s", key.to, n, key.campaign)
		}
	}
	entries := w.entries()
	perUser, perOutcome, perCampaign := map[copyKey]int{}, map[copyKey]int{}, map[string]int{}
	for _, e := range entries {
		perUser[copyKey{e.Campaign, e.UserID}]++
		perOutcome[copyKey{e.Campaign, e.Outcome}]++
		perCampaign[e.Campaign]++
	}
	for _, e := range entries {
		hasCopy := copies[copyKey{e.Campaign, w.addresses[e.UserID]}] > 0
		switch {
		case perUser[copyKey{e.Campaign, e.UserID}] != 1:
			w.failf("user %s has several outcomes in %s", e.UserID, e.Campaign)
		case e.Audience != len(w.addresses) || perCampaign[e.Campaign] != e.Audience || perOutcome[copyKey{e.Campaign, e.Outcome}] != e.Claimed:
			w.failf("the outcomes of %s do not add up: %+v, %v", e.Campaign, e, perOutcome)
		case e.Outcome == "sent" && !hasCopy:
			w.failf("missed: %+v has no copy", e)
		case hasCopy && (e.Outcome == "failed" || e.Outcome == "skipped" && e.Reason != "duplicate_address"):
			w.failf("%+v has a copy", e)
		}
	}
}

// checkEnd accepts an outcome but sent only where the seed gave cause for it.
func (w *world) checkEnd() {
	inEvents := map[copyKey]bool{}
	for _, event := range w.Box.Events() {
		var body struct {
			Campaign string
			UserIDs  []string `json:"user_ids"`
		}
		w.Check(json.Unmarshal(event.Body, &body))
		for _, id := range body.UserIDs {
			inEvents[copyKey{body.Campaign, id}] = true
		}
	}
	entries, standsFor := w.entries(), map[copyKey]int{}
	for _, e := range entries {
		if e.Reason != "duplicate_address" {
			standsFor[copyKey{e.Campaign, w.addresses[e.UserID]}]++
		}
	}
	for _, e := range entries {
		address := w.addresses[e.UserID]
		right := false
		switch e.Outcome + " " + e.Reason {
		case "sent accepted", "sent found_in_log":
			right = true
		case "skipped invalid_address":
			right = address == ""
		case "skipped duplicate_address":
			right = standsFor[copyKey{e.Campaign, address}] == 1
		case "skipped cancelled":
			right = w.cancelled[e.Campaign]
		default:
			right = e.Outcome == "failed" && (w.refused[address] || w.cancelled[e.Campaign]) || e.Outcome == "unknown" && w.mayStayUnknown(e.Campaign)
		}
		if w.counts["ended "+e.Outcome]++; !right {
			w.failf("missed: %+v", e)
		}
		if inEvents[copyKey{e.Campaign, e.UserID}] != (e.Outcome == "sent") {
			w.failf("the events disagree with %+v", e)
		}
	}
	for _, campaign := range campaigns {
		if len(w.SlackPostsWith(fmt.Sprintf("%q", campaign), "\nAudience: ")) == 0 || !w.cancelled[campaign] && !strings.Contains(w.Counts(campaign), "done") {
			w.failf("%s did not end with a report: %s", campaign, w.Counts(campaign))
		}
	}
}

// Only a log that failed, or that no accepted call could test, leaves anyone unknown, and Slack must have heard.
func (w *world) mayStayUnknown(campaign string) bool {
	told := []string{fmt.Sprintf("%q", campaign), "log cannot settle it"}
	if w.counts["log fails"] == 0 {
		told = append(told, "no accepted call")
	}
	return len(w.SlackPostsWith(told...)) > 0
}
