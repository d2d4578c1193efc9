package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

func (a doctor) checks() []check {
	contactsNeed := "database"
	if a.Settings.AudienceURL != "" {
		contactsNeed = ""
	}
	checks := []check{
		{"database", "", a.checkDatabase},
		{"database TLS", "database", tlsCheck(a.Pool)},
		{"schema", "database", a.checkSchema},
		{"scheduler", "schema", a.checkScheduler},
		{"lanes", "schema", a.checkLanes},
		{"contacts", contactsNeed, a.checkContacts},
	}
	if a.Settings.AudienceURL != "" {
		checks = append(checks, check{"audience TLS", "contacts", tlsCheck(a.Audience.Pool)}, check{"replica", "contacts", a.checkReplica})
	}
	checks = append(checks, check{"Redis", "schema", a.checkRedis}, check{"accounts", "schema", a.checkNamedAccounts})
	var webhooks []check
	for _, ch := range a.Channels() {
		for _, account := range a.accountsOn(ch) {
			checks, webhooks = append(checks, account.sendingChecks()...), append(webhooks, account.webhookChecks()...)
		}
	}
	checks = append(checks,
		check{"email pace", "", func(ctx context.Context) (string, error) { return a.checkThroughput(ctx, channel.Email) }},
		check{"SMS pace", "", func(ctx context.Context) (string, error) { return a.checkThroughput(ctx, channel.SMS) }},
		check{"Slack", "", a.checkSlack})
	if slices.Contains(a.Channels(), channel.Email) {
		checks = append(checks, check{"links", "", a.checkLinks})
	}
	checks = append(checks, webhooks...)
	checks = append(checks, check{"sources", "schema", a.checkSources})
	if a.Rules.Allowed != nil {
		checks = append(checks, check{"recipients", "", func(context.Context) (string, error) {
			return "", note("DRUMBEAT_ALLOW_RECIPIENTS is set, so everyone else is skipped")
		}})
	}
	return checks
}

func (a doctor) checkDatabase(ctx context.Context) (string, error) {
	var version string
	var number int
	err := a.Pool.QueryRow(ctx, `SELECT current_setting('server_version'), current_setting('server_version_num')::int`).Scan(&version, &number)
	if err != nil {
		return "", fmt.Errorf("%w; check DRUMBEAT_DATABASE_URL, and that Drumbeat may reach the server", postgres.Explain(err))
	} else if number < 140000 {
		return "", errors.New("PostgreSQL " + version + " is too old; upgrade to 14 or later")
	}
	return "PostgreSQL " + version, nil
}

func (a doctor) checkSchema(ctx context.Context) (string, error) {
	if err := a.Schema.Check(ctx); err != nil {
		return "", err
	}
	return "up to date, and writable", a.Schema.CheckWritable(ctx)
}

func (a doctor) checkContacts(ctx context.Context) (string, error) {
	view := a.Settings.Contacts
	var indexed bool
	var err error
	for _, channel := range a.Channels() {
		indexed, err = a.Audience.Check(ctx, channel)
		if err != nil {
			break
		}
	}
	if audience.IsFault(err) && strings.Contains(err.Error(), "permission denied") {
		err = fmt.Errorf("%w; run: GRANT SELECT ON %s TO the role that Drumbeat reads it as", err, view)
	}
	if err != nil && a.Settings.AudienceURL != "" {
		return "", fmt.Errorf("in the database that DRUMBEAT_AUDIENCE_URL names: %w", postgres.Explain(err))
	} else if err != nil || indexed {
		return view + ", with an index on user_id", err
	}
	return "", errors.New("no index serves " + view + ".user_id, so every batch would read the whole table; make user_id a plain column, " +
		"with no cast, and index it: CREATE INDEX CONCURRENTLY ON your_table (its_column)")
}

func (a doctor) checkRedis(ctx context.Context) (string, error) {
	inRedis, unset := a.RedisDomains()
	if unset != nil {
		return "not used, since DRUMBEAT_REDIS_URL is unset", nil //nolint:nilerr // Redis is optional
	}
	domains, err := inRedis.Check(ctx)
	return fmt.Sprintf("domains in %s: %d", filter.RedisKey, domains), err
}

func (a doctor) checkSources(ctx context.Context) (string, error) {
	sources, troubles, err := a.Crawler.SourceTroubles(ctx)
	switch {
	case err != nil || sources == 0 && len(troubles) == 0:
		return "", err
	case len(troubles) > 0:
		return "", note("these cannot be read, so their digests get nothing new:\n" + strings.Join(troubles, "\n"))
	}
	return words.Counted(sources, "source") + ", and none is known to fail", nil
}
