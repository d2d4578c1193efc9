package fetch

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// The rule is a pure function: nothing here is dialled.
func TestAddressRule(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ allow, may, mayNot string }{
		{
			may: `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
				2606:4700::1 2001:200::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101::1`,
			mayNot: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.254 169.254.169.254 172.16.0.0
				172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1
				240.0.0.1 255.255.255.255 :: ::1 ::1.1.1.1 fe80::1 fec0::1 fc00::1 fd00:ec2::254 ff02::1 100::1 2001::1
				2001:db8::1 3fff::1 5f00::1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1.1.1.1
				2002:a9fe:a9fe::1 2002:7f00:1::101:101 2606:4700::1%eth0 ::ffff:1.1.1.1%eth0`,
		},
		{
			allow:  "127.0.0.1, 10.1.0.0/16, fe80::/10",
			may:    `1.1.1.1 127.0.0.1 ::ffff:127.0.0.1 10.1.255.255 fe80::1`,
			mayNot: `127.0.0.2 ::1 0.0.0.0 10.2.0.0 64:ff9b::127.0.0.1 fe80::1%eth0`,
		},
	} {
		allow, err := ParseNetworks(c.allow)
		if err != nil {
			t.Fatal(err)
		}
		for want, addrs := range map[bool]string{true: c.may, false: c.mayNot} {
			for addr := range strings.FieldsSeq(addrs) {
				if got := mayDial(netip.MustParseAddr(addr), allow); got != want {
					t.Errorf("allowing %q, mayDial(%s) = %t", c.allow, addr, got)
				}
			}
		}
	}
}

func TestParseNetworks(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"": "[]", " , ": "[]",
		"127.0.0.0/8, ::1, 10.1.2.3":       "[127.0.0.0/8 ::1/128 10.1.2.3/32]",
		"10.1.2.3/8\n::ffff:10.0.0.0/104,": "[10.0.0.0/8 10.0.0.0/8]",
	} {
		if got, err := ParseNetworks(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("ParseNetworks(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for _, entry := range []string{"localhost", "10.0.0.0/33", "10.0.0", "127.0.0.1:80", "fe80::1%eth0", "*"} {
		_, err := ParseNetworks("::1, " + entry)
		if err == nil || !strings.Contains(err.Error(), `"`+entry+`"`) || !strings.Contains(err.Error(), "10.0.0.0/8") {
			t.Errorf("%s gives the error %v", entry, err)
		}
	}
}
