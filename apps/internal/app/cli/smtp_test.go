package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/smtpbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestPlanAndDoctorSayWhenTheConnectionsCannotCarryThePace(t *testing.T) {
	o := newOperator(t, "PACE=1000/5s")
	o.AddUsers(1)
	o.AddCampaign("news")
	o.AddCampaign("slow", testsite.Columns{"pace": "50/s"})
	box, err := smtpbox.Start(smtpbox.Options{})
	o.Check(err)
	t.Cleanup(box.Close)
	box.OnStep(func(string, string) smtpbox.Answer {
		o.Clock.Advance(20 * time.Millisecond)
		return smtpbox.Answer{}
	})
	const warning = "the pace is 1000/5s, but the SMTP server is a round trip of 20ms away, so connections=3 carries at most 74 messages a second; set connections=10"
	relay := "EMAIL_PROVIDER=smtp SMTP_URL=smtp://" + box.Address

	o.does(relay+" plan --no-links news", "Warning: "+warning)
	o.does(relay+" doctor", "note email pace "+warning)
	o.does("ACCOUNTS=relay ACCOUNT_RELAY_EMAIL_PROVIDER=smtp ACCOUNT_RELAY_SMTP_URL=smtp://"+box.Address+" doctor", "for the account relay, "+warning)
	for _, line := range []string{" plan --no-links slow", "?connections=10 plan --no-links news", "?connections=10 doctor"} {
		if printed := o.does(relay + line); strings.Contains(printed, "round trip") {
			t.Errorf("%s printed:\n%s", line, printed)
		}
	}
}
