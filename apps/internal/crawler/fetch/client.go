// Package fetch reads links and fetches them from strangers' servers.
//
// [Resolve] turns a link into a normal URL, which is the form that every other
// function here expects. [Client.Get] makes one guarded request; redirects,
// retries, robots.txt and politeness are the caller's.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
)

const (
	mostHeaderBytes = 128 << 10
	mostIdle        = 512
	// Under the 5 s after which Apache and Node hang up, so that a request seldom meets a closing connection.
	longestIdle       = 4 * time.Second
	longestValidator  = 256
	longestRetryAfter = 24 * time.Hour
)

// Options set up a Client.
type Options struct {
	// Allow names the networks that may be reached although they are not public.
	Allow     []netip.Prefix
	UserAgent string
	// Timeout bounds a whole request, from the look-up to the body's end.
	Timeout time.Duration
	// Resolver is the system's if nil.
	Resolver Resolver
	Now      func() time.Time
}

// Client fetches from servers that it does not trust. It uses no proxy, sends
// no cookies or Referer, and may be used concurrently.
type Client struct {
	Options
	transport *http.Transport
	dns       cache.Cache[string, []netip.Addr]
	connect   func(ctx context.Context, network, address string) (net.Conn, error)
}

// Request is what to fetch, and how much of it.
type Request struct {
	URL *url.URL
	// ETag and LastModified, from an earlier Response, make the request conditional.
	ETag, LastModified string
	// Limit gives the most decoded bytes to read of a 2xx body, by its Content-Type.
	// If it is nil or gives 0, the body is not read.
	Limit func(contentType string) int64
	// AsPage asks for HTML first, as a browser does. Some sites have nothing for any other request.
	AsPage bool
	// Truncate cuts a longer body at the limit, where it would else be a Trap.
	Truncate bool
}

// Response is what came of a Request. After a failure in the body, it has both a Status and a Failure.
type Response struct {
	// Status is 0 without an answer.
	Status int
	// Location is as the server sent it, and may be any bytes.
	Location    string
	ContentType string
	SetsCookie  bool
	// ETag and LastModified are "" if they are long or not printable ASCII.
	ETag, LastModified string
	// RobotsTag has the values of X-Robots-Tag.
	RobotsTag []string
	// RetryAfter is 0 if the server named no time, and at most 24 hours.
	RetryAfter time.Duration
	// Body is nil unless it was read.
	Body    *Body
	Failure *Failure
}

// NewClient returns a Client, which the caller must Close.
func NewClient(o Options) *Client {
	if o.Resolver == nil {
		o.Resolver = net.DefaultResolver
	}
	c := &Client{Options: o, connect: new(net.Dialer).DialContext}
	// With a dialer of its own the transport speaks only HTTP/1.1, which is all that one request at a time needs.
	c.transport = &http.Transport{
		DialContext:            c.dial,
		TLSHandshakeTimeout:    o.Timeout,
		DisableCompression:     true,
		MaxIdleConns:           mostIdle,
		MaxIdleConnsPerHost:    1,
		IdleConnTimeout:        longestIdle,
		MaxResponseHeaderBytes: mostHeaderBytes,
		WriteBufferSize:        1 << 10,
	}
	return c
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Get sends one GET, and neither follows a redirect nor tries again. The caller
// must Close the response's Body.
func (c *Client) Get(ctx context.Context, r Request) Response {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, &Failure{Trap, "the body arrives too slowly: it was not done after " + c.Timeout.String()})
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	answer, err := c.transport.RoundTrip(c.httpRequest(r).WithContext(ctx))
	if err != nil {
		return Response{Failure: requestFailure(cmp.Or(ctx.Err(), err))}
	}
	defer func() { _ = answer.Body.Close() }()

	response := readHeader(answer, c.Now())
	if answer.StatusCode/100 != 2 || r.Limit == nil {
		return response
	}
	if limit := r.Limit(response.ContentType); limit > 0 {
		wire := &minSpeedReader{from: answer.Body, began: time.Now(), deadline: time.AfterFunc(slowGrace, func() { abort(errTooSlow) })}
		defer wire.deadline.Stop()
		if response.Body, err = download(answer, wire, limit, r.Truncate); err != nil {
			response.Failure = bodyFailure(ctx, err)
		}
	}
	return response
}

func (c *Client) httpRequest(r Request) *http.Request {
	header := http.Header{"User-Agent": {c.UserAgent}, "Accept": {"*/*"}, "Accept-Encoding": {"gzip"}}
	if r.AsPage {
		header.Set("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")
	}
	if etag := validator(r.ETag); etag != "" {
		header.Set("If-None-Match", etag)
	}
	if modified := validator(r.LastModified); modified != "" {
		header.Set("If-Modified-Since", modified)
	}
	return &http.Request{
		Method: http.MethodGet, URL: r.URL, Header: header,
		// The transport repeats a GET at once if a kept connection closes
		// unanswered, but not one with a body. This body adds nothing to the wire.
		Body: io.NopCloser(strings.NewReader("")), TransferEncoding: []string{"identity"},
	}
}

func readHeader(answer *http.Response, now time.Time) Response {
	header := answer.Header
	return Response{
		Status:       answer.StatusCode,
		Location:     header.Get("Location"),
		ContentType:  strings.ToValidUTF8(header.Get("Content-Type"), "\uFFFD"),
		ETag:         validator(header.Get("ETag")),
		LastModified: validator(header.Get("Last-Modified")),
		SetsCookie:   header.Get("Set-Cookie") != "",
		RobotsTag:    header.Values("X-Robots-Tag"),
		RetryAfter:   retryAfter(header.Get("Retry-After"), now),
	}
}

// validator returns value if it is fit to store and to send back, or else "".
func validator(value string) string {
	if len(value) > longestValidator || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return value
}

// retryAfter reads seconds or a date (RFC 9110, 10.2.3).
func retryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), longestRetryAfter)
	}
	return 0
}
