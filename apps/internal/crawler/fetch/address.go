package fetch

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

var (
	// From IANA's registries of special-purpose addresses (RFC 6890).
	notPublic = prefixes(
		"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", // this machine and its link
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", // private, and behind a carrier's NAT
		"192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "2001::/23", // protocols, such as Teredo, and benchmarks
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // documentation
		"224.0.0.0/4", "240.0.0.0/4", // multicast, reserved and broadcast
	)
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

// ParseNetworks reads a list of networks and addresses, such as "127.0.0.0/8, ::1, 10.1.2.3".
func ParseNetworks(text string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		network, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil && addr.Zone() == "" {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not a network or an address; write a list such as 10.0.0.0/8, 192.168.1.5, ::1", entry)
		}
		network = network.Masked()
		if network.Addr().Is4In6() {
			network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// mayDial is the address rule.
func mayDial(addr netip.Addr, allow []netip.Prefix) bool {
	if !addr.IsValid() || addr.Zone() != "" {
		return false
	}
	addr = addr.Unmap()
	return isPublic(addr) || contains(allow, addr)
}

// isPublic judges an address that carries an IPv4 one by that, since a gateway would take it there.
func isPublic(addr netip.Addr) bool {
	raw := addr.As16()
	switch {
	case nat64.Contains(addr):
		addr = netip.AddrFrom4([4]byte(raw[12:]))
	case sixToFour.Contains(addr):
		addr = netip.AddrFrom4([4]byte(raw[2:6]))
	}
	return (addr.Is4() || globalIPv6.Contains(addr)) && !contains(notPublic, addr)
}

func contains(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

func prefixes(written ...string) []netip.Prefix {
	networks := make([]netip.Prefix, len(written))
	for i, text := range written {
		networks[i] = netip.MustParsePrefix(text)
	}
	return networks
}
