package sandbox_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

func (r *rig) answerSends(answer sandbox.Answer) {
	r.OnSend(func(sandbox.Call) sandbox.Answer { return answer })
}

func TestAnswerDecidesDeliveryAndReplySeparately(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		answer         sandbox.Answer
		status, copies int
		body           string
	}{
		"normal":          {sandbox.Answer{}, 200, 1, "Queued"},
		"refused":         {sandbox.Answer{Status: 503}, 503, 0, `{"message":"Service Unavailable"}`},
		"accepted, 500":   {sandbox.Answer{Accept: true, Status: 500}, 500, 1, "Internal"},
		"bad key":         {sandbox.Answer{Status: 401}, 401, 0, "Forbidden"},
		"a proxy's 200":   {sandbox.Answer{Body: "<html>"}, 200, 0, "<html>"},
		"hung up":         {sandbox.Answer{HangUp: true}, 0, 0, ""},
		"the answer lost": {sandbox.Answer{Accept: true, HangUp: true}, 0, 1, ""},
	} {
		for _, route := range []string{"in process", "socket"} {
			t.Run(name+"/"+route, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, sandbox.Options{})
				if route == "socket" {
					r.useSocket()
				}
				r.answerSends(test.answer)
				got, err := r.trySend(t.Context(), nil)
				equal(t, "failed in transport", err != nil, test.status == 0)
				equal(t, "status", got.status, test.status)
				contains(t, got.body, test.body)
				equal(t, "copies", r.Copies()[ada], test.copies)
				call := r.Calls()[0]
				equal(t, "call", []any{call.Status, call.Accepted}, []any{test.status, test.copies == 1})

				r.OnSend(nil)
				equal(t, "status without the hook", r.send(nil).status, 200)
			})
		}
	}
}

func TestTraceTellsAFailedDialFromALostAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	var steps []string
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { steps = append(steps, "connected") },
		WroteRequest: func(httptrace.WroteRequestInfo) { steps = append(steps, "wrote") },
	})

	r.answerSends(sandbox.Answer{Unreachable: true, Accept: true})
	_, err := r.trySend(ctx, nil)
	if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
		t.Errorf("got %v, want a dial error", err)
	}
	equal(t, "steps of a failed dial", steps, nil)
	equal(t, "delivered", r.Delivered(), 0)

	r.answerSends(sandbox.Answer{HangUp: true})
	_, err = r.trySend(ctx, nil)
	equal(t, "is EOF", errors.Is(err, io.EOF), true)
	equal(t, "steps of a hang-up", steps, []string{"connected", "wrote"})
}

func TestUnreachableIsA503OverASocket(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.useSocket()
	r.answerSends(sandbox.Answer{Unreachable: true})
	equal(t, "status", r.send(nil).status, 503)
}

func TestStallOutlastsTheClient(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, sandbox.Options{})
		r.client.Timeout = time.Hour
		r.answerSends(sandbox.Answer{Accept: true, Stall: true})
		_, err := r.trySend(t.Context(), nil)
		if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
			t.Errorf("got %v, want a time-out", err)
		}
		equal(t, "delivered", r.Delivered(), 1)
	})
}

// The rig's clean-up waits for the handler, so a stall that never ends fails.
func TestStallOverASocketEndsWhenTheClientLeaves(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.useSocket()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	r.OnSend(func(sandbox.Call) sandbox.Answer {
		leave()
		return sandbox.Answer{Stall: true}
	})
	_, err := r.trySend(ctx, nil)
	equal(t, "is cancelled", errors.Is(err, context.Canceled), true)
}

func TestBlockedHookHoldsNeitherServerNorClient(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, sandbox.Options{})
		release := make(chan struct{})
		r.OnSend(func(sandbox.Call) sandbox.Answer {
			r.OnSend(nil)
			<-release
			return sandbox.Answer{}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := r.trySend(ctx, nil)
		equal(t, "timed out", errors.Is(err, context.DeadlineExceeded), true)
		equal(t, "the next send", r.send(nil).status, 200)

		close(release)
		synctest.Wait()
		equal(t, "copies once the slow call lands", r.Copies()[ada], 2)
	})
}

func TestCancelledRequestNeverArrives(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.trySend(ctx, nil)
	equal(t, "is cancelled", errors.Is(err, context.Canceled), true)
	equal(t, "calls", len(r.Calls()), 0)
}

func TestLatencyDelaysTheAnswer(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		newRig(t, sandbox.Options{Latency: 3 * time.Second}).send(nil)
		equal(t, "time taken", time.Since(start), 3*time.Second)
	})
}

type slowBody struct {
	io.Reader

	rig *rig
}

func (b slowBody) Read(p []byte) (int, error) {
	b.rig.advance(time.Second)
	return b.Reader.Read(p)
}

func TestCallIsTimedBeforeItsBodyIsRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	contentType, body := encodeForm(nil)
	if _, err := r.try(t.Context(), http.MethodPost, r.sendPath(), contentType, slowBody{body, r}); err != nil {
		t.Fatal(err)
	}
	equal(t, "arrival", r.Calls()[0].At, epoch)
}
