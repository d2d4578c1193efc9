package provider

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// PaceChecker is a provider that can find out whether its settings let it keep a pace.
type PaceChecker interface {
	// CheckPace mails nobody. Its warning names what to set, and is empty if the pace can be kept or there is no telling.
	CheckPace(ctx context.Context, at pace.Pace) (warning string)
}

// Queuer is an SMS provider that accepts messages faster than a sender can carry them, and queues the rest.
type Queuer interface {
	// Throughput is that of a sender, or of the account's own if from is empty. It is zero if that is not known.
	Throughput(from string) Throughput
}

// Throughput is what a kind of sender usually carries.
type Throughput struct {
	// Sender is such as "a long code".
	Sender    string
	PerSecond int
}

// PaceWarning is empty unless a provider cannot keep this pace, or messages of so many segments would pile up in its queue.
func PaceWarning(ctx context.Context, p Provider, from string, at pace.Pace, segments float64) string {
	if checker, ok := p.(PaceChecker); ok {
		return checker.CheckPace(ctx, at)
	}
	queuer, ok := p.(Queuer)
	if !ok {
		return ""
	}
	t := queuer.Throughput(from)
	carried := pace.Pace{Count: t.PerSecond, Period: time.Duration(math.Ceil(segments)) * time.Second}
	if carried.Off() || at.Cost(t.PerSecond).Seconds() >= segments {
		return ""
	}
	return fmt.Sprintf("the SMS pace is %s, but %s usually carries at most %d/s, counted in segments; the provider queues the rest, "+
		"so login codes wait behind them and what waits too long is lost; unless your sender carries more, set DRUMBEAT_SMS_PACE=%s",
		at, t.Sender, t.PerSecond, carried)
}
