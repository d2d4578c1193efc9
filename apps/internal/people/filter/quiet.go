package filter

import (
	"context"
	"time"
)

// Quiet is the filter that keeps a batch's LocalTime and QuietHours. The function tells the time.
type Quiet func() time.Time

// Apply implements Filter.
func (now Quiet) Apply(_ context.Context, batch Batch) ([]Decision, error) {
	if len(batch.QuietHours) == 0 && !batch.LocalTime.IsSet() {
		return nil, nil
	}
	at, byZone := now(), map[string]Decision{}
	decisions := make([]Decision, len(batch.Recipients))
	for i, r := range batch.Recipients {
		d, known := byZone[r.Timezone]
		if !known {
			if d = (Decision{NotBefore: batch.LocalTime.In(r.Timezone), Wait: "local_time"}); !d.NotBefore.After(at) {
				d = Decision{NotBefore: batch.QuietHours.End(at, r.Timezone), Wait: "quiet_hours"}
			}
			byZone[r.Timezone] = d
		}
		decisions[i] = d
	}
	return decisions, nil
}
