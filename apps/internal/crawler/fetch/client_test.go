package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestGetSendsOnePlainRequestOnAKeptConnection(t *testing.T) {
	t.Parallel()
	seen := make(chan *http.Request, 10)
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r
		if r.URL.Path == "/hang-up" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Set-Cookie", "a=1")
		_, _ = w.Write(packed("hello"))
	})
	c := newTestClient(t, Options{})
	want := http.Header{"User-Agent": {"TestBot/1"}, "Accept": {"*/*"}, "Accept-Encoding": {"gzip"}}

	request := upTo(100)
	request.ETag = "unfit\r\nX: y"
	c.get(site+"/a%2Fb c?z=é&a#top", request)
	first := <-seen
	if first.Method != "GET" || first.RequestURI != "/a%2Fb%20c?z=%C3%A9&a" || first.TransferEncoding != nil || !reflect.DeepEqual(first.Header, want) {
		t.Errorf("got %s %s with %v, %v", first.Method, first.RequestURI, first.Header, first.TransferEncoding)
	}

	got := c.get(site+"/hang-up", Request{ETag: `W/"1"`, LastModified: "yesterday"})
	wantFailure(t, got, 0, Temporary, "closed without an answer")
	want["If-None-Match"], want["If-Modified-Since"] = []string{`W/"1"`}, []string{"yesterday"}
	if second := <-seen; !reflect.DeepEqual(second.Header, want) || second.RemoteAddr != first.RemoteAddr || len(seen) > 0 {
		t.Errorf("got %v from %s after %s, and %d more", second.Header, second.RemoteAddr, first.RemoteAddr, len(seen))
	}
}

func TestGetReadsTheHeader(t *testing.T) {
	t.Parallel()
	for head, want := range map[string]Response{
		"301 Moved\nLocation: /next":                                    {Status: 301, Location: "/next"},
		"302 Found\nLocation: http://[%zz \xff":                         {Status: 302, Location: "http://[%zz \xff"},
		"307 Nowhere":                                                   {Status: 307},
		"304 Same\nETag: \"1\"\nLast-Modified: x":                       {Status: 304, ETag: `"1"`, LastModified: "x"},
		"304 Same\nETag: é\nLast-Modified: " + strings.Repeat("x", 257): {Status: 304},
		"404 No\nContent-Type: Text/HTML ; charset=EUC-KR;;":            {Status: 404, ContentType: "Text/HTML ; charset=EUC-KR;;"},
		"404 No\nContent-Type: \xff":                                    {Status: 404, ContentType: "\uFFFD"},
		"404 No\nX-Robots-Tag: noindex\nX-Robots-Tag: bot: none":        {Status: 404, RobotsTag: []string{"noindex", "bot: none"}},
		"429 Slow\nRetry-After: 120":                                    {Status: 429, RetryAfter: 2 * time.Minute},
		"429 Slow\nRetry-After: 99999999999999999999":                   {Status: 429, RetryAfter: 24 * time.Hour},
		"429 Slow\nRetry-After: -5":                                     {Status: 429},
		"503 Busy\nRetry-After: Tue, 05 Jan 2027 12:00:30 GMT":          {Status: 503, RetryAfter: 30 * time.Second},
		"503 Busy\nRetry-After: Tue, 05 Jan 2027 11:00:00 GMT":          {Status: 503},
		"503 Busy\nRetry-After: Fri, 31 Dec 9999 00:00:00 GMT":          {Status: 503, RetryAfter: 24 * time.Hour},
	} {
		site := serveRaw(t, "HTTP/1.1 "+strings.ReplaceAll(head, "\n", "\r\n")+"\r\n\r\nnot to be read")
		if got := newTestClient(t, Options{}).get(site, upTo(100)); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, want %+v", head, got, want)
		}
	}
}

func TestGetSaysWhyThereWasNoAnswer(t *testing.T) {
	t.Parallel()
	c := newTestClient(t, Options{Allow: prefixes("127.0.0.1/32", "127.0.0.77/32")})
	wantFailure(t, c.get(serveRaw(t, "SSH-2.0 \xff\r\n\r\n"), Request{}), 0, Temporary, "not valid http")
	wantFailure(t, c.get(serveRaw(t, "HTTP/1.1 200 OK\r\nX: "+strings.Repeat("x", 2*mostHeaderBytes)), Request{}), 0, Trap, "headers are larger than 128 KiB")

	gone := unstarted(t, "127.0.0.77", nil)
	gone.Start()
	gone.Close()
	wantFailure(t, c.get(gone.URL, Request{}), 0, Temporary, "connection was refused")

	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	wantFailure(t, newTestClient(t, Options{Timeout: 5 * time.Millisecond}).get(silent, Request{}), 0, Temporary, "no answer in time")
	stopped, stop := context.WithCancel(t.Context())
	stop()
	wantFailure(t, c.Get(stopped, Request{URL: mustResolve(t, silent)}), 0, Temporary, "was stopped")
	wantFailure(t, c.get(strings.Replace(silent, "http", "https", 1), Request{}), 0, Unreachable, "does not speak https")
}

func TestGetChecksCertificates(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	site := unstarted(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, "hello")
	})
	site.StartTLS()
	roots := x509.NewCertPool()
	roots.AddCert(site.Certificate())
	get := func(link string, config *tls.Config) Response {
		c := newTestClient(t, Options{})
		c.transport.TLSClientConfig = config
		return c.get(link, upTo(100))
	}
	later := func() time.Time { return site.Certificate().NotAfter.Add(time.Hour) }

	wantFailure(t, get(site.URL, nil), 0, Unreachable, "not trusted")
	wantFailure(t, get(named(site.URL, "1.test"), &tls.Config{RootCAs: roots}), 0, Unreachable, "for another host")
	wantFailure(t, get(site.URL, &tls.Config{RootCAs: roots, Time: later}), 0, Unreachable, "has expired")
	wantFailure(t, get(site.URL, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}), 0, Unreachable, "refused a secure connection")
	wantBody(t, get(site.URL, &tls.Config{RootCAs: roots}), "hello")
	if n := requests.Load(); n != 1 {
		t.Errorf("the server got %d requests, want 1", n)
	}
}
