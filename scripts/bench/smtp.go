package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	smtpConnections = 10
	smtpSentence    = "We are changing our terms of service, and would like you to read them first."
	smtpParagraph   = `<tr><td style="padding:16px;font:15px/1.5 sans-serif"><p>` + smtpSentence + "</p></td></tr>\n"
)

// smtpCase is a body and a distance, with the multiple of the release's rate that it is to reach.
type smtpCase struct {
	name      string
	htmlBytes int
	roundTrip time.Duration
	// A slower case mails one in so many of -users.
	oneIn  int
	target float64
}

// The last is the one that -cpuprofile shows.
var smtpCases = []smtpCase{
	{"2 KB, 20 ms for each round trip", 2 << 10, 20 * time.Millisecond, 40, 1.8},
	{"40 KB", 40 << 10, 0, 4, 6},
	{"2 KB", 2 << 10, 0, 1, 2},
}

func (c smtpCase) paragraphs() int { return c.htmlBytes/len(smtpParagraph) + 1 }

// html has the name at both ends. Drumbeat makes the text from it.
func (c smtpCase) html(name string) string {
	return "<p>Hello " + name + ",</p>\n<table>" + strings.Repeat(smtpParagraph, c.paragraphs()) + "</table>\n<p>Goodbye " + name + ".</p>"
}

func (c smtpCase) isOwn(m smtpMessage, name string) bool {
	return m.subject == subject && m.html == c.html(name) && strings.Count(m.text, smtpSentence) == c.paragraphs() &&
		strings.HasPrefix(m.text, "Hello "+name+",") && strings.HasSuffix(strings.TrimSpace(m.text), "Goodbye "+name+".")
}

// smtpSend is what it took to mail a case's people. CPU is in microseconds for each.
type smtpSend struct {
	perSecond, peakMB                float64
	processCPU, postgresCPU, sinkCPU float64
	statementsEachHundred            float64
}

func (m smtpSend) String() string {
	return english.Sprintf("%.0f a second, %.0f MB; µs of CPU a message: %.0f in the process, %.0f in PostgreSQL, %.0f in the sink; %.1f statements for 100",
		m.perSecond, m.peakMB, m.processCPU, m.postgresCPU, m.sinkCPU, m.statementsEachHundred)
}

func measureSMTP(t *servers.Script, o options) {
	s := seededSite(t, o)
	say("%d connections and concurrency %d, with the pace off; the time is from the first connection to the last message; load %s",
		smtpConnections, o.concurrency, machineLoad())
	for _, c := range smtpCases {
		people := max(o.users/c.oneIn, 1)
		say("\n%s, to %d people", c.name, people)
		var ratios []float64
		var peak float64
		for range o.repeat {
			send := s.sendSMTP(c, people)
			say("  Drumbeat:     %s", send)
			peak = max(peak, send.peakMB)
			s.asRelease(func() {
				before := s.sendSMTP(c, people)
				say("  the release:  %s", before)
				ratios = append(ratios, send.perSecond/before.perSecond)
			})
		}
		if slices.Sort(ratios); len(ratios) > 0 {
			median := ratios[len(ratios)/2]
			say("  rate:         %.2f times the release's (%s)", median, against(fmt.Sprint("at least ", c.target), median >= c.target))
		}
		say("  peak memory:  %.0f MB (%s)", peak, against(fmt.Sprintf("at most %d MB", mostMB), peak <= mostMB))
		say("  everyone got their own message exactly once")
	}
}

func (s *site) sendSMTP(c smtpCase, people int) smtpSend {
	audience := s.numbered(1, people)
	s.prepare(people, audience)
	s.Exec(`UPDATE drumbeat.campaigns SET html_body = $1`, c.html("{{ name }}"))
	s.checkpoint()
	sink := startSMTPSink(c.roundTrip)
	defer func() { s.Check(sink.Close()) }()
	var run served
	var peak float64
	spent := s.measure(func() {
		serve := s.startServe([]string{"DRUMBEAT_PACE=off", "DRUMBEAT_EMAIL_PROVIDER=smtp",
			fmt.Sprintf("DRUMBEAT_SMTP_URL=smtp://%s?connections=%d", sink.Addr(), smtpConnections)}, "--until-idle")
		peak = watchPeakMB(serve)
		run = s.stopServe(serve)
	})
	names := servers.Value[map[string]string](s.Site, `SELECT jsonb_object_agg(email, name) FROM users WHERE id IN (`+audience+`)`)
	took := servers.Must(sink.check(names, c.isOwn))
	if sent := servers.Value[int](s.Site, sentSQL); sent != people {
		s.Fatalf("the sink got %d people, but the run sent to %d", people, sent)
	}
	n := float64(people)
	return smtpSend{
		perSecond: n / took.Seconds(), peakMB: peak, statementsEachHundred: 100 * spent.statements / n,
		processCPU: 1e6 * cpuSeconds(run.process) / n, postgresCPU: 1e6 * spent.postgresCPU / n, sinkCPU: 1e6 * spent.ownCPU / n,
	}
}

// watchPeakMB waits for a process to end. It reads the peak on the way, since peakMB would count the messages that this program has kept.
func watchPeakMB(process *servers.Process) float64 {
	var peak float64
	servers.Poll(process.Context(), 50*time.Millisecond, math.MaxInt64, func() bool {
		if now := residentMB(process, "VmHWM"); now > peak {
			peak = now
		}
		return false
	})
	process.Wait()
	return cmp.Or(peak, peakMB(process.Cmd.ProcessState))
}
