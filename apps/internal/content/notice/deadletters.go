package notice

import (
	"fmt"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Even if every character needs escaping, this much of a body fits in a Slack message.
const bodyShown = 500

// DeadLetter is the message that a notice is about.
type DeadLetter struct {
	Queue, Body  string
	ReceiveCount int
}

func (d DeadLetter) notice(page, format string, args ...any) Notice {
	receipts := fmt.Sprintf("receive count %d", d.ReceiveCount)
	if d.ReceiveCount == 0 {
		receipts = "its message was lost on the way"
	}
	return about(page, "Dead letter from the %s queue (%s).\n%s", d.Queue, receipts, fmt.Sprintf(format, args...))
}

// RawBody shows the start of the message.
func (d DeadLetter) RawBody() string {
	return "Body: " + words.Cut(postgres.Storable(d.Body), bodyShown)
}

// Unreadable is for a message that is not Drumbeat's.
func (d DeadLetter) Unreadable(why string) Notice {
	return d.notice(lettersPage, "It cannot be read: %s\n%s\nTo close it: drumbeat resolve --all", words.Cut(why, 150), d.RawBody())
}

// OfCrawler is for a message that was to wake the crawler.
func (d DeadLetter) OfCrawler(lastError string) Notice {
	return d.notice(lettersPage, "A call to the crawler.\nLast error: %s\nThe next tick calls it again. Digests and link checks wait meanwhile.", lastError)
}

// OfSingle is for a single message.
func (d DeadLetter) OfSingle(lastError string) Notice {
	return d.notice(lettersPage, "A single message.\nLast error: %s\nIt is tried again by itself, until it expires.", lastError)
}

// OfRun is for a part of a run: its snapshot or a batch.
func (d DeadLetter) OfRun(r Run, part, lastError string, retried bool) Notice {
	next := fmt.Sprintf("To send to them again: drumbeat redrive --run %d\nTo close it without sending: drumbeat resolve --run %[1]d", r.ID)
	if retried {
		next = "It is tried again by itself. To follow it: drumbeat status " + words.Argument(r.Campaign)
	}
	return d.notice(RunPage(r.ID), "%s, %s.\nLast error: %s\n%s", r, part, lastError, next)
}

// Unfiled is for a dead letter that came while the ledger was out of reach. what describes its work.
func (d DeadLetter) Unfiled(what, why string) Notice {
	return about("", "Dead letter from the %s queue (receive count %d), which the database could not store: %s\n%s\n"+
		"It and any others stay in the dead-letter queue until that is mended. Then run: drumbeat status", d.Queue, d.ReceiveCount, words.Cut(why, 200), what)
}

// MoreLetters is the dead letters of one incident that came after its alert.
type MoreLetters struct {
	Queue string
	Count int64
}

func (m MoreLetters) notice(next string) Notice {
	return about(lettersPage, "More dead letters from the %s queue since the last alert: %s.%s", m.Queue, words.Number(m.Count), next)
}

// Unreadable is for those that are not Drumbeat's.
func (m MoreLetters) Unreadable() Notice {
	return m.notice("\nNone can be read. To close them: drumbeat resolve --all")
}

// Retried is for those that need no person.
func (m MoreLetters) Retried() Notice { return m.notice("\nThey are tried again by themselves.") }

// Failed is for batches that failed for good.
func (m MoreLetters) Failed(runIDs []int64) Notice {
	var commands strings.Builder
	for _, id := range runIDs {
		fmt.Fprintf(&commands, "\ndrumbeat redrive --run %d", id)
	}
	return m.notice(commands.String())
}
