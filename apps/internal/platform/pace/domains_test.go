package pace

import (
	"fmt"
	"strings"
	"testing"
)

func TestDomainsAreReadAsPeopleTypeThem(t *testing.T) {
	domains, err := ParseDomains(" @Naver.com = 600/1m; *.daum.net=10/s,\n한국.kr=5/h, vip.naver.com=off,")
	if got := fmt.Sprint(domains); err != nil || got != "map[daum.net:10/1s naver.com:600/1m vip.naver.com:off xn--3e0b707e.kr:5/1h]" {
		t.Fatalf("%s, %v", got, err)
	}
	for domain, want := range map[string]string{"naver.com": "naver.com", "a.naver.com": "naver.com", "a.vip.naver.com": "", "notnaver.com": "", "com": ""} {
		if got := domains.Covering(domain); got != want {
			t.Errorf("%s falls under %q, want %q", domain, got, want)
		}
	}
	for text, want := range map[string]string{
		"naver.com": "write naver.com=600/1m", "=1/s": "not a domain", "a b=1/s": "not a domain", "naver.com=fast": "not a pace", "a.com=1/s,A.com=2/s": "twice",
	} {
		if _, err := ParseDomains(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzParseDomains(f *testing.F) {
	f.Add("naver.com=600/1m, daum.net=off")
	f.Add("\xb4=off") // idna alone encodes it
	f.Fuzz(func(t *testing.T, text string) {
		domains, _ := ParseDomains(text)
		for domain, pace := range domains {
			if again, err := ParseDomains(domain + "=" + pace.String()); err != nil || again[domain] != pace {
				t.Fatalf("%s=%s reads back as %v, %v", domain, pace, again, err)
			}
		}
	})
}
