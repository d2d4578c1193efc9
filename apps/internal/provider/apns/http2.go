package apns

import (
	"net/http"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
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
	// Otherwise each of the first hundred requests dials. A connection that is full still gets a second beside it.
	transport.MaxConnsPerHost = 1
	// Every request shares the connection, so one that has died in silence must be found.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
	return transport
}

// exchange makes the request once. Given GetBody, Go would repeat it after a PROTOCOL_ERROR, which leaves open whether it was acted on.
func exchange(transport http.RoundTripper, request *http.Request) (*provider.Answer, provider.Result) {
	request.GetBody = nil
	answer, failure := provider.Exchange(transport, request)
	switch reason := failure.Reason; {
	case answer != nil:
	// RFC 9113 section 8.7 promises that these two were not processed. Go tells them only in words; if those change, they are Lost.
	case strings.Contains(reason, "graceful shutdown GOAWAY"), strings.Contains(reason, "REFUSED_STREAM"):
		failure = provider.Result{Verdict: provider.Unavailable, Reason: "APNs turned the request away unread"}
	case failure.Verdict == provider.Lost && strings.Contains(strings.ToLower(reason), "stream"): // its number would make each reason differ
		failure.Reason = "no answer: APNs broke off the request"
	}
	return answer, failure
}
