package apns

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	// mostAttempts bounds the retries of a request that APNs did not read, which is usual while a connection opens or closes.
	mostAttempts = 3
	// warmFor is less than an idle connection is kept.
	warmFor = 25 * time.Second
)

func overHTTP2(base http.RoundTripper) http.RoundTripper {
	transport, ok := base.(*http.Transport)
	if !ok {
		return base
	}
	transport = transport.Clone()
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	// Apple takes a burst of connections for an attack. One that is full still gets a second beside it.
	transport.MaxConnsPerHost = 1
	// Every request shares the connection, so one that has died in silence must be found.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
	return &warmingTransport{Transport: transport, first: semaphore.NewWeighted(1)}
}

// warmingTransport sends one request ahead of the rest when the connection may be new, because APNs may allow that a single
// stream until it has seen the JWT. StrictMaxConcurrentRequests should do this, but deadlocks in Go 1.26.
type warmingTransport struct {
	*http.Transport

	first *semaphore.Weighted
	// answeredAt is in Unix seconds, and is 0 after a failure.
	answeredAt atomic.Int64
}

func (s *warmingTransport) isWarm() bool {
	return time.Since(time.Unix(s.answeredAt.Load(), 0)) < warmFor
}

func (s *warmingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !s.isWarm() {
		if err := s.first.Acquire(request.Context(), 1); err != nil {
			return nil, err
		}
		if s.isWarm() {
			s.first.Release(1)
		} else {
			defer s.first.Release(1)
		}
	}
	// With GetBody, Go would repeat a request after a PROTOCOL_ERROR, though that leaves open whether it was acted on.
	once := *request
	once.GetBody = nil
	response, err := s.Transport.RoundTrip(&once)
	if err != nil {
		s.answeredAt.Store(0)
		return nil, err
	}
	s.answeredAt.Store(time.Now().Unix())
	return response, nil
}

// post repeats a request only if APNs certainly did not read it.
func post(ctx context.Context, host provider.Host, url string, header http.Header, body []byte) (*provider.Answer, provider.Result) {
	for range mostAttempts {
		answer, failure := host.Request(ctx, http.MethodPost, url, header, body)
		if wasUnread(failure.Reason) {
			continue
		}
		if failure.Verdict == provider.Lost && strings.Contains(strings.ToLower(failure.Reason), "stream") {
			failure.Reason = "no answer: APNs broke off the request" // the stream's number would make each reason differ
		}
		return answer, failure
	}
	return nil, provider.Unavailable.Because("APNs turned the request away unread")
}

// wasUnread knows the two cases of RFC 9113 section 8.7. Go tells them only in words; should those change, the result is Lost.
func wasUnread(reason string) bool {
	return strings.Contains(reason, "graceful shutdown GOAWAY") || strings.Contains(reason, "; REFUSED_STREAM")
}
