package fetch

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	defaultTimeout  = 30 * time.Second
	mostHeaderBytes = 128 << 10
	mostIdle        = 512
	// Under the 5 s after which Apache and Node hang up, so that a request seldom meets a closing connection.
	longestIdle = 4 * time.Second
)

// Options set up a Client.
type Options struct {
	// Allow names the networks that may be reached although they are not public.
	Allow     []netip.Prefix
	UserAgent string
	// Timeout bounds a whole request, from the look-up to the body's end. Zero is 30 s.
	Timeout time.Duration
	// Resolver is the system's if nil.
	Resolver Resolver
	// Now is time.Now if nil. Several goroutines call it.
	Now func() time.Time
}

// Client fetches from servers that it does not trust. It uses no proxy, sends
// no cookies or Referer, and may be used concurrently.
type Client struct {
	transport        *http.Transport
	dialer           *dialer
	userAgent        string
	timeout          time.Duration
	now              func() time.Time
	betweenDripLooks time.Duration
}

// Request is what to fetch, and how much of it.
type Request struct {
	URL *url.URL
	// ETag and LastModified, from an earlier Response, make the request conditional.
	ETag, LastModified string
	// Limit gives the most decoded bytes to read of a 2xx body, by Response.MediaType.
	// If it is nil or gives 0, the body is not read.
	Limit func(mediaType string) int64
	// Truncate cuts a longer body at the limit, where it would else be a Trap.
	Truncate bool
}

// NewClient returns a Client, which the caller must Close.
func NewClient(o Options) *Client {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Resolver == nil {
		o.Resolver = net.DefaultResolver
	}
	timeout := cmp.Or(o.Timeout, defaultTimeout)
	d := &dialer{
		dns:       dnsCache{resolver: o.Resolver, now: o.Now, answers: map[string]dnsAnswer{}},
		allow:     slices.Clone(o.Allow),
		timeout:   timeout,
		headStart: headStart,
		connect:   new(net.Dialer).DialContext,
	}
	// With a dialer of its own the transport speaks only HTTP/1.1, which is all that one request at a time needs.
	transport := &http.Transport{
		DialContext:            d.dial,
		TLSHandshakeTimeout:    timeout,
		DisableCompression:     true,
		MaxIdleConns:           mostIdle,
		MaxIdleConnsPerHost:    1,
		IdleConnTimeout:        longestIdle,
		MaxResponseHeaderBytes: mostHeaderBytes,
		WriteBufferSize:        1 << 10,
	}
	return &Client{transport: transport, dialer: d, userAgent: o.UserAgent, timeout: timeout, now: o.Now, betweenDripLooks: betweenDripLooks}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Get sends one GET, and neither follows a redirect nor tries again. The caller
// must Close the response's Body.
func (c *Client) Get(ctx context.Context, r Request) Response {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, errOutOfTime)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	answer, err := c.transport.RoundTrip(c.httpRequest(r).WithContext(ctx))
	if err != nil {
		return Response{Failure: requestFailure(cmp.Or(ctx.Err(), err))}
	}
	defer func() { _ = answer.Body.Close() }()

	response := readHeader(answer, c.now())
	if answer.StatusCode/100 != 2 || r.Limit == nil {
		return response
	}
	if limit := r.Limit(response.MediaType); limit > 0 {
		paced := c.watchForDrip(answer.Body, abort)
		defer paced.stop()
		response.Body, err = download(answer, paced, limit, r.Truncate)
		if err != nil {
			response.Failure = c.bodyFailure(ctx, err)
		}
	}
	return response
}

func (c *Client) httpRequest(r Request) *http.Request {
	header := http.Header{"User-Agent": {c.userAgent}, "Accept": {"*/*"}, "Accept-Encoding": {"gzip"}}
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
