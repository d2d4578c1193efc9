package provider

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// MostWithoutLog is the CallLimit of a provider that has no Log, and so the most people whom one crash can leave unknown.
const MostWithoutLog = 100

// Each is Send for a provider that takes one recipient to a request. It calls send for 0 to n-1, atOnce at a
// time. It leaves the rest Untried after an answer that would apply to them too, or once half of ctx's time has gone.
// The other half lets the requests in flight finish, since one that is cut off is Lost.
func Each(ctx context.Context, n, atOnce int, send func(i int) Result) []Result {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	results := slices.Repeat([]Result{{Verdict: Untried}}, n)
	var next atomic.Int64
	var stop atomic.Bool
	var workers sync.WaitGroup
	for range min(n, atOnce) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !stop.Load() && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				results[i] = send(i)
				if v := results[i].Verdict; v == Throttled || v == AccountFault || v == CampaignFault || v == Unavailable || v == Lost {
					stop.Store(true)
				}
			}
		})
	}
	workers.Wait()
	return results
}
