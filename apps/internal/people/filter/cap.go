package filter

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// A person's key is a sorted set of "run:call", scored by time. Runs are counted, and
// not the batch's own, so a retry or a second sender of the same batch takes nothing more.
// With a call it takes a place for everyone, unless someone is at the cap.
var capScript = redis.NewScript(`
	local cap, now, period, run, call = tonumber(ARGV[1]), ARGV[2], ARGV[3], ARGV[4], ARGV[5]
	local since = string.format('%.0f', now - period)
	local capped = {}
	for place, key in ipairs(KEYS) do
		local seen, others = {[run] = true}, 0
		for _, member in ipairs(redis.call('ZRANGEBYSCORE', key, '(' .. since, '+inf')) do
			local other = string.match(member, '^[^:]*')
			if not seen[other] then seen[other], others = true, others + 1 end
		end
		if others >= cap then capped[#capped + 1] = place end
	end
	if call ~= '' and #capped == 0 then
		for _, key in ipairs(KEYS) do
			redis.call('ZREMRANGEBYSCORE', key, '-inf', since)
			redis.call('ZADD', key, now, run .. ':' .. call)
			redis.call('PEXPIRE', key, period)
		end
	end
	return capped`)

var uncapScript = redis.NewScript(`
	for _, key in ipairs(KEYS) do redis.call('ZREM', key, ARGV[1]) end
	return 0`)

// Enough of a call's ID to tell it from the run's other calls to the same person.
const callIDKept = 8

// FrequencyCap skips whoever has had Limit.Count messages on a channel within Limit.Period. Service notices neither count nor are skipped.
type FrequencyCap struct {
	Redis      *redis.Client
	Limit      pace.Pace
	Deployment string
	Now        func() time.Time
}

var _ Quota = FrequencyCap{}

// Apply implements Filter.
func (f FrequencyCap) Apply(ctx context.Context, batch Batch) ([]Decision, error) {
	return f.Take(ctx, batch, "")
}

// Take implements Quota.
func (f FrequencyCap) Take(ctx context.Context, batch Batch, callID string) ([]Decision, error) {
	if batch.Topic == message.ServiceTopic {
		return nil, nil
	}
	capped, err := capScript.Run(ctx, f.Redis, f.keys(batch),
		f.Limit.Count, f.Now().UnixMilli(), f.Limit.Period.Milliseconds(), source(batch), shortCall(callID)).Int64Slice()
	if err != nil {
		return nil, fmt.Errorf("cannot keep the frequency cap in Redis (DRUMBEAT_REDIS_URL): %w", err)
	}
	if len(capped) == 0 {
		return nil, nil
	}
	decisions := make([]Decision, len(batch.Recipients))
	for _, place := range capped {
		decisions[place-1].Skip = "frequency_cap"
	}
	return decisions, nil
}

// GiveBack implements Quota.
func (f FrequencyCap) GiveBack(ctx context.Context, batch Batch, callID string) error {
	if batch.Topic == message.ServiceTopic {
		return nil
	}
	return uncapScript.Run(ctx, f.Redis, f.keys(batch), source(batch)+":"+shortCall(callID)).Err()
}

// source names a run, or a single message, in a person's set.
func source(batch Batch) string {
	if batch.SingleID != 0 {
		return fmt.Sprintf("-%d", batch.SingleID)
	}
	return fmt.Sprint(batch.RunID)
}

func shortCall(id string) string { return id[:min(len(id), callIDKept)] }

// keys share a {tag}, without which a Redis in cluster mode refuses a script for a whole batch.
func (f FrequencyCap) keys(batch Batch) []string {
	prefix := "drumbeat:cap:{" + f.Deployment + ":" + batch.Channel + "}"
	keys := make([]string, len(batch.Recipients))
	for i := range keys {
		keys[i] = prefix + base64.RawURLEncoding.EncodeToString(batch.Recipients[i].Person[:12])
	}
	return keys
}
