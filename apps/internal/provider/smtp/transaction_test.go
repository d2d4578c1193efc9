package smtp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/smtpbox"
)

// eitherWay runs a test on one connection to a server that offers PIPELINING, and to one that does not.
func eitherWay(t *testing.T, name string, test func(t *testing.T, p *Provider, box *smtpbox.Server, pipelines bool)) {
	for _, pipelines := range []bool{true, false} {
		t.Run(fmt.Sprintf("%s, pipelining %v", name, pipelines), func(t *testing.T) {
			t.Parallel()
			box := newBox(t, smtpbox.Options{NoPipelining: !pipelines})
			test(t, newProvider(t, "smtp://"+box.Address+"?connections=1"), box, pipelines)
		})
	}
}

func TestCommandsGoTogetherOnlyIfTheServerOffersThat(t *testing.T) {
	t.Parallel()
	eitherWay(t, "five", func(t *testing.T, p *Provider, box *smtpbox.Server, pipelines bool) {
		p.Send(t.Context(), newCall(t, greeting, 0, 5))
		want := map[bool]int{true: 10}[pipelines] // MAIL and RCPT each have one behind them
		if got := box.Count(smtpbox.Pipelined); got != want || len(box.Messages()) != 5 {
			t.Errorf("%d commands had another behind them, want %d; %d messages", got, want, len(box.Messages()))
		}
	})
}

func TestWhateverFailsTheVerdictIsTrueAndTheNextPersonIsMailed(t *testing.T) {
	t.Parallel()
	type answers = map[string]smtpbox.Answer
	var (
		goOn     = smtpbox.Answer{Code: 354, Text: "Go on"}
		busy     = smtpbox.Answer{Code: 451, Text: "4.3.0 Try again later"}
		no       = smtpbox.Answer{Code: 550, Text: "No"}
		closing  = smtpbox.Answer{HangUp: true, Text: "421 4.3.2 Shutting down\r\n"}
		halfSaid = smtpbox.Answer{HangUp: true, Text: "25"}
		hangUp   = smtpbox.Answer{HangUp: true}
		stall    = smtpbox.Answer{Stall: true}
	)
	type outcome struct {
		answers answers
		verdict provider.Verdict
		// kept means that the server has the message, and reused that the connection serves the next.
		kept, reused bool
	}
	cases := map[string]outcome{
		"MAIL put off":                    {answers{smtpbox.Mail: busy}, provider.Unavailable, false, true},
		"MAIL refused":                    {answers{smtpbox.Mail: no}, provider.CampaignFault, false, true},
		"RCPT put off":                    {answers{smtpbox.Rcpt: busy}, provider.Later, false, true},
		"RCPT refused":                    {answers{smtpbox.Rcpt: no}, provider.Refused, false, true},
		"DATA put off":                    {answers{smtpbox.Data: busy}, provider.Unavailable, false, true},
		"DATA refused":                    {answers{smtpbox.Data: no}, provider.Refused, false, true},
		"dot put off":                     {answers{smtpbox.Dot: busy}, provider.Unavailable, false, true},
		"dot refused":                     {answers{smtpbox.Dot: no}, provider.Refused, false, true},
		"354 to RCPT":                     {answers{smtpbox.Rcpt: goOn}, provider.Unavailable, false, false},
		"250 to DATA":                     {answers{smtpbox.Data: {Code: 250, Text: "OK"}}, provider.Unavailable, false, false},
		"354 and a hang-up":               {answers{smtpbox.Data: {HangUp: true, Text: "354 Go on\r\n"}}, provider.Lost, false, false},
		"421 to the dot":                  {answers{smtpbox.Dot: {Code: 421, Text: "4.3.2 Shutting down"}}, provider.Unavailable, false, false},
		"hang-up at the dot":              {answers{smtpbox.Dot: hangUp}, provider.Lost, true, false},
		"half a reply to the dot":         {answers{smtpbox.Dot: halfSaid}, provider.Lost, true, false},
		"silence at the dot":              {answers{smtpbox.Dot: stall}, provider.Lost, true, false},
		"250 to the dot, and a hang-up":   {answers{smtpbox.Dot: {HangUp: true, Text: "250 OK\r\n"}}, provider.Accepted, true, false},
		"250 to the dot, and a stray one": {answers{smtpbox.Dot: {HangUp: true, Text: "250 OK\r\n421 Bye\r\n"}}, provider.Accepted, true, false},
	}
	for name, answer := range map[string]smtpbox.Answer{"421": closing, "half a reply": halfSaid, "hang-up": hangUp, "silence": stall} {
		for _, step := range []string{smtpbox.Mail, smtpbox.Rcpt, smtpbox.Data} {
			cases[name+" at "+step] = outcome{answers{step: answer}, provider.Unavailable, false, false}
		}
	}
	// Only a client that pipelines has sent DATA by then.
	for name, answer := range map[string]smtpbox.Answer{"354": goOn, "421": closing, "hang-up": hangUp, "silence": stall} {
		cases["after MAIL is refused, "+name] = outcome{answers{smtpbox.Mail: no, smtpbox.Data: answer}, provider.CampaignFault, false, false}
		cases["after RCPT is put off, "+name] = outcome{answers{smtpbox.Rcpt: busy, smtpbox.Data: answer}, provider.Later, false, false}
	}
	for name, want := range cases {
		eitherWay(t, name, func(t *testing.T, p *Provider, box *smtpbox.Server, pipelines bool) {
			ctx, timeOut := context.WithCancel(t.Context())
			defer timeOut()
			box.OnStep(func(step, _ string) smtpbox.Answer {
				if want.answers[step].Stall {
					timeOut()
				}
				return want.answers[step]
			})
			got := p.Send(ctx, newCall(t, greeting, 0, 1))[0]
			// The time-out may overtake the replies before it, and a hang-up the message. That can only cost a retry.
			overtaken := got.Verdict == provider.Unavailable && !want.kept && (ctx.Err() != nil || want.verdict == provider.Lost)
			if got.Verdict != want.verdict && !overtaken {
				t.Errorf("got %+v, want verdict %d", got, want.verdict)
			}

			box.OnStep(nil)
			next := p.Send(t.Context(), newCall(t, greeting, 1, 1))[0]
			mailed := map[string]int{}
			for _, m := range box.Messages() {
				mailed[m.To]++
			}
			wantMailed := map[string]int{"user0001@example.com": 1}
			if want.kept {
				wantMailed["user0000@example.com"] = 1
			}
			if next.Verdict != provider.Accepted || fmt.Sprint(mailed) != fmt.Sprint(wantMailed) {
				t.Errorf("the next got %+v, and the server has %v", next, mailed)
			}
			if reused := box.Connections() == 1; reused != (want.reused || !pipelines && len(want.answers) > 1) {
				t.Errorf("%d connections", box.Connections())
			}
		})
	}
}

func TestAUsedConnectionIsReplacedThoughTheServerWantsTheMessage(t *testing.T) {
	t.Parallel()
	p, box := newPlainRig(t)
	sendOne(t, p)
	var replaced atomic.Bool
	box.OnStep(func(step, _ string) smtpbox.Answer {
		if replaced.Load() {
			return smtpbox.Answer{}
		}
		replaced.Store(step == smtpbox.Data)
		return map[string]smtpbox.Answer{smtpbox.Mail: {Code: 452, Text: "Too many messages in this session"}, smtpbox.Data: {Code: 354, Text: "Go on"}}[step]
	})
	if got := sendOne(t, p); got.Verdict != provider.Accepted || len(box.Messages()) != 2 || box.Connections() != 2 {
		t.Errorf("got %+v, with %d messages on %d connections", got, len(box.Messages()), box.Connections())
	}
}

// shortLine takes so many bytes, and then fails.
type shortLine struct{ room int }

func (l *shortLine) Write(p []byte) (int, error) {
	n := min(len(p), l.room)
	if l.room -= n; n < len(p) {
		return n, io.ErrClosedPipe
	}
	return n, nil
}

func TestAWriteThatFailsIsInDoubtOnlyAtTheDot(t *testing.T) {
	t.Parallel()
	const buffer = 16
	for size := 1; size < 3*buffer; size++ {
		m := outgoing{chunks: [][]byte{[]byte("h"), []byte(strings.Repeat("b", size-1))}}
		for room := range size + len(finalDot) + 1 {
			c := &connection{out: bufio.NewWriterSize(&shortLine{room}, buffer), stage: atData}
			err := c.sendMessage(m)
			someGone, farOff := room > size, room+len(finalDot) <= size
			if inDoubt := c.stage == afterDot; someGone && !inDoubt || farOff && inDoubt || (err == nil) != (room == size+len(finalDot)) {
				t.Errorf("with room for %d bytes, a message of %d gives %v at stage %d", room, size, err, c.stage)
			}
		}
	}
}
