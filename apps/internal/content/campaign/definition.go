package campaign

import "github.com/drumbeat-mail/drumbeat/apps/internal/content/message"

// Definition is what a run copied from its campaign.
type Definition struct {
	message.Content
	CampaignID  int64  `json:"id"`
	Campaign    string `json:"name"`
	AudienceSQL string `json:"audience_sql"`
	List        string `json:"list"`
	OnlyIf      string `json:"only_if"`
	// OncePer is an interval, as PostgreSQL writes it.
	OncePer string `json:"once_per"`
	Pace    string `json:"pace"`
	Topic   string `json:"topic"`
	// Accounts is nil unless the campaign or its template names any. A run goes by those of its campaign as it is now.
	Accounts    []string `json:"accounts"`
	MaxAudience *int64   `json:"max_audience"`
	QuietHours  string   `json:"quiet_hours"`
	Timezone    string   `json:"timezone"`
	// Canary is how many go first, or 0.
	Canary     int64  `json:"canary"`
	CanaryWait string `json:"canary_wait"`
	CheckLinks bool   `json:"check_links"`
	// IsTemplate is for the preview or the test of a template, whose variables may come with each message.
	IsTemplate bool `json:"-"`
	// Rules are not copied, but read from drumbeat.topics by whoever is about to screen people.
	Rules TopicRules `json:"-"`
}

// Compiled is a definition whose texts have been parsed.
type Compiled struct {
	Definition
	Message *message.Message
	Quiet   QuietHours
}

// Compile checks all that can be checked without a database. Its error names the column at fault.
func (d Definition) Compile() (Compiled, error) {
	d.Prefix = d.Rules.Prefix
	m, err := message.Compile(d.Content)
	if err != nil {
		return Compiled{}, err
	}
	quiet, err := d.quietHours()
	return Compiled{d, m, quiet}, err
}
