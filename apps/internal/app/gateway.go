package app

import (
	"net/http"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/console"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/gateway"
)

// Gateway returns all that is served over HTTP.
func (a *App) Gateway(p Platform) http.Handler {
	g := &gateway.Gateway{
		Ledger: a.Ledger, Report: a.Report, Schema: a.Schema, Screener: a.Operator.Screener, Keys: a.Keys, Consent: a.Consent, Links: a.links(),
		Queues: p.singlesQueues(), Webhooks: a.Providers.Webhooks(), Now: a.Clock.Now, Log: a.LogFor("gateway"),
	}
	c := &console.Console{
		Operator: a.Operator, Keys: a.Keys, PublicURL: a.Settings.PublicURL, BatchSize: a.Settings.BatchSize, NoTestSends: p.NoTestSends, Log: a.LogFor("console"),
	}
	routes := http.NewServeMux()
	routes.Handle("/", g.Handler())
	c.Mount(routes)
	return routes
}
