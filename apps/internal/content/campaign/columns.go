package campaign

import (
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
)

// Timing is when a change to a column reaches a run in progress.
type Timing uint8

// The timings.
const (
	// AtResume columns are frozen in the run's Definition when it starts, and again when it is resumed.
	AtResume Timing = iota
	// AtNextRun columns are frozen for good once the run's audience is stored.
	AtNextRun
	// Live columns are read from drumbeat.campaigns each time.
	Live
)

// Column is a column of drumbeat.campaigns that an author sets.
type Column struct {
	Name string
	// Default is nil for NULL.
	Default any
	Timing  Timing
	// InTemplate says that drumbeat.templates has the column too.
	InTemplate bool
	// Interval says that only PostgreSQL can judge the value.
	Interval bool

	// read takes the value from a file. With inFile, the key NAME_file may name a file that has it.
	read   valueReader
	inFile bool
	// translated says that each translation may have its own.
	translated bool
}

// Columns lists them all. A new one takes a migration, a row here and, if Go reads it, a field of Definition or message.Content.
var Columns = []Column{
	{Name: "name", read: oneLine, InTemplate: true},
	{Name: "topic", read: oneLine, InTemplate: true},
	{Name: "channel", read: oneLine, Default: channel.Default, InTemplate: true},
	{Name: "accounts", read: accounts, InTemplate: true, Timing: Live},
	{Name: "enabled", read: boolean, Default: true, Timing: Live},

	{Name: "audience_sql", read: longText, inFile: true, Timing: AtNextRun},
	{Name: "list", read: oneLine, Timing: AtNextRun},
	{Name: "segment", read: partName, Timing: AtNextRun},
	{Name: "follows", read: oneLine, Timing: AtNextRun},
	{Name: "follow_after", read: interval, Interval: true, Timing: AtNextRun},
	{Name: "follow_if", read: oneLine, Timing: AtNextRun},
	{Name: "max_audience", read: integer(64)},
	{Name: "only_if", read: longText},
	{Name: "once_per", read: interval, Interval: true},

	{Name: "from_address", read: oneLine, translated: true, InTemplate: true},
	{Name: "reply_to", read: oneLine, translated: true},
	{Name: "subject", read: oneLine, translated: true, InTemplate: true},
	{Name: "text_body", read: longText, inFile: true, translated: true, InTemplate: true},
	{Name: "html_body", read: longText, inFile: true, translated: true, InTemplate: true},
	{Name: "provider_template", read: oneLine, translated: true},
	{Name: "provider_variables", read: names},
	{Name: "template", read: oneLine},
	{Name: "layout", read: partName, InTemplate: true},
	{Name: "attachments", read: fileNames, InTemplate: true},
	{Name: "tags", read: tags, InTemplate: true},
	{Name: "headers", read: pairs("X-Campaign: spring"), InTemplate: true},
	{Name: "translations", read: translations, InTemplate: true},
	{Name: "data", read: pairs("screen: orders"), InTemplate: true},
	{Name: "variants", read: variants},
	{Name: "test_percent", read: percent, Timing: AtNextRun},
	{Name: "test_wait", read: interval, Interval: true, Default: "4 hours", Timing: Live},
	{Name: "winner_by", read: oneLine, Timing: Live},
	{Name: "holdout_percent", read: percent, Timing: AtNextRun},
	{Name: "goal_sql", read: longText, inFile: true, Timing: Live},
	{Name: "goal_window", read: interval, Interval: true, Default: "7 days", Timing: Live},
	{Name: "source", read: oneLine},
	{Name: "track_opens", read: boolean},
	{Name: "track_clicks", read: boolean},

	{Name: "send_at", read: oneLine, Timing: Live},
	{Name: "cron", read: oneLine, Timing: Live},
	{Name: "timezone", read: timeZone, Default: "UTC"},
	{Name: "expires_at", read: oneLine, Timing: Live},
	{Name: "quiet_hours", read: quietHours},
	{Name: "local_time", read: localTime},
	{Name: "priority", read: integer(32), Default: 0, Timing: Live},
	{Name: "pace", read: sendingPace, Timing: Live},

	{Name: "on_unknown", read: oneLine, Default: "hold", Timing: Live},
	{Name: "canary", read: integer(32)},
	{Name: "canary_wait", read: interval, Interval: true, Default: "1 hour", Timing: Live},
	{Name: "max_bounce_percent", read: percent, Default: 5, Timing: Live},
	{Name: "max_complaint_percent", read: percent, Default: 0.3, Timing: Live},
	{Name: "max_undelivered_percent", read: percent, Default: 10, Timing: Live},
	{Name: "needs_approval", read: boolean, Default: false, Timing: Live},
	{Name: "check_links", read: boolean, Default: false, Timing: Live},
	{Name: "check_links_every", read: interval, Interval: true, Default: "30 minutes", Timing: Live},
}

// TranslatedColumns names the columns that a translation or a variant may have.
func TranslatedColumns() (names []string) {
	for _, column := range Columns {
		if column.translated {
			names = append(names, column.Name)
		}
	}
	return names
}
