package ledger

import (
	"context"
	"encoding/json"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// domainCall is an entry of lanes.domain_calls. Its cost is worked out when it is read, so a new pace takes effect at once.
type domainCall struct {
	At   time.Time `json:"at"`
	Size int       `json:"size"`
	// SecondsEach is the pace at the time, for the ETA and the alarms.
	SecondsEach float64 `json:"seconds_each"`
}

func (lane Lane) domainCalls() (calls map[string]domainCall) {
	_ = json.Unmarshal([]byte(lane.domainCallsJSON), &calls) // only this package writes it
	return calls
}

// DomainsReadyAt returns when the next call to each domain may start. One that is left out may be called now.
func (lane Lane) DomainsReadyAt(paces pace.Domains) map[string]time.Time {
	if len(paces) == 0 {
		return nil
	}
	ready := map[string]time.Time{}
	for domain, call := range lane.domainCalls() {
		ready[domain] = call.At.Add(paces[domain].Cost(call.Size))
	}
	return ready
}

// domainCalls returns the entries of lanes.domain_calls for a call to so many people at each domain, or nil.
func (l Batches) domainCalls(sizes map[string]int, at time.Time) *string {
	if len(sizes) == 0 {
		return nil
	}
	calls := map[string]domainCall{}
	for domain, size := range sizes {
		calls[domain] = domainCall{At: at, Size: size, SecondsEach: l.options.DomainPaces[domain].SecondsEach()}
	}
	encoded, _ := json.Marshal(calls) // numbers and a present time always encode
	return new(string(encoded))
}

// QueuedBeside returns the domains that the lane's other queued batches wait for.
// It includes "" if b holds up a batch in its message group that waits for no pace.
func (l Batches) QueuedBeside(ctx context.Context, b *Batch) ([]string, error) {
	return postgres.Column[string](l.pool.Query(ctx, `
		SELECT DISTINCT b.domain FROM drumbeat.batches b JOIN drumbeat.runs r ON r.id = b.run_id
		WHERE b.due_at IS NOT NULL AND b.state = 'queued' AND b.id <> $1 AND r.lane = $2 AND r.state = 'sending'
			AND (b.domain <> '' OR r.seconds_each = 0 AND b.queue_group = (SELECT queue_group FROM drumbeat.batches WHERE id = $1))`, b.ID, b.Run.Lane))
}
