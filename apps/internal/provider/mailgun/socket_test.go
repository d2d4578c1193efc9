package mailgun

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// A socketRig reaches its sandbox over loopback, through net/http's own transport.
type socketRig struct {
	rig
	server             *httptest.Server
	transport          *http.Transport
	posts, connections atomic.Int32
	// instead replaces the sandbox once it is set.
	instead atomic.Pointer[http.HandlerFunc]
}

func newSocketRig(t *testing.T) *socketRig {
	r := &socketRig{transport: &http.Transport{}}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.posts.Add(1); request.ContentLength <= 0 {
			t.Error("a request has no Content-Length")
		}
		if handler := r.instead.Load(); handler != nil {
			(*handler)(w, request)
		} else {
			r.box.ServeHTTP(w, request)
		}
	}))
	r.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			r.connections.Add(1)
		}
	}
	r.rig = newRig(func(o *Provider) { o.URL, o.Transport = "http://"+r.server.Listener.Addr().String(), r.transport })
	r.server.Start()
	t.Cleanup(r.server.Close)
	return r
}

func (r *socketRig) serve(handler http.HandlerFunc) { r.instead.Store(&handler) }

func TestResetOfAReusedConnectionIsLostAndNotRepeated(t *testing.T) {
	t.Parallel()
	r := newSocketRig(t)
	send(t, r.Provider, newCall(t, greeting, 1), provider.Accepted)
	r.serve(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		_, _ = conn.(*net.TCPConn).SetLinger(0), conn.Close()
	})
	send(t, r.Provider, newCall(t, greeting, 1), provider.Lost)
	if posts, connections := r.posts.Load(), r.connections.Load(); posts != 2 || connections != 1 {
		t.Errorf("%d posts on %d connections, want 2 on 1", posts, connections)
	}
}

func TestAnswerThatIsCutOffIsLost(t *testing.T) {
	t.Parallel()
	r := newSocketRig(t)
	r.serve(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, `{"id":"<1@mg`)
	})
	send(t, r.Provider, newCall(t, greeting, 1), provider.Lost)
}

func TestTimeOutBeforeAConnectionIsUnavailable(t *testing.T) {
	t.Parallel()
	r := newSocketRig(t)
	ctx, expire := context.WithCancelCause(t.Context())
	r.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		expire(context.DeadlineExceeded)
		<-t.Context().Done()
		return nil, net.ErrClosed
	}
	if got := r.Send(ctx, newCall(t, greeting, 1))[0]; got.Verdict != provider.Unavailable || !strings.Contains(got.Reason, "timed out") {
		t.Errorf("got %+v", got)
	}
}

func TestRefusedHandshakeIsUnavailable(t *testing.T) {
	t.Parallel()
	url := strings.Replace(newSocketRig(t).server.URL, "http:", "https:", 1)
	p := newRig(func(o *Provider) { o.URL, o.Transport = url, &http.Transport{TLSHandshakeTimeout: time.Minute} })
	send(t, p.Provider, newCall(t, greeting, 1), provider.Unavailable)
}

// An early answer ends a call while its request is still being written.
func TestCallsAtOnceNeverShareVariables(t *testing.T) {
	t.Parallel()
	r, early := newSocketRig(t), newSocketRig(t)
	early.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	var all sync.WaitGroup
	for _, name := range []string{"ada", "bo", "cy", "di"} {
		huge, own := newCall(t, greeting, 2), newCall(t, greeting, 1)
		huge.Recipients[0].Values[0] = strings.Repeat("x", 1<<19)
		own.ID, own.Recipients[0].Values[0] = name, name
		all.Go(func() {
			for range 3 {
				early.Send(t.Context(), huge)
				r.Send(t.Context(), own)
			}
		})
	}
	all.Wait()
	messages := r.box.Messages()
	for _, m := range messages {
		if name, _, _ := strings.Cut(m.MessageID, "@"); m.Text != "Hi "+name {
			t.Errorf("%s's call says %.40q", name, m.Text)
		}
	}
	if len(messages) != 12 {
		t.Errorf("%d messages, want 12", len(messages))
	}
}
