package testsite

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

// WithChannels returns the settings that turn every channel on, and then the given ones.
func WithChannels(settings ...string) []string {
	return append(sandbox.New(sandbox.Options{}).Settings("http://127.0.0.1:0"), append([]string{"SMS_REGION=KR"}, settings...)...)
}

// AddPhonesAndDevices gives each user so far a number, which for user 7 is +821000000007, and one
// device: for user 7 the FCM token fcm7, and for each even ID an APNs token of 64 digits.
func (d Database) AddPhonesAndDevices() {
	d.T.Helper()
	d.Exec(`ALTER TABLE users ADD phone text;
		UPDATE users SET phone = '010-0000-' || lpad(id::text, 4, '0');
		CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name, locale, phone FROM users;
		CREATE TABLE drumbeat_devices AS SELECT id AS user_id, CASE id % 2 WHEN 0 THEN 'iOS' ELSE 'android' END AS platform,
			CASE id % 2 WHEN 0 THEN lpad(id::text, 64, '0') ELSE 'fcm' || id END AS token FROM users`)
}

// On returns the columns of a campaign on a channel other than email.
func On(channel string) Columns { return Columns{"channel": channel, "from_address": nil} }

// Notify asks for a single message with a code, by a new key.
func (s *Site) Notify(eventID string, userID int, template string) {
	s.T.Helper()
	id, secret, err := s.App.Keys.Create(s.T.Context(), "test", access.Sender, pace.Pace{})
	s.Check(err)
	s.WantStatus(http.StatusAccepted, http.MethodPost, "/v1/notifications",
		fmt.Sprintf(`{"event_id": %q, "user_id": %d, "template": %q, "data": {"code": "<012345>"}}`, eventID, userID, template),
		"Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(id+":"+secret)))
}

// AddCodeTemplates adds a template for each channel, under the channel's name.
func (d Database) AddCodeTemplates() {
	d.T.Helper()
	d.Exec(`INSERT INTO drumbeat.templates (name, channel, from_address, subject, text_body)
		SELECT channel, channel, CASE channel WHEN 'email' THEN 'a@example.com' END, 'Code', '{{ name }}: {{ code }}'
		FROM unnest('{email,push,sms,webhook}'::text[]) channel`)
}

// WantSingleStatus checks a single message's outcome and the start of its reason.
func (s *Site) WantSingleStatus(eventID, want string) {
	s.T.Helper()
	r, err := s.App.Ledger.Singles.Status(s.T.Context(), eventID)
	s.Check(err)
	if got := r.Outcome + " " + r.Reason; !strings.HasPrefix(got, want) {
		s.T.Fatalf("%s is %q, want %q", eventID, got, want)
	}
}
