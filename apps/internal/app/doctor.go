package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	checkTimeout = 15 * time.Second
	// On AWS a tick comes every minute.
	tickOverdue = 3 * time.Minute
)

// Grade is how a check came out.
type Grade string

// The grades. Only Fault stands in the way of a send.
const (
	Good      Grade = "ok"
	Notable   Grade = "note"
	Fault     Grade = "FAIL"
	Unchecked Grade = "skip"
)

// Finding is the result of one check. The text of a fault gives its fix.
type Finding struct {
	Name  string
	Grade Grade
	Text  string
}

type check struct {
	name string
	// needs names a check that must not have failed.
	needs string
	// run gives no text for what does not apply.
	run func(context.Context) (Grade, string, error)
}

// Doctor checks the whole set-up, and reports each finding as it is made. It mails nobody, and changes nothing.
func (a *App) Doctor(ctx context.Context, report func(Finding)) {
	grades := map[string]Grade{}
	for _, c := range a.checks() {
		finding := Finding{Name: c.name, Grade: Unchecked, Text: "needs the " + c.needs + " to be mended first"}
		if grades[c.needs] != Fault && grades[c.needs] != Unchecked {
			checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
			var err error
			if finding.Grade, finding.Text, err = c.run(checkCtx); err != nil {
				finding.Grade, finding.Text = Fault, err.Error()
			}
			cancel()
		}
		grades[c.name] = finding.Grade
		if finding.Text != "" {
			report(finding)
		}
	}
}

func (a *App) checks() []check {
	contactsNeed := "database"
	if a.Settings.AudienceURL != "" {
		contactsNeed = ""
	}
	checks := []check{
		{"database", "", a.checkDatabase},
		{"schema", "database", a.checkSchema},
		{"scheduler", "schema", a.checkScheduler},
		{"contacts", contactsNeed, a.checkContacts},
		{"Redis", "schema", a.checkRedis},
	}
	for _, channel := range a.Channels() {
		checks = append(checks, a.providerChecks(channel)...)
	}
	checks = append(checks, check{"Slack", "", a.checkSlack})
	if slices.Contains(a.Channels(), message.Email) {
		checks = append(checks, check{"links", "", a.checkLinks}, check{"webhooks", "", a.checkWebhooks})
	}
	checks = append(checks, check{"sources", "schema", a.checkSources})
	if a.allowed != nil {
		checks = append(checks, check{"recipients", "", func(context.Context) (Grade, string, error) {
			return Notable, "DRUMBEAT_ALLOW_RECIPIENTS is set, so everyone else is skipped", nil
		}})
	}
	return checks
}

func (a *App) checkDatabase(ctx context.Context) (Grade, string, error) {
	var version string
	var number int
	err := a.Ledger.Pool.QueryRow(ctx, `SELECT current_setting('server_version'), current_setting('server_version_num')::int`).Scan(&version, &number)
	if err != nil {
		return Fault, "", fmt.Errorf("%w; check DRUMBEAT_DATABASE_URL, and that this machine may reach the server", err)
	} else if number < 140000 {
		return Fault, "PostgreSQL " + version + " is too old; upgrade to 14 or later", nil
	}
	return Good, "PostgreSQL " + version, nil
}

func (a *App) checkSchema(ctx context.Context) (Grade, string, error) {
	if err := a.Ledger.CheckSchema(ctx); err != nil {
		return Fault, "", err
	}
	return Good, "up to date, and writable", a.Ledger.CheckWritable(ctx)
}

func (a *App) checkScheduler(ctx context.Context) (Grade, string, error) {
	i, err := a.Ledger.Installation(ctx)
	if err == nil {
		err = a.Ledger.CheckDeployment(ctx)
	}
	const fix = "; nothing is sent until drumbeat serve or the Lambdas run"
	switch {
	case err != nil:
		return Fault, "", err
	case i.LastTick == nil:
		return Notable, "there has been no tick yet" + fix, nil
	case a.now().Sub(*i.LastTick) > tickOverdue:
		return Notable, "the last tick was at " + ledger.Moment(*i.LastTick) + fix, nil
	}
	return Good, fmt.Sprintf("ticking, as the deployment %q", i.Deployment), nil
}

func (a *App) checkContacts(ctx context.Context) (Grade, string, error) {
	view := a.Settings.Contacts
	var indexed bool
	var err error
	for _, channel := range a.Channels() {
		if indexed, err = a.Audience.Check(ctx, channel); err != nil {
			break
		}
	}
	if audience.IsFault(err) && strings.Contains(err.Error(), "permission denied") {
		err = fmt.Errorf("%w; run: GRANT SELECT ON %s TO the role that Drumbeat reads it as", err, view)
	}
	if err != nil && a.Settings.AudienceURL != "" {
		return Fault, "", fmt.Errorf("in the database that DRUMBEAT_AUDIENCE_URL names: %w", err)
	} else if err != nil || indexed {
		return Good, view + ", with an index on user_id", err
	}
	return Fault, "no index serves " + view + ".user_id, so every batch would read the whole table; make user_id a plain column, " +
		"with no cast, and index it: CREATE INDEX CONCURRENTLY ON your_table (its_column)", nil
}

func (a *App) checkRedis(ctx context.Context) (Grade, string, error) {
	inRedis, unset := a.RedisDomains()
	if unset != nil {
		return Good, "not used, since DRUMBEAT_REDIS_URL is unset", nil //nolint:nilerr // Redis is optional
	}
	domains, err := inRedis.Check(ctx)
	return Good, fmt.Sprintf("domains in %s: %d", filter.RedisKey, domains), err
}

func (a *App) providerChecks(channel string) []check {
	name := channel
	if channel == message.Email {
		name = "provider key"
	}
	checks := []check{{name, "", func(ctx context.Context) (Grade, string, error) { return a.checkSending(ctx, channel) }}}
	if channel == message.Email && a.Providers.Email.HasLog {
		checks = append(checks, check{"provider logs", name, a.checkLog})
	}
	return checks
}

func (a *App) checkSending(ctx context.Context, channel string) (Grade, string, error) {
	p, err := a.Provider(ctx, channel)
	if err != nil {
		return Fault, "", err
	}
	checker, ok := p.(provider.Checker)
	if !ok {
		return Notable, "it is set, but cannot be checked without sending; try it with drumbeat test", nil
	}
	return Good, "the settings work, for " + p.Account(), checker.CheckSending(ctx)
}

func (a *App) checkLog(ctx context.Context) (Grade, string, error) {
	p, err := a.Provider(ctx, message.Email)
	if log, ok := p.(provider.LogChecker); ok {
		err = log.CheckLog(ctx)
	}
	if err != nil {
		return Fault, "", fmt.Errorf("a call whose answer is lost would stay unknown: %w", err)
	}
	return Good, "the key can read them, so a lost answer can be settled", nil
}

func (a *App) checkSlack(ctx context.Context) (Grade, string, error) {
	slack, set := a.slack().(outbox.Slack)
	if !set {
		return Notable, "reports and alerts go only to the log; to get them in Slack, set DRUMBEAT_SLACK_WEBHOOK_URL", nil
	}
	return Good, "the webhook works", slack.Check(ctx)
}
