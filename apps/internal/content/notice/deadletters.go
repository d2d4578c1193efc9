package notice

import (
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Even if every character needs escaping, this much of a body fits in a Slack message.
const bodyShown = 500

// DeadLetter is a message that a queue gave up on.
type DeadLetter struct {
	Queue, Body  string
	ReceiveCount int

	// The rest is the work that it asked for, and is empty if its body cannot be read. With a Run and no Batch, that is the snapshot.
	Run           Run
	Batch         int64
	People        int
	Single, Crawl bool
}

// work describes it, and calls its run by the given name.
func (d DeadLetter) work(run string) string {
	switch {
	case d.Single:
		return "A single message."
	case d.Crawl:
		return "A call to the crawler."
	case d.Run.ID == 0:
		return d.body()
	case d.Batch == 0:
		return run + ", its snapshot."
	}
	return run + ", " + words.Batch(d.Batch, d.People) + "."
}

func (d DeadLetter) body() string { return "Body: " + words.Cut(postgres.Storable(d.Body), bodyShown) }

func (d DeadLetter) heading() string {
	if d.ReceiveCount == 0 {
		return fmt.Sprintf("Dead letter from the %s queue (its message was lost on the way).", d.Queue)
	}
	return fmt.Sprintf("Dead letter from the %s queue (receive count %d).", d.Queue, d.ReceiveCount)
}

// HandlerFailed stands in for the last error when the ledger has none.
func (d DeadLetter) HandlerFailed() string {
	switch {
	case d.Crawl:
		return "the crawler could not work; see its log"
	case !d.Single && d.Batch == 0:
		return "the extractor could not handle the message"
	}
	return "the sender could not handle the message; see its log"
}

// Filed is for one whose work is known. Only a batch may be left to a person, and not retried.
func (d DeadLetter) Filed(lastError string, retried bool) Notice {
	page, next := RunPage(d.Run.ID), "It is tried again by itself. To follow it: drumbeat status "+words.Argument(d.Run.Campaign)
	switch {
	case d.Crawl:
		page, next = lettersPage, "The next tick calls it again. Digests and link checks wait meanwhile."
	case d.Single:
		page, next = lettersPage, "It is tried again by itself, until it expires."
	case !retried:
		next = fmt.Sprintf("To send to them again: drumbeat redrive --run %d\nTo close it without sending: drumbeat resolve --run %[1]d", d.Run.ID)
	}
	return about(page, "%s\n%s\nLast error: %s\n%s", d.heading(), d.work(d.Run.String()), lastError, next)
}

// Unreadable is for a message that is not Drumbeat's.
func (d DeadLetter) Unreadable(why string) Notice {
	return about(lettersPage, "%s\nIt cannot be read: %s\n%s\nTo close it: drumbeat resolve --all", d.heading(), words.Cut(why, 150), d.body())
}

// Unfiled is for a dead letter that came while the ledger was out of reach.
func (d DeadLetter) Unfiled(why string) Notice {
	return about("", "Dead letter from the %s queue (receive count %d), which the database could not store: %s\n%s\n"+
		"It and any others stay in the dead-letter queue until that is mended. Then run: drumbeat status",
		d.Queue, d.ReceiveCount, words.Cut(why, 200), d.work(fmt.Sprint("Run ", d.Run.ID)))
}

// MoreLetters is the dead letters of one incident that came after its alert.
type MoreLetters struct {
	Queue string
	Count int64
	// With neither of these, they are batches of RunIDs that failed for good.
	Unreadable, Retried bool
	RunIDs              []int64
}

// Notice counts them, and says what to do.
func (m MoreLetters) Notice() Notice {
	next := ""
	switch {
	case m.Unreadable:
		next = "\nNone can be read. To close them: drumbeat resolve --all"
	case m.Retried:
		next = "\nThey are tried again by themselves."
	default:
		for _, id := range m.RunIDs {
			next += fmt.Sprint("\ndrumbeat redrive --run ", id)
		}
	}
	return about(lettersPage, "More dead letters from the %s queue since the last alert: %s.%s", m.Queue, words.Number(m.Count), next)
}
