package fetch

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	answerLife  = 5 * time.Minute
	mostAnswers = 4096
)

// Resolver looks up a host's addresses, as *net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// dnsCache remembers answers, but not failures.
type dnsCache struct {
	resolver Resolver
	now      func() time.Time

	mu      sync.Mutex
	answers map[string]dnsAnswer
}

type dnsAnswer struct {
	addrs   []netip.Addr
	expires time.Time
}

// lookup returns at least one address, in a slice that the caller must not change.
func (c *dnsCache) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	if addrs := c.recall(host); addrs != nil {
		return addrs, nil
	}
	addrs, err := c.resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 {
		return nil, &net.DNSError{Err: "no addresses", Name: host, IsNotFound: true}
	}
	c.remember(host, addrs)
	return addrs, nil
}

func (c *dnsCache) recall(host string) []netip.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer, found := c.answers[host]; found && c.now().Before(answer.expires) {
		return answer.addrs
	}
	return nil
}

func (c *dnsCache) remember(host string, addrs []netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for anyHost := range c.answers {
		if len(c.answers) < mostAnswers {
			break
		}
		delete(c.answers, anyHost)
	}
	c.answers[host] = dnsAnswer{addrs, c.now().Add(answerLife)}
}
