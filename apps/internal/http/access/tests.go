package access

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

var testLimit = pace.Pace{Count: 60, Period: time.Hour}

// TakeTest counts a test send of a draft, and returns how long to wait if the key has sent too many.
func (k *Keys) TakeTest(ctx context.Context, key Key) (wait time.Duration, err error) {
	return k.take(ctx, "tests:"+key.ID, testLimit)
}
