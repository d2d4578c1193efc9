package app

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/schema"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/logging"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/redis"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Options is what a program, or a test, decides.
type Options struct {
	// Environ has the form of os.Environ.
	Environ []string
	Log     io.Writer
	JSONLog bool
	// LastSecrets has, by ARN, what stands in for a secret that can no longer be read.
	LastSecrets map[string]string

	// The rest are for tests, and default to the real thing.
	Clock     clock.Clock
	Transport http.RoundTripper
	Tracer    pgx.QueryTracer
	Resolver  crawl.Resolver
	AWS       *aws.Config
}

// App is the settings and the connections that all steps share.
type App struct {
	Env       *config.Env
	Settings  config.Settings
	Providers *provider.Set
	Log       *slog.Logger
	Rules     Rules
	Clock     clock.Clock
	// Pool is the ledger's database.
	Pool     *pgxpool.Pool
	Schema   schema.Schema
	Ledger   *ledger.Ledger
	Report   report.Report
	Operator *operate.Operator
	Audience *audience.Source
	Consent  *consent.Store
	Keys     *access.Keys
	Crawler  *crawl.Crawler

	aws       *aws.Config
	redis     *redis.Client
	transport http.RoundTripper
}

// Open checks the settings, and reads those that are in Secrets Manager or S3. It connects to nothing else.
func Open(ctx context.Context, options Options) (*App, error) {
	a := &App{transport: options.Transport, Clock: options.Clock, aws: options.AWS}
	if a.transport == nil {
		a.transport = newTransport()
	}
	if a.Clock == nil {
		a.Clock = clock.System{}
	}
	secretsCtx := ctx
	defer func() { secretsCtx = context.WithoutCancel(ctx) }() // an account's secret may be asked for again
	a.Env = config.NewEnv(options.Environ, func(arn string) (string, error) {
		value, err := a.readSecret(secretsCtx, arn)
		if last, found := options.LastSecrets[arn]; err != nil && found {
			return last, nil
		}
		return value, err
	})
	a.Settings = config.Read(a.Env.Lookup, channel.Names)
	a.Providers = provider.Configure(a.Env, a.Settings.Accounts, provider.Host{Transport: a.transport, Now: a.Clock.Now, PublicURL: a.Settings.PublicURL, Deployment: a.Settings.Deployment, AWS: a.AWS})
	if err := errors.Join(a.Env.Err(), a.parseRules()); err != nil {
		return nil, err
	}
	s := a.Settings
	a.Log = logging.New(options.Log, logging.Options{JSON: options.JSONLog, Level: s.LogLevel, Secrets: a.Env.Secrets})
	for _, name := range a.Env.Unknown() {
		a.Log.Warn("not a setting, and so ignored", "step", "start", "name", name)
	}
	a.Audience = &audience.Source{Contacts: s.Contacts, Devices: s.Devices, Region: s.SMSRegion, Timeout: s.SnapshotTimeout, HasLinks: s.PublicURL != ""}
	if err := a.openConnections(ctx, options.Tracer); err != nil {
		a.Close()
		return nil, err
	}
	a.Schema = schema.Schema{Pool: a.Pool, Deployment: s.Deployment}
	a.Ledger, a.Report = a.newLedger(0), report.New(a.Pool, a.Clock)
	a.Keys = &access.Keys{Pool: a.Pool, Now: a.Clock.Now}
	a.Consent = &consent.Store{Pool: a.Pool, Now: a.Clock.Now}
	a.Crawler = a.newCrawler(options.Resolver)
	a.Operator = &operate.Operator{
		Ledger: a.Ledger, Report: a.Report, Screener: a.screener(), Audience: a.Audience, Consent: a.Consent, Crawler: a.Crawler, Providers: a.Providers,
		Clock: a.Clock, Paces: a.Rules.Paces, AccountPaces: a.Rules.AccountPaces, SendTimeout: s.SendTimeout, Settle: s.Settle, HasAllowList: a.Rules.Allowed != nil,
	}
	return a, nil
}

func (a *App) openConnections(ctx context.Context, tracer pgx.QueryTracer) (err error) {
	if err := a.openDatabases(ctx, tracer); err != nil {
		return err
	}
	if url := a.Settings.RedisURL; url != "" {
		if a.redis, err = redis.Open(url); err != nil {
			return config.Invalid("REDIS_URL", err)
		}
	}
	return nil
}

// Close ends the connections.
func (a *App) Close() {
	for _, pool := range []*pgxpool.Pool{a.Pool, a.Audience.Pool} {
		if pool != nil {
			pool.Close()
		}
	}
	if a.redis != nil {
		a.redis.Close()
	}
	if a.Crawler != nil {
		a.Crawler.Close()
	}
	a.Providers.Close()
	a.HTTPClient().CloseIdleConnections()
}

// LogFor returns the logger of a step.
func (a *App) LogFor(step string) *slog.Logger { return a.Log.With("step", step) }

// newLedger takes the platform's LostAfter, which only what queues work needs.
func (a *App) newLedger(lostAfter time.Duration) *ledger.Ledger {
	s := a.Settings
	batchSent, otherEvents := a.wantedEvents()
	return ledger.New(a.Pool, a.Clock, ledger.Options{
		Deployment: s.Deployment, BatchSize: s.BatchSize, MaxAttempts: s.MaxAttempts, RetryDelay: s.RetryDelay, SendTimeout: s.SendTimeout, LostAfter: lostAfter,
		Events: batchSent, EventRouting: otherEvents, Results: s.ResultsBucket != "", Retention: s.Retention, PublicURL: s.PublicURL,
		DomainPaces: a.Rules.DomainPaces, AccountPaces: a.Rules.AccountPaces,
	})
}
