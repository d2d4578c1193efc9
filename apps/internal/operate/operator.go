package operate

import (
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Operator does what people ask of Drumbeat, apart from steering a run, which is one call of ledger.Runs.
type Operator struct {
	Ledger    *ledger.Ledger
	Report    report.Report
	Screener  *screen.Screener
	Audience  *audience.Source
	Consent   *consent.Store
	Crawler   *crawl.Crawler
	Providers *provider.Set
	Clock     clock.Clock

	// Paces is this process's settings, by channel.
	Paces map[string]pace.Pace
	// AccountPaces is by channel and then by account.
	AccountPaces map[string]map[string]pace.Pace
	SendTimeout  time.Duration
	// Settle is how long a call may take to show in the provider's log.
	Settle time.Duration
	// HasAllowList means that DRUMBEAT_ALLOW_RECIPIENTS is set.
	HasAllowList bool
}
