package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"
)

const (
	// How long an address has to itself before the next is tried too (RFC 8305, 5).
	headStart = 250 * time.Millisecond
	mostTried = 16
)

// dialer connects only to addresses that pass the address rule. It looks a name
// up itself and dials the number, so no second answer can slip in between.
type dialer struct {
	dns       dnsCache
	allow     []netip.Prefix
	timeout   time.Duration
	headStart time.Duration
	connect   func(ctx context.Context, network, address string) (net.Conn, error)
}

func (d *dialer) dial(ctx context.Context, _, address string) (net.Conn, error) {
	// The transport lets a dial outlive the request that began it.
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := d.dns.lookup(ctx, host)
	if err != nil {
		return nil, lookupFailure(err)
	}
	allowed := d.inTurn(addrs)
	if len(allowed) == 0 {
		reason := fmt.Sprintf("%s is not a public address; name it in DRUMBEAT_CRAWL_ALLOW to allow it", addrs[0].Unmap().WithZone(""))
		return nil, &Failure{Refused, reason}
	}
	return d.race(ctx, allowed, port)
}

func lookupFailure(err error) *Failure {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return &Failure{Unreachable, "no such host"}
	}
	return &Failure{Passing, "the host's name could not be looked up"}
}

// inTurn returns the addresses that may be dialled, IPv4 and IPv6 by turns, as a whole family may be out of reach.
func (d *dialer) inTurn(addrs []netip.Addr) []netip.Addr {
	var first, second, turns []netip.Addr
	for _, addr := range addrs {
		switch plain := addr.Unmap(); {
		case !mayDial(addr, d.allow):
		case len(first) == 0 || first[0].Is4() == plain.Is4():
			first = append(first, plain)
		default:
			second = append(second, plain)
		}
	}
	for i := range max(len(first), len(second)) {
		if i < len(first) {
			turns = append(turns, first[i])
		}
		if i < len(second) {
			turns = append(turns, second[i])
		}
	}
	return turns[:min(len(turns), mostTried)]
}

// race returns the first connection made. The caller ends the other attempts by cancelling ctx.
func (d *dialer) race(ctx context.Context, addrs []netip.Addr, port string) (net.Conn, error) {
	won, lost := make(chan net.Conn), make(chan error, len(addrs))
	attempt := func(addr netip.Addr) {
		conn, err := d.connect(ctx, "tcp", net.JoinHostPort(addr.String(), port))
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
			next = time.After(d.headStart)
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
