package fetch

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var testStart = time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)

// testClient may reach 127.0.0.1 alone, and has a clock and a DNS of its own.
type testClient struct {
	*Client
	t       *testing.T
	elapsed atomic.Int64
	lookups atomic.Int64
}

func newTestClient(t *testing.T, o Options) *testClient {
	c := &testClient{t: t}
	if o.Allow == nil {
		o.Allow = prefixes("127.0.0.1/32")
	}
	if o.Now == nil {
		o.Now = func() time.Time { return testStart.Add(time.Duration(c.elapsed.Load())) }
	}
	o.Resolver, o.UserAgent, o.Timeout = c, "TestBot/1", cmp.Or(o.Timeout, 20*time.Second)
	c.Client = NewClient(o)
	t.Cleanup(c.Close)
	return c
}

// LookupNetIP gives 2-1.test the addresses 127.0.0.2 and 127.0.0.1.
func (c *testClient) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
	c.lookups.Add(1)
	switch host {
	case "missing.test":
		return nil, &net.DNSError{IsNotFound: true}
	case "troubled.test":
		return nil, &net.DNSError{IsTemporary: true}
	case "empty.test":
		return nil, nil
	}
	label, _, _ := strings.Cut(host, ".")
	for last := range strings.SplitSeq(label, "-") {
		addrs = append(addrs, netip.MustParseAddr("::ffff:127.0.0."+last))
	}
	return addrs, nil
}

func (c *testClient) get(link string, r Request) Response {
	c.t.Helper()
	r.URL = mustResolve(c.t, link)
	response := c.Get(c.t.Context(), r)
	c.t.Cleanup(response.Body.Close)
	return response
}

func upTo(limit int64) Request {
	return Request{Limit: func(string) int64 { return limit }}
}

// unstarted returns a quiet server on a loopback address.
func unstarted(t *testing.T, ip string, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", ip+":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	t.Cleanup(server.Close)
	return server
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := unstarted(t, "127.0.0.1", handler)
	server.Start()
	return server.URL
}

// serveRaw answers with these very bytes, and hangs up.
func serveRaw(t *testing.T, answer string) string {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		_, _ = io.WriteString(conn, answer)
		_ = conn.Close()
	})
}

// named gives a server's URL a host name in place of its address.
func named(serverURL, host string) string {
	scheme, address, _ := strings.Cut(serverURL, "://")
	_, port, _ := net.SplitHostPort(address)
	return scheme + "://" + host + ":" + port
}

func wantFailure(t *testing.T, got Response, status int, kind Kind, reason string) {
	t.Helper()
	if got.Status != status || got.Body != nil || got.Failure == nil || got.Failure.Kind != kind || !strings.Contains(got.Failure.Reason, reason) {
		t.Errorf("got status %d and %#v, with a body: %t; want %d, %s and %q", got.Status, got.Failure, got.Body != nil, status, kind, reason)
	}
}
