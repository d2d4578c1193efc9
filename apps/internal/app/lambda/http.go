package lambda

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
)

// JSON can make text six times as long, and a response may have 6 MiB. Base64 adds a third.
const largestTextBody = 1_000_000

// Gateway takes the requests to a Function URL.
func Gateway(options app.Options) *Function {
	return newFunction(options, Function{step: "gateway", servesHTTP: true})
}

// serveHTTP buffers the response. aws-lambda-go's own adapter needs a URL that streams, which a function in a VPC cannot have.
func (l *Function) serveHTTP(ctx context.Context, payload []byte) ([]byte, error) {
	var event events.LambdaFunctionURLRequest
	if err := json.Unmarshal(payload, &event); err != nil || event.RequestContext.HTTP.Method == "" {
		return nil, l.cannotStart(errors.New("the event is not an HTTP request; invoke this function through its Function URL"))
	}
	l.learnOwnURL(event.RequestContext.DomainName)
	if err := l.start(ctx); err != nil {
		return nil, l.cannotStart(err)
	}
	recorded := httptest.NewRecorder()
	if request, err := httpRequest(ctx, event); err != nil {
		http.Error(recorded, "the request cannot be read", http.StatusBadRequest)
	} else {
		l.site.gateway.ServeHTTP(recorded, request)
	}
	if recorded.Code >= http.StatusInternalServerError {
		l.site.startAfresh()
	}
	response := events.LambdaFunctionURLResponse{StatusCode: recorded.Code, Headers: map[string]string{}}
	for name, values := range recorded.Header() {
		if name == "Set-Cookie" {
			response.Cookies = values
		} else {
			response.Headers[name] = strings.Join(values, ", ")
		}
	}
	switch body := recorded.Body.Bytes(); {
	case event.RequestContext.HTTP.Method == http.MethodHead:
	case utf8.Valid(body) && len(body) <= largestTextBody:
		response.Body = string(body)
	default:
		response.Body, response.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return json.Marshal(response)
}

// learnOwnURL stands in for the setting that Terraform cannot give a function, its own URL. AWS fills in the domain, and no caller can.
func (l *Function) learnOwnURL(domain string) {
	const setting = "DRUMBEAT_PUBLIC_URL="
	isSet := func(entry string) bool { return strings.HasPrefix(entry, setting) && entry != setting }
	if strings.HasSuffix(domain, ".on.aws") && !slices.ContainsFunc(l.options.Environ, isSet) {
		l.options.Environ = append(slices.Clone(l.options.Environ), setting+"https://"+domain)
	}
}

// gatewayPlatform sends tests only when told to, since the function otherwise lacks the senders' rules and rights.
func (s *site) gatewayPlatform() app.Platform {
	p := s.platform()
	if !s.Settings.ConsoleTestSends {
		p.NoTestSends = errors.New("the gateway function has not been given the providers' secrets; set console_test_sends = true in Terraform")
	}
	return p
}

func httpRequest(ctx context.Context, event events.LambdaFunctionURLRequest) (request *http.Request, err error) {
	body := []byte(event.Body)
	if event.IsBase64Encoded {
		if body, err = base64.StdEncoding.DecodeString(event.Body); err != nil {
			return nil, err
		}
	}
	target := "https://gateway/" + strings.TrimPrefix(event.RawPath, "/")
	if request, err = http.NewRequestWithContext(ctx, event.RequestContext.HTTP.Method, target, bytes.NewReader(body)); err != nil {
		return nil, err
	}
	request.URL.RawQuery, request.Host, request.RemoteAddr = event.RawQueryString, event.RequestContext.DomainName, event.RequestContext.HTTP.SourceIP
	for name, value := range event.Headers {
		request.Header.Set(name, value)
	}
	if len(event.Cookies) > 0 {
		request.Header.Set("Cookie", strings.Join(event.Cookies, "; "))
	}
	return request, nil
}
