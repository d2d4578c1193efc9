package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	// How long an address has to itself before the next is tried too (RFC 8305, 5).
	headStart = 250 * time.Millisecond
	mostTried = 16
	dnsLife   = 5 * time.Minute
)

// Resolver looks up a host's addresses, as *net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// dial connects only to addresses that pass the address rule. It looks a name
// up itself and dials the number, so no second answer can slip in between.
func (c *Client) dial(ctx context.Context, _, address string) (net.Conn, error) {
	// The transport lets a dial outlive the request that began it.
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := c.dns.Get(host, c.Now(), dnsLife, func() ([]netip.Addr, error) { return c.lookup(ctx, host) })
	if err != nil {
		return nil, err
	}
	allowed := dialOrder(addrs, c.Allow)
	if len(allowed) == 0 {
		reason := fmt.Sprintf("%s is not a public address; name it in DRUMBEAT_CRAWL_ALLOW to allow it", addrs[0].Unmap().WithZone(""))
		return nil, &Failure{Refused, reason}
	}
	return c.race(ctx, allowed, port)
}

// lookup returns at least one address.
func (c *Client) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	addrs, err := c.Resolver.LookupNetIP(ctx, "ip", host)
	switch dns, isDNS := errors.AsType[*net.DNSError](err); {
	case isDNS && dns.IsNotFound, err == nil && len(addrs) == 0:
		return nil, &Failure{Unreachable, "no such host"}
	case err != nil:
		return nil, &Failure{Temporary, "the host's name could not be looked up"}
	}
	return addrs, nil
}

// dialOrder returns the addresses that may be dialled. IPv4 and IPv6 alternate, as a whole family may be out of reach.
func dialOrder(addrs []netip.Addr, allow []netip.Prefix) (order []netip.Addr) {
	left := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !mayDial(addr, allow) })
	for next := 0; len(left) > 0 && len(order) < mostTried; {
		addr := left[next].Unmap()
		order, left = append(order, addr), slices.Delete(left, next, next+1)
		next = max(0, slices.IndexFunc(left, func(other netip.Addr) bool { return other.Unmap().Is4() != addr.Is4() }))
	}
	return order
}

// race returns the first connection made. The caller ends the other attempts by cancelling ctx.
func (c *Client) race(ctx context.Context, addrs []netip.Addr, port string) (net.Conn, error) {
	won, lost := make(chan net.Conn), make(chan error, len(addrs))
	attempt := func(addr netip.Addr) {
		conn, err := c.connect(ctx, "tcp", net.JoinHostPort(addr.String(), port))
		if err != nil {
			lost <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			_ = conn.Close()
		}
	}
	var firstErr error
	for begun, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if begun < len(addrs) {
			go attempt(addrs[begun])
			begun++
			next = time.After(headStart)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-lost:
			firstErr = cmp.Or(firstErr, err)
			failed++
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}
