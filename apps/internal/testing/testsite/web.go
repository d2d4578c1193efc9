package testsite

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// Names is the DNS of tests. Every name under .test is 127.0.0.1, and there is no other.
type Names struct{}

// LookupNetIP implements crawl.Resolver.
func (Names) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if !strings.HasSuffix(strings.TrimSuffix(host, "."), ".test") {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
}

// AllowLoopback is the setting that lets the crawler reach a Web.
const AllowLoopback = "CRAWL_ALLOW=127.0.0.1"

// Web is a web site on loopback. A path that it has not been given is a 404.
type Web struct {
	// URL has no slash at its end.
	URL string

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	hits     []Hit
}

// Hit is a request that a Web got, at a time by the test's clock.
type Hit struct {
	Path   string
	At     time.Time
	Header http.Header
}

// NewWeb starts a web site for the test.
func (d Database) NewWeb() *Web {
	w := &Web{handlers: map[string]http.HandlerFunc{"*": http.NotFound}}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.hits = append(w.hits, Hit{r.RequestURI, d.clock.Now(), r.Header})
		handler := w.handlers[r.RequestURI]
		if handler == nil {
			handler = w.handlers["*"]
		}
		w.mu.Unlock()
		handler(out, r)
	}))
	d.T.Cleanup(server.Close)
	w.URL = server.URL
	return w
}

// Handle answers a path with its query, or with "*" any other.
func (w *Web) Handle(path string, handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handlers[path] = handler
}

// Serve answers a path with a body and its ETag.
func (w *Web) Serve(path, contentType, body string) {
	w.Handle(path, func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", contentType)
		out.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(body))))
		http.ServeContent(out, r, "", time.Time{}, strings.NewReader(body))
	})
}

// Page answers a path with HTML that has a title and links.
func (w *Web) Page(path, title string, links ...string) {
	w.Serve(path, "text/html", HTML(title, links...))
}

// HTML returns a page whose summary is "About" and its title.
func HTML(title string, links ...string) string {
	page := fmt.Sprintf(`<title>%s</title><meta name="description" content="About %[1]s">`, title)
	for _, link := range links {
		page += fmt.Sprintf(`<a href="%s">link</a>`, link)
	}
	return page
}

// Answer answers a path with a status, and pairs of a header's name and value.
func (w *Web) Answer(path string, status int, headers ...string) {
	w.Handle(path, func(out http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			out.Header().Set(headers[i], headers[i+1])
		}
		out.WriteHeader(status)
	})
}

// Hits returns the requests since it was last called.
func (w *Web) Hits() []Hit {
	w.mu.Lock()
	defer w.mu.Unlock()
	hits := w.hits
	w.hits = nil
	return hits
}

// Asked is the paths of Hits, with spaces between them.
func (w *Web) Asked() string {
	var paths []string
	for _, hit := range w.Hits() {
		paths = append(paths, hit.Path)
	}
	return strings.Join(paths, " ")
}
