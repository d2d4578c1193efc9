package app

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/frontier"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// Its parameters are the time and the outbox's destinations.
var hasWorkSQL = `SELECT ` + ledger.HasWorkSQL + ` OR ` + frontier.HasWorkSQL + ` OR ` + outbox.HasWorkSQL

// HasWork reports, by one statement, whether anything is due or under way that someone would wait for.
// Upkeep, and the settling of runs that are paused or over, do not count.
func (a *App) HasWork(ctx context.Context, s *Steps) (has bool, err error) {
	err = postgres.Prepared{Pool: a.Pool}.QueryRow(ctx, hasWorkSQL, a.Clock.Now(), s.Relay.Destinations()).Scan(&has)
	return has, err
}

// Idle reports whether there is nothing left to do. It looks in the order in which work flows, so that none slips between two looks.
func (a *App) Idle(ctx context.Context, s *Steps, deadLetters *queue.Memory) (bool, error) {
	var busy bool
	err := postgres.Prepared{Pool: a.Pool}.QueryRow(ctx, `SELECT `+ledger.HasWorkSQL, a.Clock.Now()).Scan(&busy)
	if busy || err != nil || deadLetters.Len() > 0 {
		return false, err
	}
	if busy, err := s.CrawlScheduler.Busy(ctx); busy || err != nil {
		return false, err
	}
	waiting, err := s.Relay.Waiting(ctx)
	return err == nil && waiting == 0, err
}
