package extract

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

const cleanUpTimeout = 5 * time.Second

// attempt is one try at a long read: a snapshot, or a reading of a goal.
type attempt interface {
	Abandon(context.Context) error
	Fail(ctx context.Context, why string) error
	Retry(ctx context.Context, why string) error
}

// forCleanUp returns a context that outlasts ctx a little, and whether the process is stopping.
func forCleanUp(ctx context.Context) (_ context.Context, _ context.CancelFunc, stopping bool) {
	cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	return cleanUp, cancel, errors.Is(ctx.Err(), context.Canceled)
}

// giveUp ends an attempt that met an error. The author's fault is final, and any other is tried again.
func giveUp(ctx context.Context, log *slog.Logger, what string, a attempt, err error, stopping bool) error {
	switch {
	case stopping || errors.Is(err, ledger.ErrStale):
		return a.Abandon(ctx)
	case audience.IsFault(err):
		log.Warn(what+" failed", "error", err)
		return a.Fail(ctx, err.Error())
	}
	log.Warn(what+" cut off", "error", err)
	return a.Retry(ctx, err.Error())
}
