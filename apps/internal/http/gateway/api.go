package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

const (
	notificationsPath = "/v1/notifications"
	largestRequest    = 64 << 10
	// A queue that is slower than this is left to the sweep.
	publishTimeout = 2 * time.Second
)

func (g *Gateway) addAPI(routes *http.ServeMux) {
	api := limits.New(largestRequest, problemRefusal, g.Log)
	routes.Handle("POST "+notificationsPath, api.To(g.withKey(g.notify)))
	routes.Handle("GET "+notificationsPath+"/{event_id...}", api.To(g.withKey(g.showReceipt)))
	for pattern, allowed := range map[string]string{notificationsPath: "POST", notificationsPath + "/": "GET, HEAD"} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", allowed)
			problemRefusal(w, r, limits.Refusal{Status: http.StatusMethodNotAllowed, Why: "this path takes " + allowed})
		})
	}
	routes.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		problemRefusal(w, r, limits.Refusal{Status: http.StatusNotFound, Why: "there is no such path; single messages are at " + notificationsPath})
	})
}

// problemRefusal follows RFC 9457.
func problemRefusal(w http.ResponseWriter, _ *http.Request, refused limits.Refusal) {
	writeJSON(w, "application/problem+json", refused.Status, struct {
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
		Field  string `json:"field,omitempty"`
	}{"about:blank", http.StatusText(refused.Status), refused.Status, refused.Why, refused.Field})
}

func writeJSON(w http.ResponseWriter, contentType string, status int, value any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client has left
}

func (g *Gateway) withKey(do limits.Endpoint) limits.Endpoint {
	return g.Keys.Require(do, "this key may not send; make one with: drumbeat keys create NAME", access.Sender)
}

func (g *Gateway) notify(w http.ResponseWriter, r *http.Request, body []byte) error {
	ctx := r.Context()
	order, err := parseOrder(body)
	if err != nil {
		return err
	}
	receipt, isNew, err := g.accept(ctx, &order)
	switch {
	case err != nil:
		return err
	case receipt.Fingerprint != order.Fingerprint:
		return limits.Refusal{Status: http.StatusConflict, Why: "event_id has been used with other content; a new message needs a new one", Field: "event_id"}
	}
	status := http.StatusOK
	if isNew {
		status = http.StatusAccepted
		ctx, cancel := context.WithTimeout(ctx, publishTimeout)
		defer cancel()
		if err := g.Queues[order.Channel].Publish(ctx, ledger.SingleMessages(receipt.Ticket())); err != nil {
			g.Log.Warn("a single message is stored, and left to the sweep", "notification", receipt.ID, "error", err)
		}
	}
	w.Header().Set("Location", notificationsPath+"/"+url.PathEscape(receipt.EventID))
	writeJSON(w, "application/json", status, receipt)
	return nil
}

func (g *Gateway) accept(ctx context.Context, order *ledger.SingleRequest) (receipt ledger.SingleStatus, isNew bool, err error) {
	pseudonyms, err := g.Consent.Pseudonyms(ctx)
	if err != nil {
		return receipt, false, err
	}
	content, _ := json.Marshal([]any{order.EventID, order.UserID, order.Template, order.Data}) // in order of name, and always without error
	order.Fingerprint = pseudonyms.OfContent(string(content))
	err = g.checkOrder(ctx, order)
	if _, refused := errors.AsType[limits.Refusal](err); refused {
		// A repeat gets the first answer, though its template has changed since.
		if receipt, findErr := g.Ledger.Singles.Status(ctx, order.EventID); !errors.Is(findErr, ledger.ErrNotFound) {
			return receipt, false, findErr
		}
	}
	if err != nil {
		return receipt, false, err
	}
	return g.Ledger.Singles.Accept(ctx, *order)
}

func (g *Gateway) showReceipt(w http.ResponseWriter, r *http.Request, _ []byte) (err error) {
	receipt, err := ledger.SingleStatus{}, ledger.ErrNotFound
	if id := r.PathValue("event_id"); isName(id) {
		receipt, err = g.Ledger.Singles.Status(r.Context(), id)
	}
	if errors.Is(err, ledger.ErrNotFound) {
		return limits.Refusal{Status: http.StatusNotFound, Why: "no message has that event_id, or none within DRUMBEAT_RETENTION", Field: "event_id"}
	} else if err == nil {
		writeJSON(w, "application/json", http.StatusOK, receipt)
	}
	return err
}
