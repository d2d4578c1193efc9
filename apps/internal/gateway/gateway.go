// Package gateway is all that Drumbeat serves over HTTP: the preference page behind unsubscribe links, and providers' webhooks.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// AtOnce is how many requests may use the database, so that a flood leaves the senders their connections.
	AtOnce = 8

	// Mailgun gives up on a post after ten seconds.
	workTimeout = 8 * time.Second
	largestBody = 256 << 10
)

// Gateway answers strangers, and so trusts nothing that is not signed.
type Gateway struct {
	Ledger  *ledger.Ledger
	Consent *consent.Store
	Links   *consent.Links
	// Webhooks is by the last part of the path.
	Webhooks map[string]provider.WebhookReader
	Log      *slog.Logger

	working chan struct{}
}

// Handler returns the routes. Call it once.
func (g *Gateway) Handler() http.Handler {
	g.working = make(chan struct{}, AtOnce)
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", g.route(g.health, plainRefusal))
	routes.Handle("GET "+consent.LinkPath+"{token...}", g.route(g.showPreferences, pageRefusal))
	routes.Handle("POST "+consent.LinkPath+"{token...}", g.route(g.changePreferences, pageRefusal))
	for name, read := range g.Webhooks {
		routes.Handle("POST /webhooks/"+name, g.route(g.webhook(name, read), plainRefusal))
	}
	return routes
}

// Server serves handler with time-outs that no slow client can outlast.
func Server(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: 32 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: 20 * time.Second, IdleTimeout: 90 * time.Second,
	}
}

// refusal is the client's fault. Any other error is the gateway's, and its text is not shown.
type refusal struct {
	status int
	why    string
}

func (r refusal) Error() string { return r.why }

type (
	endpoint func(w http.ResponseWriter, r *http.Request, body []byte) error
	refuser  func(w http.ResponseWriter, r *http.Request, refused refusal)
)

func (g *Gateway) route(do endpoint, refuse refuser) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := g.work(w, r, do)
		if refused, ok := errors.AsType[refusal](err); ok {
			refuse(w, r, refused)
		} else if err != nil {
			// The pattern, since the path of a link is a credential.
			g.Log.Error("cannot answer", "route", r.Pattern, "error", err)
			w.Header().Set("Retry-After", "60")
			refuse(w, r, refusal{http.StatusServiceUnavailable, "the database cannot be used just now; try again"})
		}
	})
}

// work reads the body first, so that a slow client holds no place.
func (g *Gateway) work(w http.ResponseWriter, r *http.Request, do endpoint) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	// What has arrived whole is stored, even if the client leaves: Mailgun never repeats a delivery notice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), workTimeout)
	defer cancel()
	select {
	case g.working <- struct{}{}:
		defer func() { <-g.working }()
		return do(w, r.WithContext(ctx), body)
	case <-ctx.Done():
		return errors.New("too many requests are waiting for the database")
	}
}

var errTooLarge = refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d KiB", largestBody>>10)}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > largestBody {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largestBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, refusal{http.StatusBadRequest, "the body was cut off, or came too slowly"}
	}
	return body, nil
}

func plainRefusal(w http.ResponseWriter, _ *http.Request, refused refusal) {
	http.Error(w, refused.why, refused.status)
}

func (g *Gateway) health(w http.ResponseWriter, r *http.Request, _ []byte) error {
	if err := g.Ledger.CheckSchema(r.Context()); err != nil {
		return err
	}
	_, _ = io.WriteString(w, "ok\n") // the client has left
	return nil
}
