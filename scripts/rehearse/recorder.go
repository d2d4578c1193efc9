package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/history"
)

// call is a request to AWS, as IAM sees it.
type call struct{ action, resource string }

// recorder passes one function's requests on to moto, and notes each.
type recorder struct {
	proxy *httputil.ReverseProxy
	seen  history.List[call]
}

func newRecorder(moto *url.URL) *recorder {
	proxy := httputil.NewSingleHostReverseProxy(moto)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	return &recorder{proxy: proxy}
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.seen.Add(callOf(request, body))
	request.Body = io.NopCloser(bytes.NewReader(body))
	r.proxy.ServeHTTP(w, request)
}

// calls returns each different call, in order of action.
func (r *recorder) calls() []call {
	calls := r.seen.All()
	slices.SortFunc(calls, func(a, b call) int { return strings.Compare(a.action+a.resource, b.action+b.resource) })
	return slices.Compact(calls)
}

var credentialScope = regexp.MustCompile(`/([\w-]+)/([\w-]+)/aws4_request`)

// callOf gives a request that it does not know an action that no policy has.
func callOf(request *http.Request, body []byte) call {
	unknown := call{"unknown", request.Method + " " + request.URL.String()}
	scope := credentialScope.FindStringSubmatch(request.Header.Get("Authorization"))
	if scope == nil {
		return unknown
	}
	region, service := scope[1], scope[2]
	_, operation, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	var fields struct{ QueueURL, SecretID string }
	_ = json.Unmarshal(body, &fields) // without them, the resource matches no policy
	switch service {
	case "sqs":
		queueURL, err := url.Parse(fields.QueueURL)
		if err == nil {
			return call{"sqs:" + strings.TrimSuffix(operation, "Batch"), "arn:aws:sqs:" + region + strings.ReplaceAll(queueURL.Path, "/", ":")}
		}
	case "secretsmanager":
		return call{"secretsmanager:" + operation, fields.SecretID}
	case "sns":
		form, err := url.ParseQuery(string(body))
		if err == nil {
			return call{"sns:" + form.Get("Action"), form.Get("TopicArn")}
		}
	case "s3":
		if operation := request.URL.Query().Get("x-id"); operation != "" {
			return call{"s3:" + operation, "arn:aws:s3:::" + strings.TrimPrefix(request.URL.Path, "/")}
		}
	}
	return unknown
}
