package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pace"
)

const (
	notificationsPath = "/v1/notifications"
	largestRequest    = 64 << 10
	// A queue that is slower than this is left to the sweep.
	publishTimeout = 2 * time.Second
)

func (g *Gateway) addAPI(routes *http.ServeMux) {
	api := g.newDoor(largestRequest, problemRefusal)
	routes.Handle("POST "+notificationsPath, api.to(g.withKey(g.notify)))
	routes.Handle("GET "+notificationsPath+"/{event_id...}", api.to(g.withKey(g.showReceipt)))
	for pattern, allowed := range map[string]string{notificationsPath: "POST", notificationsPath + "/": "GET, HEAD"} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", allowed)
			problemRefusal(w, r, refusal{status: http.StatusMethodNotAllowed, why: "this path takes " + allowed})
		})
	}
	routes.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		problemRefusal(w, r, refusal{status: http.StatusNotFound, why: "there is no such path; single messages are at " + notificationsPath})
	})
}

// problemRefusal follows RFC 9457.
func problemRefusal(w http.ResponseWriter, _ *http.Request, refused refusal) {
	writeJSON(w, "application/problem+json", refused.status, struct {
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
		Field  string `json:"field,omitempty"`
	}{"about:blank", http.StatusText(refused.status), refused.status, refused.why, refused.field})
}

func writeJSON(w http.ResponseWriter, contentType string, status int, value any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client has left
}

// basicKey returns the key that a request's Basic auth names.
func (g *Gateway) basicKey(w http.ResponseWriter, r *http.Request) (access.Key, error) {
	id, secret, given := r.BasicAuth()
	key, err := g.Keys.Verify(r.Context(), id, secret)
	if errors.Is(err, access.ErrNoSuchKey) {
		w.Header().Set("WWW-Authenticate", `Basic realm="drumbeat"`)
		if !given {
			err = errors.New("give key:secret, from drumbeat keys create, as Basic auth")
		}
		return key, refusal{status: http.StatusUnauthorized, why: err.Error()}
	}
	return key, err
}

// takeTurn refuses a request that is over a rate limit.
func (g *Gateway) takeTurn(w http.ResponseWriter, r *http.Request, bucket string, limit pace.Pace) error {
	wait, err := g.Keys.Take(r.Context(), bucket, limit)
	if wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return refusal{status: http.StatusTooManyRequests, why: fmt.Sprintf("this is over the limit of %s; wait as long as Retry-After says", limit)}
	}
	return err
}

func (g *Gateway) withKey(do endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		key, err := g.basicKey(w, r)
		if err != nil {
			return err
		}
		if key.Role != access.Sender {
			return refusal{status: http.StatusForbidden, why: "this key may not send; make one with: drumbeat keys create NAME"}
		}
		limit, err := pace.Parse(key.Rate)
		if err == nil {
			err = g.takeTurn(w, r, key.ID, limit)
		}
		if err != nil {
			return err
		}
		return do(w, r, body)
	}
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
		return refusal{http.StatusConflict, "event_id has been used with other content; a new message needs a new one", "event_id"}
	}
	status := http.StatusOK
	if isNew {
		status = http.StatusAccepted
		ctx, cancel := context.WithTimeout(ctx, publishTimeout)
		defer cancel()
		if err := g.Instant[order.Channel].Publish(ctx, ledger.InstantMessages(receipt.Ticket())); err != nil {
			g.Log.Warn("a single message is stored, and left to the sweep", "notification", receipt.ID, "error", err)
		}
	}
	w.Header().Set("Location", notificationsPath+"/"+url.PathEscape(receipt.EventID))
	writeJSON(w, "application/json", status, receipt)
	return nil
}

func (g *Gateway) accept(ctx context.Context, order *ledger.Order) (receipt ledger.Receipt, isNew bool, err error) {
	pseudonyms, err := g.Consent.Pseudonyms(ctx)
	if err != nil {
		return receipt, false, err
	}
	content, _ := json.Marshal([]any{order.EventID, order.UserID, order.Template, order.Data}) // in order of name, and always without error
	order.Fingerprint = pseudonyms.OfContent(string(content))
	err = g.checkOrder(ctx, order)
	if _, refused := errors.AsType[refusal](err); refused {
		// A repeat gets the first answer, though its template has changed since.
		if receipt, findErr := g.Ledger.Receipt(ctx, order.EventID); !errors.Is(findErr, ledger.ErrNotFound) {
			return receipt, false, findErr
		}
	}
	if err != nil {
		return receipt, false, err
	}
	return g.Ledger.Accept(ctx, *order)
}

func (g *Gateway) showReceipt(w http.ResponseWriter, r *http.Request, _ []byte) (err error) {
	receipt, err := ledger.Receipt{}, ledger.ErrNotFound
	if id := r.PathValue("event_id"); isName(id) {
		receipt, err = g.Ledger.Receipt(r.Context(), id)
	}
	if errors.Is(err, ledger.ErrNotFound) {
		return refusal{http.StatusNotFound, "no message has that event_id, or none within DRUMBEAT_RETENTION", "event_id"}
	} else if err == nil {
		writeJSON(w, "application/json", http.StatusOK, receipt)
	}
	return err
}
