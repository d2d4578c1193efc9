package providertest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	people  = 3
	hostile = "<b>&\"'{{x}}{{{y}}}%recipient.x%\\ =?utf-8?q?a?= 서울😀\r\nBcc: eve@example.org\r\n.\r\nend"
)

var (
	greeting = message.Content{Subject: "News", Text: "Hi {{ name }}"}
	verdicts = map[Fault]provider.Verdict{
		Status500: provider.Unavailable, Status503: provider.Unavailable,
		Status502: provider.Lost, Status504: provider.Lost, HangUp: provider.Lost, TimeOut: provider.Lost, Foreign200: provider.Lost,
		Throttled: provider.Throttled, ThrottledWithWait: provider.Throttled, TooLarge: provider.TooLarge,
		AccountFault: provider.AccountFault, Redirect: provider.AccountFault,
		CampaignFault: provider.CampaignFault, AddressRefused: provider.Refused,
	}
)

// Run runs each case as a parallel subtest.
func (s Suite) Run(t *testing.T) {
	run := func(name string, reachable bool, check func(testCase)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := s.New(t, reachable)
			if rig.Front != nil {
				rig.Requests = func() int { return int(rig.Front.sends.Load()) }
			}
			check(testCase{t, s, rig})
		})
	}
	run("accepted", true, testCase.accepted)
	run("digest", true, testCase.digest)
	run("Liquid", true, testCase.liquid)
	run("full call", true, testCase.fullCall)
	if s.Channel == channel.Email {
		run("files", true, testCase.files)
		run("largest file", true, testCase.largestFile)
		run("files too large", true, testCase.filesTooLarge)
	}
	run("no connection", false, func(t testCase) {
		t.wantAll(t.send(t.Context(), s.Call(t, greeting, 0, people)), provider.Unavailable)
	})
	for fault := range verdicts {
		if why, without := s.Without[fault]; !without {
			run(string(fault), true, func(t testCase) { t.fault(fault) })
		} else if why == "" {
			t.Errorf("say why there is no %s", fault)
		} else {
			t.Logf("no %s: %s", fault, why)
		}
	}
}

func (t testCase) accepted() {
	content := message.Content{Subject: `{{ "{{" }}x}} 소식 {{ name }}`, Text: `{{ "{{" }}name}} %recipient.name% 안녕 🎉 {{ name }}!`}
	switch t.Channel {
	case channel.Email:
		content.HTML = `<p>{{ "{{" }}name}} &amp; {{ name }}</p>`
	case channel.SMS:
		content.Subject = ""
	default:
		content.Data = map[string]json.RawMessage{"who": json.RawMessage(`"{{ name }}"`)}
	}
	t.wantAsRendered(content)
}

// digest puts a stranger's text where providers expect only the author's.
func (t testCase) digest() {
	const placeholders = "{{ name }} {{v0}} \\{{{x}}} %recipient.v0% %recipient% %unsubscribe_url% <script>\uFDD00\uFDD1"
	content := message.Content{Source: "blog", Subject: "{{ digest_title }}{{ name }}", Text: "{{ name }}{{ digest }}{{ name }}", Digest: []message.Page{
		{URL: "https://example.com/%EC%84%9C%20%25?a=%recipient.x%&b=%7B%7B{{x}}%", Title: "}}" + placeholders + "{", Summary: hostile + "%"},
	}}
	if t.Channel == channel.Email {
		content.HTML = "{{ name }}{{ digest_title }}{{ name }}{{ digest }}"
	}
	t.wantAsRendered(content)
}

func (t testCase) wantAsRendered(content message.Content) {
	call := t.Call(t, content, 0, people)
	for _, r := range call.Recipients {
		r.Values[0] += hostile
	}
	t.wantAll(t.send(t.Context(), call), provider.Accepted)
	if got := len(t.Received()); got != people {
		t.Fatalf("%d messages for %d people", got, people)
	}
	m, lines := call.Message, strings.NewReplacer("\r\n", "\n") // mail has its own line ending
	for i, r := range call.Recipients {
		for _, c := range t.copiesFor(r) {
			got := []string{c.Subject, lines.Replace(c.Text), lines.Replace(c.HTML)}
			want := []string{m.Subject.Render(r), lines.Replace(m.Text.Render(r)), lines.Replace(m.HTML.Render(r))}
			if !slices.Equal(got, want) || !maps.Equal(c.Data, m.RenderData(r)) {
				t.Errorf("got  %q %q\nwant %q %q", got, c.Data, want, m.RenderData(r))
			}
			other := call.Recipients[(i+1)%people]
			if all := fmt.Sprint(c); strings.Contains(all, To(other)) || strings.Contains(all, strings.TrimSuffix(other.Values[0], hostile)) {
				t.Errorf("recipient %d sees another: %q", i, all)
			}
		}
	}
}

func (t testCase) fullCall() {
	limit := t.Provider.CallLimit()
	if _, hasLog := t.Provider.(provider.Log); limit < 1 || !hasLog && limit > provider.MostWithoutLog {
		t.Fatalf("CallLimit is %d, and without a Log must be from 1 to %d", limit, provider.MostWithoutLog)
	}
	t.checkReason(provider.Result{Reason: t.Provider.Account()}, t.Call(t, greeting, 0, 1))
	results := t.Provider.Send(t.Context(), t.Call(t, greeting, 0, limit))
	t.wantAll(results, provider.Accepted)
	reached, want := map[string]bool{}, limit
	for _, c := range t.Received() {
		reached[c.To] = true
	}
	if t.Batched {
		want = 1
	}
	if len(results) != limit || len(reached) != limit || len(t.Received()) != limit || t.Requests() != want {
		t.Errorf("a call to %d has %d results, and made %d requests and %d copies for %d", limit, len(results), t.Requests(), len(t.Received()), len(reached))
	}
}

func (t testCase) fault(fault Fault) {
	// Clients are readiest to retry on a connection that they have used.
	t.wantAll(t.send(t.Context(), t.Call(t, greeting, people, 1)), provider.Accepted)
	call := t.Call(t, greeting, 0, people)
	t.arm(fault, To(call.Recipients[1]))
	want := []provider.Verdict{verdicts[fault]}
	switch _, hasLog := t.Provider.(provider.Log); {
	case fault == AddressRefused:
		t.addressRefused(call)
		return
	case fault == TimeOut:
		t.timeOut(call)
		return
	case fault == Status500 && t.Lost500:
		want = []provider.Verdict{provider.Lost}
	case fault == Status500 && hasLog:
		want = []provider.Verdict{provider.Doubtful}
	case fault == TooLarge && !t.Batched: // a smaller call would not help
		want = []provider.Verdict{provider.CampaignFault, provider.Refused}
	}
	before := t.Requests()
	results := t.send(t.Context(), call)
	t.wantAll(results, want...)
	if t.Requests() == before || takesEffect(fault) == (len(t.Received()) == 1) {
		t.Errorf("the server did not act out the fault: it has seen %d requests and has %d messages", t.Requests(), len(t.Received()))
	}
	for _, result := range results {
		if fault == ThrottledWithWait && result.Verdict == provider.Throttled && result.Wait != Wait {
			t.Errorf("the wait is %s, want %s", result.Wait, Wait)
		}
	}
}

// timeOut ends the call once the server has someone's message. Others may not have been connected by then.
func (t testCase) timeOut(call provider.Call) {
	ctx, expire := context.WithCancelCause(t.Context())
	defer expire(nil)
	go func() {
		for len(t.Received()) == 1 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		expire(context.DeadlineExceeded)
	}()
	results := t.send(ctx, call)
	t.wantAll(results, provider.Lost, provider.Unavailable)
	if !slices.ContainsFunc(results, func(r provider.Result) bool { return r.Verdict == provider.Lost }) {
		t.Errorf("got %+v, want one Lost", results)
	}
}

// addressRefused goes on one at a time where the provider refuses the whole call, as the send loop's bisection ends up doing.
func (t testCase) addressRefused(call provider.Call) {
	for i, result := range t.send(t.Context(), call) {
		if result.Verdict == provider.AddressRefused || result.Verdict == provider.Untried {
			alone := call
			alone.Recipients = call.Recipients[i : i+1]
			result = t.send(t.Context(), alone)[0]
		}
		refused := result.Verdict == provider.Refused || result.Verdict == provider.AddressRefused
		if i == 1 && !refused || i != 1 && result.Verdict != provider.Accepted {
			t.Errorf("with recipient 1 refused, recipient %d has %+v", i, result)
		}
	}
}
