package fetch

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// RFC 1035, 2.3.4.
const longestHostName = 253

var (
	errNoHost  = errors.New("it has no host name")
	errBadHost = errors.New("its host name is not valid")
	errBadPort = errors.New("its port is not a number from 1 to 65535")

	defaultPorts = map[string]string{"http": "80", "https": "443"}
	// As lax as browsers, which open a_b.example and r3---sn.example.
	browserIDNA = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	hostName    = lazyregexp.New(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	numberForm  = lazyregexp.New(`^([0-9]+|0x[0-9a-f]*)$`)
)

// Host is the unit of politeness and scope: u's host without a leading www.,
// and with its port unless that is the default.
func Host(u *url.URL) string {
	return strings.TrimPrefix(u.Host, "www.")
}

// Origin is u's scheme, host and port, which is what a robots.txt speaks for.
func Origin(u *url.URL) string {
	return u.Scheme + "://" + u.Host
}

func normalAuthority(scheme, written string) (string, error) {
	if at := strings.LastIndexByte(written, '@'); at >= 0 {
		if user := written[:at]; user != "" && user != ":" {
			return "", ErrCredentials
		}
		written = written[at+1:]
	}
	name, port := written, ""
	if colon := strings.LastIndexByte(written, ':'); colon > strings.LastIndexByte(written, ']') {
		name, port = written[:colon], written[colon+1:]
	}
	host, err := normalHost(name)
	if err != nil || port == "" {
		return host, err
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errBadPort
	}
	return strings.TrimSuffix(fmt.Sprint(host, ":", number), ":"+defaultPorts[scheme]), nil
}

func normalHost(name string) (string, error) {
	if name == "" {
		return "", errNoHost
	}
	if name[0] == '[' && name[len(name)-1] == ']' {
		addr, err := netip.ParseAddr(name[1 : len(name)-1])
		if err != nil || !addr.Is6() || addr.Zone() != "" {
			return "", errBadHost
		}
		return "[" + addr.String() + "]", nil
	}
	// IDNA would encode bytes that are not UTF-8 as some other name. It refuses U+FFFD.
	name, err := browserIDNA.ToASCII(strings.ToValidUTF8(unescape(name), "\uFFFD"))
	name = strings.TrimSuffix(name, ".")
	if err != nil || len(name) > longestHostName || !hostName.MatchString(name) {
		return "", errBadHost
	}
	if labels := strings.Split(name, "."); numberForm.MatchString(labels[len(labels)-1]) {
		return normalIPv4(labels)
	}
	return name, nil
}

// normalIPv4 reads the old forms that browsers still take, such as 127.1,
// 0x7f.0.0.1 and 2130706433, so that one server has one name.
func normalIPv4(labels []string) (string, error) {
	if len(labels) > 4 {
		return "", errBadHost
	}
	var address uint64
	for i, label := range labels {
		bits := 8
		if i == len(labels)-1 {
			bits = 32 - 8*i
		}
		if label == "0x" {
			label = "0"
		}
		number, err := strconv.ParseUint(label, 0, bits)
		if err != nil || !numberForm.MatchString(label) {
			return "", errBadHost
		}
		address = address<<bits | number
	}
	return netip.AddrFrom4([4]byte{byte(address >> 24), byte(address >> 16), byte(address >> 8), byte(address)}).String(), nil
}
