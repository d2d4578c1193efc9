package ledger

// The words that Slack gets. Each alert has an entry in docs/guides/runbook.md.

import (
	"fmt"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	// A shorter wait that the provider asks for is not worth an alert.
	longThrottle = 15 * time.Minute
	// Even if every character needs escaping, the notice fits in a Slack message.
	rawBodyShown      = 500
	reasonsPerOutcome = 12
)

// NoLinkWarning is for a topic that people must be able to unsubscribe from.
const NoLinkWarning = "DRUMBEAT_PUBLIC_URL is not set, so Drumbeat adds no unsubscribe link and no one-click header to this mail, " +
	"which Gmail and Yahoo require of bulk senders"

func report(s RunStatus, reasons []ReasonCount, deadLetters int64, unlinked bool) string {
	var out strings.Builder
	verb := "is done"
	if s.State == RunCancelled {
		verb = "was cancelled"
	}
	fmt.Fprintf(&out, "%s %s after %s.\nAudience: %s", Run{ID: s.RunID, Campaign: s.Campaign}, verb,
		Elapsed(s.FinishedAt.Sub(*s.StartedAt)), Number(s.Audience))
	for i, total := range []int64{s.Sent, s.Skipped, s.Failed, s.Unknown} {
		fmt.Fprintf(&out, "\n%s: %s%s", Outcomes[i], Number(total), byReason(Outcomes[i], reasons))
	}
	if s.Delivery != (Delivery{}) {
		fmt.Fprintf(&out, "\nSo far: %s", s.figures())
	}
	if unlinked {
		out.WriteString("\nWarning: " + NoLinkWarning + ".")
	}
	if deadLetters > 0 {
		fmt.Fprintf(&out, "\nDead letters: %s", Number(deadLetters))
	}
	if s.State == RunDone && s.Failed > 0 {
		fmt.Fprintf(&out, "\nTo try the failed again: drumbeat redrive --run %d", s.RunID)
	}
	if s.State == RunDone && s.Unknown > 0 {
		fmt.Fprintf(&out, "\nTo send to the unknown too, who may then get two copies: drumbeat redrive --unknown --run %d", s.RunID)
	}
	return out.String()
}

func byReason(outcome string, reasons []ReasonCount) string {
	var parts []string
	room := 700
	for _, r := range reasons {
		if r.Outcome != outcome || r.Reason == ReasonAccepted {
			continue
		}
		if room < 0 || len(parts) == reasonsPerOutcome {
			parts = append(parts, "…")
			break
		}
		parts = append(parts, cut(r.Reason, 120)+": "+Number(r.People))
		room -= len(parts[len(parts)-1])
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func badScheduleNotice(campaign, why string) string {
	return fmt.Sprintf("Campaign \"%s\" failed to be scheduled: %s\nCorrect its row, and it is scheduled by itself.", campaign, why)
}

func lateNotice(campaign string, times []time.Time) string {
	which := "its start at " + Moment(times[0])
	if len(times) > 1 {
		which = fmt.Sprintf("%d starts, from %s to %s", len(times), Moment(times[0]), Moment(times[len(times)-1]))
	}
	return fmt.Sprintf("Campaign \"%s\" missed %s: it was over an hour late, so nothing was sent.\nTo send it now: drumbeat start %s",
		campaign, which, Argument(campaign))
}

func overlapNotice(campaign string, at time.Time, previous int64) string {
	return fmt.Sprintf("Campaign \"%s\" missed its start at %s, which would overlap run %d. Later starts are missed too until that run ends."+
		"\nIf it is paused, resume it. To end it now: drumbeat cancel --run %[3]d", campaign, Moment(at), previous)
}

func failedRunNotice(run Run, why string) string {
	return fmt.Sprintf("%s failed, and nothing was sent: %s\nMend that, then run: drumbeat start %s", run, why, Argument(run.Campaign))
}

func pausedNotice(run Run, why string) string {
	return fmt.Sprintf("%s is paused: %s\nMend that, then run: drumbeat resume %s", run, why, Argument(run.Campaign))
}

func disabledNotice(run Run, why string) string {
	return fmt.Sprintf("%s is paused: %s. It goes on when the campaign is enabled.\nTo end it instead: drumbeat cancel --run %d", run, why, run.ID)
}

func (d Delivery) figures() string {
	return fmt.Sprintf("%s delivered, %s bounced, %s undelivered, %s complained, %s unsubscribed",
		Number(d.Delivered), Number(d.Bounced), Number(d.Undelivered), Number(d.Complained), Number(d.Unsubscribed))
}

func brakeNotice(h harm) string {
	return fmt.Sprintf("%s is paused by the brake: %s.\nTo go on, once the audience is cleaned or that limit raised: drumbeat resume --run %d\n"+
		"To end it instead: drumbeat cancel --run %[3]d", h.Run, h, h.ID)
}

func heldCanaryNotice(run Run, why string) string {
	return fmt.Sprintf("%s is paused: %s.\nTo send to the rest: drumbeat resume --run %d\n"+
		"To end it instead: drumbeat cancel --run %[3]d", run, why, run.ID)
}

func canaryFigures(c canary) string {
	return fmt.Sprintf("of %s sent, %s", Number(c.Sent), c.figures())
}

func passedCanaryNotice(c canary) string {
	return fmt.Sprintf("%s has passed its canary: %s. It goes on to the rest.\nTo stop it: drumbeat pause --run %d", c.Run, canaryFigures(c), c.ID)
}

func otherAudienceNotice(run Run) string {
	return fmt.Sprintf("%s stays paused: %s\nTo end it instead: drumbeat cancel --run %d", run, OtherAudience(run.ID), run.ID)
}

func doubtedNotice(run Run, why string) string {
	return fmt.Sprintf("%s is paused: %s\nTo go on: drumbeat resume --run %d\nTo end it instead: drumbeat cancel --run %[3]d", run, why, run.ID)
}

func holdNotice(lane string, hold Hold, retryDelay time.Duration) string {
	probing := fmt.Sprintf("It tries one recipient every %s and opens by itself.", Elapsed(retryDelay))
	what, next := "the provider is throttling", "It opens by itself at "+Moment(hold.Until)+"."
	switch hold.Kind {
	case HoldAccount:
		what, next = "the provider refuses the account", "Check its key and other settings, with drumbeat doctor. "+probing
	case HoldOutage:
		what, next = "the provider has an outage", probing
	case HoldUnreadable:
		what, next = "recipients cannot be checked", "It opens by itself when they can."
	}
	waiting := "Nobody who is waiting is lost."
	if strings.HasPrefix(lane, InstantLane("")) {
		waiting = "Messages wait until they expire."
	}
	return fmt.Sprintf("The %s lane is held, because %s: %s\n%s %s\nTo follow it: drumbeat status", lane, what, hold.Reason, next, waiting)
}

func smallerCallsNotice(lane, reason string) string {
	return fmt.Sprintf("The %s lane is making smaller calls, because the provider refused one as too large: %s\n"+
		"It tries larger ones again by itself. If the account is on probation, ask the provider to lift the limit.\nTo follow it: drumbeat status", lane, reason)
}

func unknownNotice(b *Batch, s Settlement) string {
	text := fmt.Sprintf("%s: it is unknown whether batch %d, of %s, was sent (%s), and the provider's log cannot settle it: %s\n",
		b.Run, b.ID, People(int64(len(b.Members))), b.LastError, clean(s.Unproven))
	switch s.State {
	case Sent:
		return text + "They count as sent, because on_unknown is assume_sent."
	case Waiting:
		return text + "They are being sent to again, because on_unknown is resend."
	}
	return text + fmt.Sprintf("To list them: drumbeat recipients --outcome unknown --run %d\n"+
		"To look again, once the log can be read: drumbeat settle --run %[1]d\n"+
		"To send again, which may give them a second copy: drumbeat redrive --unknown --run %[1]d", b.Run.ID)
}

func failedTemplateNotice(template, why string) string {
	return fmt.Sprintf("Single messages with the template \"%s\" are failing: %s\nCorrect its row in drumbeat.templates. Those that failed are not sent again.", template, why)
}

func expiredNotice(channel string, messages int64) string {
	return fmt.Sprintf("Single messages by %s are expiring unsent, beginning with %s.\nTo find the cause: drumbeat doctor", channel, Number(messages))
}

func unknownNotificationNotice(channel, why string) string {
	return fmt.Sprintf("It is unknown whether a single message by %s was sent, and the provider's log cannot settle it: %s\n"+
		"It is not sent again. For one person's messages: drumbeat who USER_ID", channel, why)
}

func deadLetterNotice(f filedLetter) string {
	receipts := fmt.Sprintf("receive count %d", f.ReceiveCount)
	if f.ReceiveCount == 0 {
		receipts = "its message was lost on the way"
	}
	head := fmt.Sprintf("Dead letter from the %s queue (%s).\n", f.Queue, receipts)
	if f.kind == letterUnreadable {
		return head + fmt.Sprintf("It cannot be read: %s\nBody: %s\nTo close it: drumbeat resolve --all", cut(f.lastError, 150), rawBody(f.Body))
	}
	if f.crawl {
		return head + fmt.Sprintf("A call to the crawler.\nLast error: %s\nThe next tick calls it again. Digests and link checks wait meanwhile.", f.lastError)
	}
	if f.run.ID == 0 {
		return head + fmt.Sprintf("A single message.\nLast error: %s\nIt is tried again by itself, until it expires.", f.lastError)
	}
	what := "its snapshot"
	if f.batchID != 0 {
		what = describeBatch(f.batchID, f.people)
	}
	head += fmt.Sprintf("%s, %s.\nLast error: %s\n", f.run, what, f.lastError)
	if f.kind == letterRetried {
		return head + "It is tried again by itself. To follow it: drumbeat status " + Argument(f.run.Campaign)
	}
	return head + fmt.Sprintf("To send to them again: drumbeat redrive --run %d\nTo close it without sending: drumbeat resolve --run %[1]d", f.run.ID)
}

func rawBody(body string) string { return cut(postgres.Storable(body), rawBodyShown) }

// UnfiledLetterNotice is what Slack hears of a dead letter while the ledger is out of reach.
func UnfiledLetterNotice(letter DeadLetter, cause error) string {
	what := "Body: " + rawBody(letter.Body)
	switch t, err := ParseTicket(letter.Body); {
	case err != nil:
	case t.NotificationID != 0:
		what = "A single message."
	case t.Crawl:
		what = "A call to the crawler."
	case t.BatchID == 0:
		what = fmt.Sprintf("Run %d, its snapshot.", t.RunID)
	default:
		what = fmt.Sprintf("Run %d, batch %d, of %s.", t.RunID, t.BatchID, People(int64(len(t.UserIDs))))
	}
	return fmt.Sprintf("Dead letter from the %s queue (receive count %d), which the database could not store: %s\n%s\n"+
		"It and any others stay in the dead-letter queue until that is mended. Then run: drumbeat status",
		letter.Queue, letter.ReceiveCount, cut(clean(cause.Error()), 200), what)
}

func letterCountNotice(c letterCount) string {
	text := fmt.Sprintf("More dead letters from the %s queue since the last alert: %s.", c.Queue, Number(c.Letters))
	switch c.Kind {
	case letterUnreadable:
		return text + "\nNone can be read. To close them: drumbeat resolve --all"
	case letterRetried:
		return text + "\nThey are tried again by themselves."
	}
	for _, id := range c.RunIDs {
		text += fmt.Sprintf("\ndrumbeat redrive --run %d", id)
	}
	return text
}
