package fetch

import (
	"net/url"
	"testing"
)

func TestNamesOfAURL(t *testing.T) {
	t.Parallel()
	const site, token = "http://h.test", "0123456789abcdef0123456789abcdef"
	clean := func(u *url.URL) string { return Clean(u).String() }
	for i, c := range []struct {
		of         func(*url.URL) string
		link, want string
	}{
		{clean, site + "/a?z=1&UTM_Source=x&a=2&fbclid=y&amp;utm_medium=z&gclid#top", site + "/a?z=1&a=2"},
		{clean, site + "/a?utm_source=x", site + "/a"},
		{clean, site + "/a?", site + "/a"},
		{clean, site + "/a%2Fb;JSESSIONID=1.node;v=2?PHPSESSID=1&ASPSESSIONIDQA=2&sid=" + token, site + "/a%2Fb;v=2"},
		{clean, site + "/(S(" + token[:24] + "))/a.aspx", site + "/a.aspx"},
		{clean, site + "/(S(" + token[:24] + "))", site + "/"},
		{clean, site + "/a/b/..;jsessionid=1", site + "/a/"},
		{clean, site + "/a_(b)?sid=17&session_id=4&ref=main&q=utm_x", site + "/a_(b)?sid=17&session_id=4&ref=main&q=utm_x"},

		{Key, site + "/a/?b=2&a1=0&a=9&b=1#top", site + "/a/?a=9&a1=0&b=2&b=1"},
		{Key, "https://www.h.test:8443?", "https://www.h.test:8443/"},

		{Identity, "https://www.h.test/a/index.html?b=1&utm_source=x&a=2", "h.test/a?a=2&b=1"},
		{Identity, site + "/a/?a=2&b=1", "h.test/a?a=2&b=1"},
		{Identity, site + "/index.php", "h.test"},
		{Identity, site, "h.test"},
		{Identity, site + ":81/reindex.html", "h.test:81/reindex.html"},
		{Identity, site + "/changes/#v1.2", "h.test/changes#v1.2"},

		{Host, "https://WWW.h.test:443/a", "h.test"},
		{Host, "http://www2.h.test:443/a", "www2.h.test:443"},
		{Host, "http://h.test:8080/a", "h.test:8080"},
		{Host, "http://[::80]/", "[::80]"},
		{Origin, "https://www.h.test:443/a?b#c", "https://www.h.test"},
		{Origin, "http://[::1]:81/", "http://[::1]:81"},
	} {
		if got := c.of(mustResolve(t, c.link)); got != c.want {
			t.Errorf("case %d: %s gives %s, want %s", i, c.link, got, c.want)
		}
	}
}
