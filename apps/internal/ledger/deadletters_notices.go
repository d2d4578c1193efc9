package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

func (d DeadLetter) notice() notice.DeadLetter {
	return notice.DeadLetter{Queue: d.Queue, Body: d.Body, ReceiveCount: d.ReceiveCount}
}

func (f filedLetter) notice() notice.Notice {
	letter, part := f.DeadLetter.notice(), "its snapshot"
	switch {
	case f.kind == letterUnreadable:
		return letter.Unreadable(f.lastError)
	case f.crawl:
		return letter.OfCrawler(f.lastError)
	case f.run.ID == 0:
		return letter.OfSingle(f.lastError)
	case f.batchID != 0:
		part = words.Batch(f.batchID, f.people)
	}
	return letter.OfRun(f.run.notice(), part, f.lastError, f.kind == letterRetried)
}

// Unfiled is what Slack hears of a dead letter that could not be filed.
func (d DeadLetter) Unfiled(cause error) notice.Notice {
	what := d.notice().RawBody()
	switch t, err := ParseTicket(d.Body); {
	case err != nil:
	case t.SingleID != 0:
		what = "A single message."
	case t.Crawl:
		what = "A call to the crawler."
	case t.BatchID == 0:
		what = fmt.Sprintf("Run %d, its snapshot.", t.RunID)
	default:
		what = fmt.Sprintf("Run %d, %s.", t.RunID, words.Batch(t.BatchID, len(t.UserIDs)))
	}
	return d.notice().Unfiled(what, clean(cause.Error()))
}

type letterCount struct {
	Queue   string
	Kind    letterKind
	Letters int64
	RunIDs  []int64
}

const countLettersSQL = `
	WITH counted AS (
		UPDATE drumbeat.dead_letters SET told = true
		WHERE NOT told AND (queue, kind) IN (
			SELECT queue, kind FROM drumbeat.dead_letters WHERE NOT told
			GROUP BY 1, 2 HAVING max(received_at) <= $1 OR min(received_at) <= $2)
		RETURNING queue, kind, run_id)
	SELECT queue, kind, count(*), array_remove(array_agg(DISTINCT run_id), NULL) FROM counted GROUP BY 1, 2 ORDER BY 1, 2`

// Summarise tells Slack how many more an incident had, once it is over or has gone on for hours.
func (l DeadLetters) Summarise(ctx context.Context) error {
	now := l.now()
	return l.inTx(ctx, func(tx pgx.Tx) error {
		counts, err := postgres.Collect[letterCount](tx.Query(ctx, countLettersSQL, now.Add(-deadLetterGap), now.Add(-6*time.Hour)))
		for i := 0; err == nil && i < len(counts); i++ {
			err = l.tell(ctx, tx, counts[i].notice())
		}
		return err
	})
}

func (c letterCount) notice() notice.Notice {
	more := notice.MoreLetters{Queue: c.Queue, Count: c.Letters}
	switch c.Kind {
	case letterUnreadable:
		return more.Unreadable()
	case letterRetried:
		return more.Retried()
	}
	return more.Failed(c.RunIDs)
}
