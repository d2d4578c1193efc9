package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"
)

const (
	atOnce = 8
	// Mailgun gives up on a post after ten seconds.
	workTimeout = 8 * time.Second
)

// refusal is the client's fault. Any other error is the gateway's, and its text is not shown.
type refusal struct {
	status int
	why    string
	// field names the part of the request that is at fault, if one is.
	field string
}

func (r refusal) Error() string { return r.why }

type (
	endpoint func(w http.ResponseWriter, r *http.Request, body []byte) error
	refuser  func(w http.ResponseWriter, r *http.Request, refused refusal)
)

// door lets one kind of caller in, a few at a time, so that a flood of them leaves the others and the senders their connections.
type door struct {
	largestBody int64
	refuse      refuser
	working     chan struct{}
	log         *slog.Logger
}

func (g *Gateway) newDoor(largestBody int64, refuse refuser) *door {
	return &door{largestBody, refuse, make(chan struct{}, atOnce), g.Log}
}

func (d *door) to(do endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := d.work(w, r, do)
		if refused, ok := errors.AsType[refusal](err); ok {
			d.refuse(w, r, refused)
		} else if err != nil {
			// The pattern, since the path of a link is a credential.
			d.log.Error("cannot answer", "route", r.Pattern, "error", err)
			w.Header().Set("Retry-After", "5")
			d.refuse(w, r, refusal{status: http.StatusServiceUnavailable, why: "this cannot be done just now, and the gateway's log says why; try again"})
		}
	})
}

// work reads the body first, so that a slow client holds no place.
func (d *door) work(w http.ResponseWriter, r *http.Request, do endpoint) error {
	body, err := d.readBody(w, r)
	if err != nil {
		return err
	}
	// What has arrived whole is stored, even if the client leaves: Mailgun never repeats a delivery notice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), workTimeout)
	defer cancel()
	select {
	case d.working <- struct{}{}:
		defer func() { <-d.working }()
		return do(w, r.WithContext(ctx), body)
	case <-ctx.Done():
		return errors.New("too many requests are waiting for the database")
	}
}

func (d *door) readBody(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	if r.ContentLength <= d.largestBody {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, d.largestBody))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || r.ContentLength > d.largestBody {
		return nil, refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d KiB", d.largestBody>>10), "body"}
	} else if err != nil {
		return nil, refusal{http.StatusBadRequest, "the body was cut off, or came too slowly", "body"}
	}
	return body, nil
}

func plainRefusal(w http.ResponseWriter, _ *http.Request, refused refusal) {
	http.Error(w, refused.why, refused.status)
}
