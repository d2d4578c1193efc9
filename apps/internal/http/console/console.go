package console

import (
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/tally"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
)

const (
	// Connections is the most that the console takes from the database at once: one for each sign-in, more for each page, and one for each request for metrics.
	Connections = (1 + readsAtOnce + 1) * limits.AtOnce

	largestForm = 8 << 10
)

// Console is the pages and /metrics.
type Console struct {
	*operate.Operator
	Keys *access.Keys
	// PublicURL may be empty.
	PublicURL string
	BatchSize int
	// NoTestSends says why the console sends no tests, or is nil.
	NoTestSends error
	Log         *slog.Logger

	origins http.CrossOriginProtection
	// publicOrigin is that of DRUMBEAT_PUBLIC_URL, or empty.
	publicOrigin string
	// scanning has room for one search of the contacts view.
	scanning    chan struct{}
	slowReasons cache.Cache[int64, []tally.Reason]
}

// Mount adds the routes.
func (c *Console) Mount(mux *http.ServeMux) {
	c.scanning = make(chan struct{}, 1)
	if public, err := url.Parse(c.PublicURL); err == nil && public.Host != "" {
		c.publicOrigin = public.Scheme + "://" + strings.ToLower(public.Host)
		_ = c.origins.AddTrustedOrigin(c.publicOrigin) // it has a scheme and a host, and nothing else
	}
	signIns, pages := limits.New(largestForm, refuse, c.Log), limits.New(largestForm, refuse, c.Log)
	for _, r := range routes {
		mux.Handle(r.method+" "+notice.ConsolePath+r.page, pages.Allowing(r.largestBody).Handler(c.signedIn(r)))
	}
	mux.Handle("GET "+notice.ConsolePath+"sign-in", signIns.Handler(c.withVisit((*Console).showSignIn)))
	mux.Handle("POST "+notice.ConsolePath+"sign-in", signIns.Handler(c.withVisit((*Console).signIn)))
	mux.HandleFunc("/console", func(w http.ResponseWriter, _ *http.Request) { redirect(w, "console/") })
	mux.HandleFunc(notice.ConsolePath, func(w http.ResponseWriter, r *http.Request) {
		redirect(w, strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-2))
	})
	mux.Handle("GET /metrics", bearerAsBasic(limits.New(0, limits.Plain, c.Log).Handler(c.Keys.Require(c.metrics,
		"this key may not read metrics; make one with: drumbeat keys create NAME --role viewer", access.Scrape))))
}

// redirect keeps its target relative, which http.Redirect would not.
func redirect(w http.ResponseWriter, page string) {
	w.Header().Set("Location", "./"+page)
	w.WriteHeader(http.StatusSeeOther)
}
