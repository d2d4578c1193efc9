// Package console shows sends to people who have signed in, and lets operators steer them.
//
// Every page is directly under /console/ and every link is relative, so a proxy may put a path in front.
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
	// Connections is the most that the console takes from the database at once, through its three doors.
	Connections = 3 * limits.AtOnce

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
	slowReasons cache.Cache[string, []tally.Reason]
}

// route is a page or an action behind the sign-in.
type route struct {
	method, page string
	least        access.Role
	do           func(*Console, *visit) error
}

var routes = []route{
	{http.MethodGet, "{$}", access.Viewer, (*Console).overview},
	{http.MethodGet, "run", access.Viewer, (*Console).run},
	{http.MethodGet, "recipients.csv", access.Viewer, (*Console).recipients},
	{http.MethodGet, "campaign", access.Viewer, (*Console).campaign},
	{http.MethodGet, "preview", access.Viewer, (*Console).preview},
	{http.MethodGet, "person", access.Viewer, (*Console).person},
	{http.MethodPost, "sign-out", access.Viewer, (*Console).signOut},
	{http.MethodPost, "pause", access.Operator, (*Console).pause},
	{http.MethodPost, "resume", access.Operator, (*Console).resume},
	{http.MethodGet, "cancel", access.Operator, (*Console).askToCancel},
	{http.MethodPost, "cancel", access.Operator, (*Console).cancel},
	{http.MethodGet, "redrive", access.Operator, (*Console).askToRedrive},
	{http.MethodPost, "redrive", access.Operator, (*Console).redrive},
	{http.MethodPost, "test", access.Operator, (*Console).test},
}

// Mount adds the routes.
func (c *Console) Mount(mux *http.ServeMux) {
	c.scanning = make(chan struct{}, 1)
	if public, err := url.Parse(c.PublicURL); err == nil && public.Host != "" {
		c.publicOrigin = public.Scheme + "://" + strings.ToLower(public.Host)
		_ = c.origins.AddTrustedOrigin(c.publicOrigin) // it has a scheme and a host, and nothing else
	}
	strangers, members := limits.New(largestForm, refuse, c.Log), limits.New(largestForm, refuse, c.Log)
	for _, r := range routes {
		mux.Handle(r.method+" "+notice.ConsolePath+r.page, members.To(c.signedIn(r)))
	}
	mux.Handle("GET "+notice.ConsolePath+"sign-in", strangers.To(c.open(showSignIn)))
	mux.Handle("POST "+notice.ConsolePath+"sign-in", strangers.To(c.open(c.signIn)))
	mux.HandleFunc("/console", func(w http.ResponseWriter, _ *http.Request) { redirect(w, "console/") })
	mux.HandleFunc(notice.ConsolePath, func(w http.ResponseWriter, r *http.Request) {
		redirect(w, strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-2))
	})
	mux.Handle("GET /metrics", bearerAsBasic(limits.New(0, limits.Plain, c.Log).To(c.Keys.Require(c.metrics,
		"this key may not read metrics; make one with: drumbeat keys create NAME --role viewer", access.Viewer, access.Operator))))
}

// redirect keeps its target relative, which http.Redirect would not.
func redirect(w http.ResponseWriter, page string) {
	w.Header().Set("Location", "./"+page)
	w.WriteHeader(http.StatusSeeOther)
}
