package apns

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func postEmpty(t *testing.T, transport http.RoundTripper, url string) (*provider.Answer, provider.Result) {
	return post(t.Context(), provider.Host{Transport: transport}, url, nil, []byte("{}"))
}

// serveFrames calls answer once it has the whole of a request, and counts those.
func serveFrames(t *testing.T, answer func(f *http2.Framer, stream uint32, nth int64) error) (url string, requests *atomic.Int64) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	requests = new(atomic.Int64)
	serve := func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		for err := framer.WriteSettings(); err == nil; {
			var frame http2.Frame
			frame, err = framer.ReadFrame()
			if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
				err = answer(framer, data.StreamID, requests.Add(1))
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return "http://" + listener.Addr().String(), requests
}

func TestARequestIsRepeatedOnlyIfItWasCertainlyUnread(t *testing.T) {
	t.Parallel()
	reset := func(code http2.ErrCode) func(*http2.Framer, uint32) error {
		return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
	}
	for name, c := range map[string]struct {
		fail            func(*http2.Framer, uint32) error
		times, requests int64
		want            provider.Verdict
	}{
		"protocol error": {reset(http2.ErrCodeProtocol), 1, 1, provider.Lost},
		"internal error": {reset(http2.ErrCodeInternal), 1, 1, provider.Lost},
		"refused once":   {reset(http2.ErrCodeRefusedStream), 1, 2, provider.Accepted},
		"refused always": {reset(http2.ErrCodeRefusedStream), 99, mostAttempts, provider.Unavailable},
		"goaway before it": {func(f *http2.Framer, _ uint32) error {
			return f.WriteGoAway(0, http2.ErrCodeNo, nil)
		}, 1, 2, provider.Accepted},
		"goaway after it": {func(f *http2.Framer, stream uint32) error {
			_ = f.WriteGoAway(stream, http2.ErrCodeNo, []byte(`{"reason":"Shutdown"}`))
			return io.EOF
		}, 1, 1, provider.Lost},
	} {
		url, requests := serveFrames(t, func(f *http2.Framer, stream uint32, nth int64) error {
			if nth <= c.times {
				return c.fail(f, stream)
			}
			const status200 = 0x88 // in HPACK's static table
			return f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
		})
		transport := overHTTP2(&http.Transport{}).(*warmingTransport)
		answer, got := postEmpty(t, transport, url)
		transport.CloseIdleConnections()
		if answer != nil {
			got.Verdict = provider.Accepted
		}
		if got.Verdict != c.want || requests.Load() != c.requests || strings.ContainsAny(got.Reason, "0123456789") {
			t.Errorf("%s: %+v after %d requests, want verdict %d after %d", name, got, requests.Load(), c.want, c.requests)
		}
	}
}

func TestABurstSharesOneConnectionOnceItsFirstRequestIsAnswered(t *testing.T) {
	t.Parallel()
	const burstSize = 200
	var connections, requests atomic.Int64
	allIn := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch n := requests.Add(1); n {
		case 1:
			time.Sleep(20 * time.Millisecond) // a chance for the others to come too soon
			if requests.Load() > 1 {
				t.Error("the first request was not alone")
			}
			return
		case burstSize:
			close(allIn)
		}
		<-allIn
	}))
	server.EnableHTTP2 = true
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	transport := overHTTP2(server.Client().Transport)
	var burst sync.WaitGroup
	for range burstSize {
		burst.Go(func() {
			if answer, failure := postEmpty(t, transport, server.URL); answer == nil {
				t.Errorf("%+v", failure)
			}
		})
	}
	burst.Wait()
	if connections.Load() != 1 || requests.Load() != burstSize {
		t.Errorf("%d requests on %d connections, want %d on 1", requests.Load(), connections.Load(), burstSize)
	}
}
