package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/gateway"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

// On its way out, the process gives the requests that it has begun this long.
const drainTimeout = 10 * time.Second

// Gateway returns all that is served over HTTP.
func (a *App) Gateway(p Platform) http.Handler {
	g := &gateway.Gateway{
		Ledger: a.Ledger, Audience: a.Audience, Keys: a.Keys, Instant: p.Instant, Consent: a.Consent, Links: a.links(), Log: a.logFor("gateway"),
		Webhooks: a.Providers.Webhooks(),
	}
	routes := http.NewServeMux()
	routes.Handle("/", g.Handler())
	a.console(p).Mount(routes)
	return routes
}

// listen serves the gateway until ctx ends. If it cannot go on, it calls fail.
func (s *server) listen(ctx context.Context, address string, fail context.CancelCauseFunc) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w; give a free port, as in 127.0.0.1:8080", err)
	}
	log := s.logFor("gateway")
	log.Info("listening", "address", listener.Addr().String())
	httpServer := gateway.Server(s.Gateway(s.queues.Platform()), log)
	s.running.Go(func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			fail(fmt.Errorf("%w: %w", errGatewayStopped, err))
		}
	})
	s.running.Go(func() {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if httpServer.Shutdown(ctx) != nil {
			_ = httpServer.Close() // whoever is cut off gets no 200, and so tries again
		}
	})
	return nil
}

var errGatewayStopped = errors.New("the gateway stopped")

// checkLinks asks the gateway as a recipient's browser would.
func (a *App) checkLinks(ctx context.Context) (Grade, string, error) {
	base := a.Settings.PublicURL
	if base == "" {
		return Notable, ledger.NoLinkWarning, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/healthz", nil)
	if err != nil {
		return Fault, "", err
	}
	const fix = "; start the gateway, by drumbeat serve --listen or on AWS, and check DRUMBEAT_PUBLIC_URL"
	response, err := a.httpClient().Do(request)
	if err != nil {
		return Fault, "", fmt.Errorf("unsubscribe links would be dead: %w"+fix, err)
	}
	_ = response.Body.Close() // only the status matters
	switch {
	case response.StatusCode != http.StatusOK:
		return Fault, fmt.Sprintf("unsubscribe links would be dead: %s/healthz answers %d"+fix, base, response.StatusCode), nil
	case !strings.HasPrefix(base, "https://"):
		return Notable, "the gateway answers, but mailbox providers honour one-click unsubscribe only over https", nil
	}
	return Good, "the gateway answers at " + base, nil
}

func (a *App) checkWebhooks(context.Context) (Grade, string, error) {
	if unset := a.Providers.Email.NoEvents; unset != nil {
		return Notable, unset.Error() + ", so no bounce or complaint is heard of, and no brake applies", nil //nolint:nilerr // it is optional
	}
	return Good, "events are believed; the provider is to post them to " + a.Settings.PublicURL + "/webhooks/" + a.Providers.Email.Name, nil
}
