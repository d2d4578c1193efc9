package smtp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/providertest"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/smtpbox"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	answers := map[providertest.Fault]map[string]smtpbox.Answer{
		providertest.Status500:      {smtpbox.Dot: {Code: 451, Text: "4.3.0 Error: queue file write error"}},
		providertest.Status503:      {smtpbox.Rcpt: {Code: 421, Text: "4.3.2 Service shutting down"}},
		providertest.HangUp:         {smtpbox.Dot: {HangUp: true}},
		providertest.TimeOut:        {smtpbox.Dot: {Stall: true}},
		providertest.Foreign200:     {smtpbox.Dot: {HangUp: true, Text: "HTTP/1.1 200 OK\r\n"}},
		providertest.Throttled:      {smtpbox.Dot: {Code: 454, Text: "Throttling failure: Maximum sending rate exceeded."}},
		providertest.TooLarge:       {smtpbox.Dot: {Code: 552, Text: "5.3.4 Error: message file too big"}},
		providertest.AccountFault:   {smtpbox.Rcpt: {Code: 554, Text: "5.7.1 <TO>: Relay access denied for " + smtpbox.Password}},
		providertest.CampaignFault:  {smtpbox.Rcpt: {Code: 553, Text: "5.7.1 <news@example.com>: Sender address rejected: not owned by user"}},
		providertest.AddressRefused: {smtpbox.Rcpt: {Code: 550, Text: "5.1.1 <TO>: Recipient address rejected: User unknown"}},
	}
	const noGateway = "no SMTP reply leaves it open whether the message was taken"
	providertest.Suite{
		Channel: channel.Email,
		Without: map[providertest.Fault]string{
			providertest.Status502: noGateway, providertest.Status504: noGateway,
			providertest.ThrottledWithWait: "a reply has no place for a wait",
			providertest.Redirect:          "the nearest thing, a 551, refuses one recipient, and is among TestEachReplyHasItsVerdict's",
		},
		New: func(t *testing.T, reachable bool) providertest.Rig {
			certificate, file := newCertificate(t)
			box, address := newBox(t, smtpbox.Options{Certificate: certificate, Mechanism: "PLAIN"}), providertest.Nowhere
			if reachable {
				address = box.Address
			}
			return providertest.Rig{
				Provider: newProvider(t, "smtp://"+account+address+"?ca="+file), Secrets: []string{smtpbox.Password},
				Requests: func() int { return box.Count(smtpbox.Rcpt) },
				Arm: func(fault providertest.Fault, refused string) {
					box.OnStep(func(step, to string) (answer smtpbox.Answer) {
						if fault != providertest.AddressRefused || to == refused {
							answer = answers[fault][step]
						}
						answer.Text = strings.Replace(answer.Text, "TO", to, 1)
						return answer
					})
				},
				Received: func() (copies []providertest.Copy) {
					for _, m := range box.Messages() {
						copies = append(copies, providertest.Copy{To: m.To, Subject: m.Subject, Text: m.Text, HTML: m.HTML, Files: m.Files, Shown: fmt.Sprint(m.Header)})
					}
					return copies
				},
			}
		},
	}.Run(t)
}

func TestEachReplyHasItsVerdict(t *testing.T) {
	t.Parallel()
	const bounce = provider.Verdict(100) // Refused, and suppressed
	p, box := newPlainRig(t)
	for reply, want := range map[string]provider.Verdict{
		"MAIL 451 4.3.0 Try again later":               provider.Unavailable,
		"MAIL 530 5.7.0 Must issue a STARTTLS command": provider.AccountFault,
		"MAIL 550 No": provider.CampaignFault,
		"MAIL 421 4.7.0 Too many messages, slow down":                                                       provider.Throttled,
		"RCPT 450 4.2.0 Greylisted":                                                                         provider.Later,
		"RCPT 451 Temporary local problem":                                                                  provider.Later,
		"RCPT 450 4.2.1 The user gets mail at a high rate":                                                  provider.Later,
		"RCPT 450 4.1.8 Sender address rejected: no domain":                                                 provider.Unavailable,
		"RCPT 454 4.7.1 <a@example.com>: Relay access denied":                                               provider.AccountFault,
		"RCPT 550 relay not permitted":                                                                      provider.AccountFault,
		"RCPT 550 5.7.54 SMTP; Unable to relay recipient":                                                   provider.AccountFault,
		"RCPT 554 5.7.1 <unknown[10.0.0.1]>: Client host rejected":                                          provider.AccountFault,
		"RCPT 554 5.7.1 Recipient address rejected: Access denied":                                          provider.AccountFault,
		"RCPT 550 5.1.0 Sender address rejected: User unknown in virtual table":                             provider.CampaignFault,
		"RCPT 550 5.1.1 User unknown in relay recipient table":                                              bounce,
		"RCPT 550 <throttle.starttls@example.com> No such user here":                                        bounce,
		"RCPT 550 5.7.1 User unknown or blocked by policy":                                                  provider.Refused,
		"RCPT 550 5.4.1 Recipient address rejected: Access denied":                                          bounce,
		"RCPT 550 Mailbox unavailable":                                                                      provider.Refused,
		"RCPT 551 User not local; please try <b@example.org>":                                               provider.Refused,
		"RCPT 552 5.2.2 Mailbox size exceeded":                                                              provider.Refused,
		". 452 4.2.2 Mailbox full":                                                                          provider.Later,
		". 550 5.4.5 Daily user sending limit exceeded":                                                     provider.Throttled,
		". 554 Message rejected: Email address is not verified":                                             provider.CampaignFault,
		". 554 5.4.6 Too many hops":                                                                         provider.Refused,
		". 554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException":                        provider.AccountFault,
		". 554 5.2.0 STOREDRV.Submission.Exception:OutboundSpamException; Failed to process message":        provider.AccountFault,
		". 554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException":                    provider.AccountFault,
		". 554 5.2.0 STOREDRV.Submission.Exception:SendAsDeniedException":                                   provider.CampaignFault,
		". 554 5.2.0 STOREDRV.Submission.Exception:MessageSubmissionExceededException":                      provider.CampaignFault,
		". 554 5.2.0 STOREDRV.Submission.Exception:InvalidRecipientsException":                              provider.Refused,
		". 550 5.2.2 Submission quota exceeded":                                                             provider.AccountFault,
		". 554 Access denied: User `arn:aws:iam::1:user/a' is not authorized to perform `ses:SendRawEmail'": provider.AccountFault,
		". 554 Message rejected: Sending paused for this account":                                           provider.AccountFault,
		". 554 Your account is on probation and domains are limited to 100 messages / hour":                 provider.AccountFault,
		". 550 Domain mg.example.com is not allowed to send: it is unverified":                              provider.AccountFault,
		". 432 4.3.2 STOREDRV.ClientSubmit; sender thread limit exceeded":                                   provider.Throttled,
		"MAIL 550 5.1.8 Access denied, bad outbound sender":                                                 provider.AccountFault,
		"RCPT 554 Access denied":                                                                            provider.AccountFault,
		"RCPT 550 5.7.708 Service unavailable. Traffic not accepted from this IP":                           provider.AccountFault,
		"RCPT 550 example.com has exceeded the max emails per hour":                                         provider.Throttled,
		"RCPT 550 5.1.6 This account is suspended, at any rate":                                             bounce,
		"RCPT 550 5.7.1 You are not allowed to send to this group":                                          provider.Refused,
		"RCPT 550 5.7.1 The account that you are sending to is disabled":                                    provider.Refused,
		". 354 Go on": provider.Lost,
	} {
		var step string
		var answer smtpbox.Answer
		_, err := fmt.Sscan(reply, &step, &answer.Code)
		check(t, err)
		answer.Text = reply[len(step)+5:]
		answerAt(box, step, answer)
		got := sendOne(t, p)
		if got.Suppress == message.ForBounce && got.Verdict == provider.Refused {
			got.Verdict = bounce
		}
		if got.Verdict != want || strings.Contains(got.Reason, "@") {
			t.Errorf("%s: got %+v, want %d", reply, got, want)
		}
	}
}

func TestLikeRefusalsHaveOneReason(t *testing.T) {
	t.Parallel()
	for _, form := range []string{
		"5.7.1 <%[1]s@example.com>: Not today, %[1]s",
		"5.7.1 Refused [Hostname=%s.PROD.OUTLOOK.COM]",
		"5.6.0 Refused; Failed to process message due to a permanent exception with message %s 16.55:0A, 17.43:00",
		"5.7.1 Refused. For more information, go to\n5.7.1 https://support.example.com %s.5 - gsmtp",
	} {
		a, b := judgeReply(afterDot, 554, fmt.Sprintf(form, "ada"), "ada"), judgeReply(afterDot, 554, fmt.Sprintf(form, "bo"), "bo")
		if a != b || a.Verdict != provider.Refused {
			t.Errorf("got %+v and %+v", a, b)
		}
	}
}

func TestCampaignsAndSingleMessagesShareTheConnections(t *testing.T) {
	t.Parallel()
	box := newBox(t, smtpbox.Options{MostConnections: defaultConnections})
	p := newProvider(t, "smtp://"+box.Address)
	var all sync.WaitGroup
	for i, people := range []int{40, 40, 1, 1, 1, 1, 1, 1} {
		call := newCall(t, greeting, 100*i, people)
		all.Go(func() { p.Send(t.Context(), call) })
	}
	all.Wait()
	if messages, connections := len(box.Messages()), box.Connections(); messages != 86 || connections > defaultConnections {
		t.Errorf("%d messages on %d connections", messages, connections)
	}
}

func TestWithNoConnectionFreeNobodyIsTried(t *testing.T) {
	t.Parallel()
	box := newBox(t, smtpbox.Options{})
	p := newProvider(t, "smtp://"+box.Address+"?connections=1")
	p.enter(t.Context())
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if got := p.Send(ctx, newCall(t, greeting, 0, 1))[0]; got.Verdict != provider.Untried || box.Connections() != 0 {
		t.Errorf("got %+v on %d connections", got, box.Connections())
	}
}

func TestAnotherProcessGetsAConnectionOnlyIfIdleOnesAreClosed(t *testing.T) {
	t.Parallel()
	for idle, want := range map[string]provider.Result{"keep": {Verdict: provider.Throttled, Wait: connectionWait}, "close": {Verdict: provider.Accepted}} {
		box := newBox(t, smtpbox.Options{MostConnections: 1})
		url := "smtp://" + box.Address + "?connections=1&idle=" + idle
		newProvider(t, url).Send(t.Context(), newCall(t, greeting, 0, 3))
		if got := sendOne(t, newProvider(t, url)); got.Verdict != want.Verdict || got.Wait != want.Wait || box.Connections() != 2 {
			t.Errorf("with idle=%s: got %+v after %d connections", idle, got, box.Connections())
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(uint8(atRecipient), uint8(150), "5.1.1 <ada@example.com> user unknown")
	f.Fuzz(func(t *testing.T, at, code uint8, words string) {
		got := judgeReply(stage(at%5), 400+int(code%200), words, "ada")
		final := got.Verdict == provider.Refused || got.Suppress != ""
		if got.Verdict.MayBeAccepted() || final && (code%200 < 100 || stage(at%5) < atRecipient) || strings.Contains(got.Reason, "@") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAFewConnectionsWorkAtOnceAndOutliveCallsAndRefusals(t *testing.T) {
	t.Parallel()
	p, box := newPlainRig(t)
	var together sync.WaitGroup
	together.Add(defaultConnections)
	box.OnStep(func(step, to string) smtpbox.Answer {
		if step == smtpbox.Rcpt && to < "user0003" {
			together.Done()
			together.Wait()
			return smtpbox.Answer{Code: 450, Text: "Greylisted"}
		}
		return smtpbox.Answer{}
	})
	p.Send(t.Context(), newCall(t, greeting, 0, 20))
	p.Send(t.Context(), newCall(t, greeting, 20, 20))
	if messages, connections := len(box.Messages()), box.Connections(); messages != 37 || connections != defaultConnections {
		t.Errorf("%d messages on %d connections", messages, connections)
	}
}

func TestAStaleConnectionCostsNothing(t *testing.T) {
	t.Parallel()
	once := func(box *smtpbox.Server, answer smtpbox.Answer) {
		var done atomic.Bool
		box.OnStep(func(string, string) smtpbox.Answer { return map[bool]smtpbox.Answer{false: answer}[done.Swap(true)] })
	}
	for name, spoil := range map[string]func(*Provider, *smtpbox.Server){
		"closed": func(_ *Provider, box *smtpbox.Server) { box.DropConnections() },
		"used up": func(_ *Provider, box *smtpbox.Server) {
			once(box, smtpbox.Answer{Code: 452, Text: "Too many messages in this session"})
		},
		"old": func(p *Provider, _ *smtpbox.Server) { p.now = func() time.Time { return start.Add(time.Minute) } },
		"silent": func(p *Provider, box *smtpbox.Server) {
			p.reuseTimeout, p.now = 300*time.Millisecond, func() time.Time { return start.Add(2 * time.Second) }
			once(box, smtpbox.Answer{Stall: true})
		},
	} {
		p, box := newPlainRig(t)
		sendOne(t, p)
		spoil(p, box)
		if got := sendOne(t, p); got.Verdict != provider.Accepted || len(box.Messages()) != 2 || box.Connections() != 2 {
			t.Errorf("%s: got %+v, with %d messages on %d connections", name, got, len(box.Messages()), box.Connections())
		}
	}
}

func TestAConnectionThatHasJustAnsweredIsNotHurried(t *testing.T) {
	t.Parallel()
	p, box := newPlainRig(t)
	p.reuseTimeout = 0
	sendOne(t, p)
	if got := sendOne(t, p); got.Verdict != provider.Accepted || box.Connections() != 1 {
		t.Errorf("got %+v, on %d connections", got, box.Connections())
	}
}

func TestSMTPUTF8IsAskedForOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	call := newCall(t, greeting, 0, 2)
	call.Recipients[0].Address = "홍길동@example.com"
	box := newBox(t, smtpbox.Options{SMTPUTF8: true})
	newProvider(t, "smtp://"+box.Address+"?connections=1").Send(t.Context(), call)
	if m := box.Messages(); len(m) != 2 || m[0].To != "홍길동@example.com" || m[0].Header.Get("To") != m[0].To || !m[0].SMTPUTF8 || m[1].SMTPUTF8 {
		t.Errorf("got %+v", m)
	}
	without, _ := newPlainRig(t)
	var got []provider.Verdict
	for _, result := range slices.Concat(
		without.Send(t.Context(), call),
		without.Send(t.Context(), newCall(t, message.Content{From: "소식@example.com", Subject: "S", Text: "T"}, 0, 1)),
		without.Send(t.Context(), newCall(t, message.Content{ProviderTemplate: "welcome"}, 0, 1)),
	) {
		got = append(got, result.Verdict)
	}
	if !slices.Equal(got, []provider.Verdict{provider.Refused, provider.Accepted, provider.CampaignFault, provider.CampaignFault}) {
		t.Errorf("without SMTPUTF8, and then with a stored template: %d", got)
	}
}
