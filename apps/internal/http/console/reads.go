package console

import (
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// readsAtOnce is how many connections one page may use.
const readsAtOnce = 2

// readTogether does reads that do not depend on each other. Most of a run's reads go through all its batches, which is slow one after another.
func readTogether(reads ...func() error) error {
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, read := range reads {
		group.Go(func() (err error) {
			// net/http recovers only its own goroutine, and a page must not stop a serve that is sending.
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
			}()
			return read()
		})
	}
	return group.Wait()
}

// into makes a read that stores its result.
func into[T any](result *T, read func() (T, error)) func() error {
	return func() (err error) {
		*result, err = read()
		return err
	}
}
