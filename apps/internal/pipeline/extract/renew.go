package extract

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// whileRenewing renews a lease until work returns. If a renewal fails, it stops the work and returns that error.
func (e *Extractor) whileRenewing(ctx context.Context, renew func(after time.Duration) error, work func(context.Context) error) error {
	workCtx, stop := context.WithCancel(ctx)
	defer stop()
	var renewErr error
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer stop()
		// The machine's own time, as for the server's time-outs that this keeps off.
		began, ticker := time.Now(), time.NewTicker(e.RenewEvery)
		defer ticker.Stop()
		for renewErr == nil {
			select {
			case <-workCtx.Done():
				return
			case <-ticker.C:
				// It gets no workCtx, since a statement that is cancelled takes its transaction with it.
				renewErr = renew(time.Since(began))
			}
		}
	})
	err := work(workCtx)
	stop()
	renewing.Wait()
	return cmp.Or(renewErr, err)
}
