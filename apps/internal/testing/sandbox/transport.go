package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"syscall"
	"time"
)

// handlerGrace is how long a client that has given up waits for its handler. It is long enough for a call
// that a hook cancels to be recorded, and keeps a hook that blocks from holding the client for good.
const handlerGrace = 250 * time.Millisecond

// Client returns a client whose requests reach s in process, whatever their
// host. It calls GotConn and WroteRequest of [httptrace], so that
// callers can tell a request that never left from one whose answer was lost.
func (s *Server) Client() *http.Client {
	return &http.Client{Transport: transport{s}}
}

// An exchange is the response writer of an in-process request.
type exchange struct {
	*httptest.ResponseRecorder

	arrived     time.Time
	connected   chan struct{} // closed once the dial is known to succeed
	unreachable bool
	hungUp      bool
}

// arrival is when the request that w answers came in.
func (s *Server) arrival(w http.ResponseWriter) time.Time {
	if x, inProcess := w.(*exchange); inProcess {
		return x.arrived
	}
	return s.options.Now()
}

type transport struct{ server *Server }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	x := &exchange{
		ResponseRecorder: httptest.NewRecorder(),
		arrived:          t.server.options.Now(),
		connected:        make(chan struct{}),
	}
	incoming, err := receive(request)
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		t.server.ServeHTTP(x, incoming)
	}()

	// A hook picks Unreachable after seeing the body, so the trace has to wait.
	select {
	case <-x.connected:
	case <-ctx.Done():
	case <-done:
		if x.unreachable {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		}
	}
	traceSent(ctx)

	if err := awaitHandler(ctx, done); err != nil {
		return nil, err
	}
	if x.hungUp {
		return nil, io.EOF
	}
	result := x.Result()
	result.Request = request
	return result, nil
}

// receive turns a client's request into a server's, with a body of its own.
func receive(request *http.Request) (*http.Request, error) {
	var body []byte
	if request.Body != nil {
		var err error
		body, err = io.ReadAll(request.Body)
		_ = request.Body.Close() // all that matters has been read
		if err != nil {
			return nil, fmt.Errorf("read request body: %w", err)
		}
	}
	if err := context.Cause(request.Context()); err != nil {
		return nil, err
	}
	incoming := request.Clone(request.Context())
	incoming.Body = io.NopCloser(bytes.NewReader(body))
	if incoming.URL.Path == "" {
		incoming.URL.Path = "/"
	}
	return incoming, nil
}

func awaitHandler(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(handlerGrace):
		}
	}
	return context.Cause(ctx)
}

func traceSent(ctx context.Context) {
	trace := httptrace.ContextClientTrace(ctx)
	if trace == nil {
		return
	}
	if trace.GotConn != nil {
		near, far := net.Pipe() // hooks may ask the connection for its address
		trace.GotConn(httptrace.GotConnInfo{Conn: near})
		_, _ = near.Close(), far.Close()
	}
	if trace.WroteRequest != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{})
	}
}
