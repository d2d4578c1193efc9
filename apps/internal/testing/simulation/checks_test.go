package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// copyKey is a campaign's message, or a single one, at one address or to one user.
type copyKey struct{ message, to string }

// copies is the provider's account, which the ledger is held to.
func (w *world) copies() map[copyKey]int {
	copies := map[copyKey]int{}
	for _, c := range w.calls {
		for _, address := range c.accepted {
			copies[copyKey{c.message, address}]++
		}
	}
	return copies
}

type entry struct {
	Run, Campaign, UserID, Outcome, Reason string
	// Claimed is what run_status says of this outcome, and Audience of them all.
	Claimed, Audience int
}

func (w *world) entries() []entry {
	rows, _ := w.auditor.Query(w.ctx, `
		SELECT s.run_id::text, s.campaign, coalesce(o.user_id, ''), coalesce(o.outcome, ''), coalesce(o.reason, ''),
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
			w.failf("doubled: %s got %d copies of %s", key.to, n, key.message)
		}
	}
	entries := w.entries()
	perUser, perOutcome, perRun := map[copyKey]int{}, map[copyKey]int{}, map[string]int{}
	for _, e := range entries {
		perUser[copyKey{e.Campaign, e.UserID}]++
		perOutcome[copyKey{e.Run, e.Outcome}]++
		perRun[e.Run]++
		if e.Outcome == "pending" && (e.Reason == "quiet_hours" || e.Reason == "domain_pace" || e.Reason == "local_time") {
			w.counts["waited for "+e.Reason] = 1
		}
	}
	standIns := map[string]int{}
	for _, e := range entries {
		p := w.byID[e.UserID]
		hasCopy := p != nil && copies[copyKey{e.Campaign, p.address}] > 0
		switch {
		case perUser[copyKey{e.Campaign, e.UserID}] != 1:
			w.failf("user %s has several outcomes in %s", e.UserID, e.Campaign)
		case e.Audience != len(w.people) && e.Campaign != stepName || perRun[e.Run] != e.Audience || perOutcome[copyKey{e.Run, e.Outcome}] != e.Claimed:
			w.failf("the outcomes of %s do not add up: %+v, %v", e.Campaign, e, perOutcome)
		case p == nil:
			standIns[e.Campaign]++
			if standIns[e.Campaign] > len(w.forgottenIDs()) {
				w.failf("%+v is neither a user nor in the place of one who was forgotten", e)
			}
		case p.forgottenAfter != nil:
			w.failf("not forgotten: %+v", e)
		case e.Outcome == "sent" && !hasCopy:
			w.failf("missed: %+v has no copy", e)
		case w.accounts && e.Outcome == "failed" && outageWords.MatchString(e.Reason):
			w.failf("missed: %+v failed in an outage, with a further account named", e)
		case hasCopy && (e.Outcome == "failed" || e.Outcome == "skipped" && !w.yieldedMailbox(e)):
			w.failf("%+v has a copy", e)
		}
	}
}

// yieldedMailbox reports whether someone was skipped for a reason that leaves their mailbox to another user.
func (w *world) yieldedMailbox(e entry) bool {
	p := w.byID[e.UserID]
	return e.Reason == "duplicate_address" || e.Reason == "no_consent" && p != nil && p.address == sharedMailbox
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
	entries := w.entries()
	for _, e := range entries {
		ending := e.Outcome
		if e.Outcome == "sent" || e.Outcome == "skipped" {
			ending += " " + e.Reason
		}
		w.counts["ended "+ending]++
		if w.byID[e.UserID] == nil {
			continue
		}
		if !w.hasCause(e, entries) {
			w.failf("missed: %+v", e)
		}
		if inEvents[copyKey{e.Campaign, e.UserID}] != (e.Outcome == "sent") {
			w.failf("the events disagree with %+v", e)
		}
	}
	w.checkNamed(entries)
	w.checkSinglesEnd()
	w.checkToldOfEnds()
	w.checkRenderings()
	w.checkFollowers(entries)
	w.checkConversions()
	for _, campaign := range campaigns {
		if len(w.SlackPostsWith(fmt.Sprintf("%q", campaign), "\nAudience: ")) == 0 || !w.cancelled[campaign] && !strings.Contains(w.Counts(campaign), "done") {
			w.failf("%s did not end with a report: %s", campaign, w.Counts(campaign))
		}
	}
}

func (w *world) hasCause(e entry, all []entry) bool {
	p := w.byID[e.UserID]
	switch e.Outcome + " " + e.Reason {
	case "sent accepted", "sent found_in_log":
		return true
	case "sent delivery_event":
		return w.events || w.deliveries || w.brake
	case "skipped invalid_address":
		return p.address == ""
	case "skipped duplicate_address":
		standFor := slices.DeleteFunc(slices.Clone(all), func(other entry) bool {
			sharer := w.byID[other.UserID]
			return other.Campaign != e.Campaign || w.yieldedMailbox(other) || sharer == nil || sharer.address != p.address
		})
		return len(standFor) == 1 && p.isWhole()
	case "skipped skipped_by_template":
		return w.liquidOutcome(e.Campaign, p) == "skipped"
	case "skipped holdout":
		return w.experiment && e.Campaign == "alpha" && w.groupOf(p.address).Variant == "holdout"
	case "skipped cancelled":
		return w.cancelled[e.Campaign]
	}
	switch e.Outcome {
	case "skipped":
		return w.skipHasCause(p, e.Campaign, e.Reason)
	case "failed":
		if strings.Contains(e.Reason, "divides by zero") {
			w.counts["failed to render"]++
			return w.liquidOutcome(e.Campaign, p) == "failed"
		}
		return w.refused[p.address] || w.cancelled[e.Campaign]
	case "unknown":
		return w.mayStayUnknown(e.Campaign)
	}
	return false
}

// skipHasCause is for the reasons that campaigns and single messages share.
func (w *world) skipHasCause(p *person, message, reason string) bool {
	switch reason {
	case "unsubscribed":
		return w.optedOut[p.address] > 0
	case "no_consent":
		return p.lackedConsent()
	case "suppressed":
		return w.bounced[p.address] > 0
	case "frequency_cap":
		// A message that was claimed may have gone. One that never was must not keep its place.
		claimed := ask[[]string](w, `SELECT ARRAY(SELECT DISTINCT message FROM claims WHERE $1 = ANY (user_ids) AND message <> $2)`, p.id, message)
		rivals := slices.DeleteFunc(claimed, func(rival string) bool {
			s := w.singleIn(rival)
			return s != nil && s.template == serviceTemplate
		})
		return w.frequencyCap > 0 && len(rivals) >= w.frequencyCap
	}
	return false
}

// Only a log that is missing, failed, or could be tested by no accepted call leaves anyone unknown, and Slack must have been told.
func (w *world) mayStayUnknown(campaign string) bool {
	told := []string{fmt.Sprintf("%q", campaign), "log cannot settle it"}
	// By a clock that has been set back, the log is searched at the wrong time.
	if !w.webhook && w.counts["log fails"] == 0 && w.counts["clock set back"] == 0 {
		told = append(told, "no accepted call")
	}
	return len(w.SlackPostsWith(told...)) > 0
}
