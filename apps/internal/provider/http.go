package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	longestAnswer = 1 << 20
	// LongestWait bounds what a provider can ask for.
	LongestWait = 24 * time.Hour
)

// Answer is a provider's response, read whole.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// CutOff means that there was more to the body.
	CutOff bool
}

// Exchange makes a request once, and follows no redirect. When there is no answer, the result says whether the
// request can have arrived. A body that is cut off is returned as far as it came, since the status may be enough.
func Exchange(transport http.RoundTripper, request *http.Request) (*Answer, Result) {
	ctx, connected := WatchConnection(request.Context())
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, NoAnswer(connected(), err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	return &Answer{Status: response.StatusCode, Header: response.Header, Body: body, CutOff: err != nil || len(body) == longestAnswer}, Result{}
}

// WatchConnection returns a context for one request, and a way to ask whether that got a connection.
func WatchConnection(ctx context.Context) (context.Context, func() bool) {
	var connected atomic.Bool
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}), connected.Load
}

// NoAnswer is the result of a request that failed. Without a connection it cannot have arrived.
func NoAnswer(connected bool, err error) Result {
	if connected {
		return Result{Verdict: Lost, Reason: "no answer: " + Cause(err)}
	}
	return Result{Verdict: Unavailable, Reason: "no connection: " + Cause(err)}
}

// Cause is an error's words without the URL, which may be a credential, and without the local port, which would make each one differ.
func Cause(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "timed out"
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return (&net.OpError{Op: network.Op, Net: network.Net, Addr: network.Addr, Err: network.Err}).Error()
	}
	return err.Error()
}

// ByStatus is what an answer other than an acceptance means when only its status is known, for a provider without a Log.
func (a *Answer) ByStatus(name, words string, now time.Time) Result {
	result := Result{Reason: fmt.Sprintf("%s answered %d: %.400s", name, a.Status, cmp.Or(words, http.StatusText(a.Status)))}
	switch status := a.Status; {
	case status == http.StatusTooManyRequests || status == 420:
		result.Verdict, result.Wait = Throttled, RetryAfter(a.Header, now)
	case status == http.StatusRequestEntityTooLarge:
		result.Verdict = TooLarge
	case status == http.StatusInternalServerError || status == http.StatusServiceUnavailable || status == http.StatusRequestTimeout:
		result.Verdict = Unavailable
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		result.Verdict = CampaignFault
	case status >= 300 && status < 500 && status != http.StatusSeeOther: // a 303 says that a POST has been acted on
		result.Verdict = AccountFault
	}
	return result
}

// RetryAfter returns the wait that the header of that name asks for, or 0.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait = at.Sub(now)
	} else {
		return 0
	}
	return min(max(wait, time.Second), LongestWait)
}
