package smtp

import (
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/clock"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/providertest"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/smtpbox"
)

func TestAPaceBeyondTheConnectionsIsWarnedOf(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pace, connections string
		noPipelining      bool
		want              string
	}{
		{"1000/5s", "3", false, "20ms away, so connections=3 carries at most 74 messages a second; set connections=10 in DRUMBEAT_SMTP_URL if the server allows so many, or else set DRUMBEAT_PACE=58/1s"},
		{"1000/5s", "10", false, ""},
		{"58/1s", "3", false, ""},
		{"1000/5s", "10", true, "lacks PIPELINING, so connections=10 carries at most 125 messages a second; set connections=20 "},
		{"2400/s", "3", false, "set connections=100 "},
		{"5000/s", "100", false, "even 100 connections would be too few, so use a nearer server, or set DRUMBEAT_PACE=2000/1s"},
		{"off", "1", false, ""},
	} {
		box, now := newBox(t, smtpbox.Options{NoPipelining: c.noPipelining, Mechanism: "PLAIN"}), clock.NewManual(start)
		box.OnStep(func(string, string) smtpbox.Answer {
			if now.Advance(20 * time.Millisecond); box.Count(smtpbox.Noop) == 2 {
				now.Advance(time.Second)
			}
			return smtpbox.Answer{}
		})
		p := newProvider(t, "smtp://ada:wrong@"+box.Address+"?starttls=off&connections="+c.connections)
		p.now = now.Now
		at, err := pace.Parse(c.pace)
		check(t, err)
		if got := p.CheckPace(t.Context(), at); !strings.Contains(got, c.want) || (got == "") != (c.want == "") || box.Count(smtpbox.Mail) > 0 {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAServerThatCannotBeTimedGetsNoWarning(t *testing.T) {
	t.Parallel()
	box := newBox(t, smtpbox.Options{})
	answerAt(box, smtpbox.Noop, smtpbox.Answer{HangUp: true})
	for _, address := range []string{box.Address, providertest.Nowhere} {
		if got := newProvider(t, "smtp://"+address).CheckPace(t.Context(), pace.Pace{Count: 1_000_000, Period: time.Second}); got != "" {
			t.Errorf("%s: got %q", address, got)
		}
	}
}
