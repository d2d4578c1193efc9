package api

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// Connections is the most that the API takes from the database at once.
	Connections = limits.AtOnce

	notificationsPath = "/v1/notifications"
	largestRequest    = 64 << 10
	// A queue that is slower than this is left to the sweep.
	publishTimeout = 2 * time.Second
)

// API takes requests for single messages, and answers for them.
type API struct {
	Singles  ledger.Singles
	Screener *screen.Screener
	Consent  *consent.Store
	Operator *operate.Operator
	Keys     *access.Keys
	// Queues has the queue of each channel that can send single messages.
	Queues map[string]queue.Publisher
	Now    func() time.Time
	Log    *slog.Logger

	templates cache.Cache[string, screen.Template]
}

// Mount adds the routes, which are all under /v1/.
func (a *API) Mount(mux *http.ServeMux) {
	const mayNotSend = "this key may not send; make one with: drumbeat keys create NAME"
	senders := limits.New(largestRequest, writeProblem, a.Log)
	mux.Handle("POST "+notificationsPath, senders.Handler(a.Keys.Require(a.notify, mayNotSend, access.Send)))
	mux.Handle("GET "+notificationsPath+"/{event_id...}", senders.Handler(a.Keys.Require(a.showStatus, mayNotSend, access.Send)))
	mux.Handle("DELETE "+notificationsPath+"/{event_id...}", senders.Handler(a.Keys.Require(a.cancel, mayNotSend, access.Send)))
	for pattern, allowed := range map[string]string{notificationsPath: "POST", notificationsPath + "/": "GET, HEAD, DELETE"} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", allowed)
			writeProblem(w, r, limits.Refusal{Status: http.StatusMethodNotAllowed, Why: "this path takes " + allowed})
		})
	}
	a.mountPreferences(mux, senders)
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, r, limits.Refusal{Status: http.StatusNotFound, Why: "there is no such path; single messages are at " + notificationsPath})
	})
}

// writeProblem follows RFC 9457.
func writeProblem(w http.ResponseWriter, _ *http.Request, refused limits.Refusal) {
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

func (a *API) notify(w http.ResponseWriter, r *http.Request, body []byte) error {
	request, err := parseRequest(body)
	if err != nil {
		return err
	}
	if err := checkLimits(request, access.KeyOf(r).Limits); err != nil {
		return err
	}
	pseudonyms, err := a.Consent.Pseudonyms(r.Context())
	if err != nil {
		return err
	}
	request.Fingerprint = pseudonyms.OfContent(identity(request))
	status, warnings, err := a.accept(r.Context(), &request)
	if err != nil {
		return err
	} else if status.Fingerprint != request.Fingerprint {
		return limits.Refusal{Status: http.StatusConflict, Why: "event_id has been used with other content; a new message needs a new one", Field: "event_id"}
	}
	code := http.StatusOK
	if status.IsNew {
		code = http.StatusAccepted
	}
	if err := a.publish(r.Context(), status); err != nil {
		a.Log.Warn("a single message is stored, and left to the sweep", "notification", status.ID, "error", err)
	}
	w.Header().Set("Location", notificationsPath+"/"+url.PathEscape(status.EventID))
	writeJSON(w, "application/json", code, struct {
		ledger.SingleStatus
		Warnings []string `json:"warnings,omitempty"`
	}{status.SingleStatus, warnings})
	return nil
}

func (a *API) accept(ctx context.Context, request *ledger.SingleRequest) (_ ledger.Accepted, warnings []string, _ error) {
	warnings, err := a.check(ctx, request)
	if err == nil {
		accepted, err := a.Singles.Accept(ctx, *request)
		return accepted, warnings, err
	}
	if _, refused := errors.AsType[limits.Refusal](err); refused {
		// A repeat gets the first answer, even if its template has changed since.
		if status, findErr := a.Singles.Status(ctx, request.EventID); !errors.Is(findErr, ledger.ErrNotFound) {
			return ledger.Accepted{SingleStatus: status}, nil, findErr
		}
	}
	return ledger.Accepted{}, nil, err
}

// publish queues a new message. It also queues one that drumbeat.notify has stored, which a repeat thus spares the wait for a tick.
func (a *API) publish(ctx context.Context, status ledger.Accepted) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	q := a.Queues[status.Channel]
	if status.Queued {
		return a.Singles.Publish(ctx, q, status.Ticket())
	} else if status.IsNew || status.Reason != "waiting" || q == nil {
		return nil
	}
	if _, err := a.Singles.Admit(ctx); err != nil {
		return err
	}
	return a.Singles.Queue(ctx, q, status.Channel)
}

// find returns the message that a request's path names.
func (a *API) find(r *http.Request) (ledger.SingleStatus, error) {
	status, err := ledger.SingleStatus{}, ledger.ErrNotFound
	if id := r.PathValue("event_id"); isName(id) {
		status, err = a.Singles.Status(r.Context(), id)
	}
	if errors.Is(err, ledger.ErrNotFound) {
		err = limits.Refusal{Status: http.StatusNotFound, Why: "no message has that event_id, or none within DRUMBEAT_RETENTION", Field: "event_id"}
	} else if err == nil && !access.KeyOf(r).Allows(status.Templates()...) {
		err = limits.Refusal{Status: http.StatusForbidden, Why: "that message names a template that is not one of this key's", Field: "event_id"}
	}
	return status, err
}

func (a *API) showStatus(w http.ResponseWriter, r *http.Request, _ []byte) error {
	status, err := a.find(r)
	if err == nil {
		writeJSON(w, "application/json", http.StatusOK, status)
	}
	return err
}

func (a *API) cancel(w http.ResponseWriter, r *http.Request, _ []byte) error {
	status, err := a.find(r)
	if err != nil {
		return err
	}
	cancelled, err := a.Singles.Cancel(r.Context(), status.EventID)
	if err != nil {
		return err
	} else if cancelled {
		return a.showStatus(w, r, nil)
	}
	why := "it is too late to cancel: a call has been made, and may have reached them; if that turns out to have failed, you can cancel the retry"
	if status.Final {
		why = "it is too late to cancel: the message's outcome is " + status.Outcome
	}
	return limits.Refusal{Status: http.StatusConflict, Why: why, Field: "event_id"}
}
