package fetch

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAnAddressThatIsNotAllowedIsNeverDialled(t *testing.T) {
	t.Parallel()
	var connections atomic.Int64
	private := unstarted(t, "127.0.0.2", func(http.ResponseWriter, *http.Request) {})
	private.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	private.Start()

	for _, allow := range [][]netip.Prefix{{}, prefixes("127.0.0.1/32")} {
		c := newTestClient(t, Options{Allow: allow})
		for _, host := range []string{"127.0.0.2", "2.test", "0x7f.2", "[::ffff:127.0.0.2]"} {
			wantFailure(t, c.get(named(private.URL, host), Request{}), 0, Refused,
				"127.0.0.2 is not a public address; name it in DRUMBEAT_CRAWL_ALLOW")
		}
	}
	if n := connections.Load(); n != 0 {
		t.Errorf("the private server saw %d events", n)
	}
	if got := newTestClient(t, Options{Allow: prefixes("127.0.0.2/32")}).get(private.URL, Request{}); got.Status != 200 {
		t.Errorf("once allowed: %+v", got)
	}
}

func TestDeadAddressesDoNotHideALiveOne(t *testing.T) {
	t.Parallel()
	site := serve(t, func(http.ResponseWriter, *http.Request) {})
	c := newTestClient(t, Options{Allow: prefixes("127.0.0.1/32", "127.0.0.4/31")})
	connect, givenUp := c.connect, make(chan struct{})
	c.connect = func(ctx context.Context, network, address string) (net.Conn, error) {
		switch ip, _, _ := strings.Cut(address, ":"); ip {
		case "127.0.0.1":
			return connect(ctx, network, address)
		case "127.0.0.4":
			<-ctx.Done()
			close(givenUp)
		case "127.0.0.2":
			t.Error("an address that is not allowed was dialled")
		}
		return nil, net.ErrClosed
	}
	if got := c.get(named(site, "2-4-5-1.test"), Request{}); got.Status != 200 {
		t.Fatalf("got %+v", got.Failure)
	}
	<-givenUp

	var addrs []netip.Addr
	for addr := range strings.FieldsSeq("fd00::1 fd00::2 fd00::3 127.0.0.1 127.0.0.2") {
		addrs = append(addrs, netip.MustParseAddr(addr))
	}
	if got := fmt.Sprint(dialOrder(addrs, prefixes("fd00::/8", "127.0.0.0/8"))); got != "[fd00::1 127.0.0.1 fd00::2 127.0.0.2 fd00::3]" {
		t.Errorf("the order is %s", got)
	}
}

func TestDNSAnswersAreKeptForAWhileAndFailuresNot(t *testing.T) {
	t.Parallel()
	site := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	c := newTestClient(t, Options{})
	for _, step := range []struct {
		at      time.Duration
		lookups int64
	}{{0, 1}, {dnsLife - 1, 1}, {dnsLife, 2}} {
		c.elapsed.Store(int64(step.at))
		if got := c.get(named(site, "1.test"), Request{}); got.Status != 200 || c.lookups.Load() != step.lookups {
			t.Errorf("at %s: status %d after %d look-ups, want %d", step.at, got.Status, c.lookups.Load(), step.lookups)
		}
	}
	for range 2 {
		wantFailure(t, c.get(named(site, "missing.test"), Request{}), 0, Unreachable, "no such host")
		wantFailure(t, c.get(named(site, "empty.test"), Request{}), 0, Unreachable, "no such host")
		wantFailure(t, c.get(named(site, "troubled.test"), Request{}), 0, Temporary, "could not be looked up")
	}
	if n := c.lookups.Load(); n != 8 {
		t.Errorf("%d look-ups, want 8", n)
	}
}
