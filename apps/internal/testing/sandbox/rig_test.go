package sandbox_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

const ada, bo = "ada@example.com", "bo@example.com"

var epoch = time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC)

// A rig is a sandbox with a client, and a clock that moves only when told.
type rig struct {
	*sandbox.Server

	t           *testing.T
	client      *http.Client
	base        string
	key, domain string
	elapsed     atomic.Int64
}

type result struct {
	status int
	body   string
	header http.Header
}

func newRig(t *testing.T, options sandbox.Options) *rig {
	t.Helper()
	r := &rig{t: t, base: "http://127.0.0.1", key: sandbox.DefaultAPIKey, domain: sandbox.DefaultDomain}
	options.Now = func() time.Time { return epoch.Add(time.Duration(r.elapsed.Load())) }
	r.Server = sandbox.New(options)
	r.client = r.Client()
	return r
}

func (r *rig) useSocket() {
	server := httptest.NewServer(r.Server)
	r.t.Cleanup(server.Close)
	r.client, r.base = server.Client(), server.URL
}

func (r *rig) advance(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) try(ctx context.Context, method, path, contentType string, body io.Reader) (result, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.base+path, body)
	if err != nil {
		return result{}, err
	}
	request.Header.Set("Content-Type", contentType)
	request.SetBasicAuth("api", r.key)
	response, err := r.client.Do(request)
	if err != nil {
		return result{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return result{response.StatusCode, string(text), response.Header}, err
}

func (r *rig) do(method, path, body string) result {
	r.t.Helper()
	got, err := r.try(r.t.Context(), method, path, "application/json", strings.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	return got
}

func (r *rig) get(path string) result {
	r.t.Helper()
	return r.do(http.MethodGet, path, "")
}

func (r *rig) post(path, body string) result {
	r.t.Helper()
	return r.do(http.MethodPost, path, body)
}

// encodeForm makes a valid mail to Ada, with these fields changed.
func encodeForm(changes url.Values) (contentType string, body *bytes.Buffer) {
	form := url.Values{"from": {"news@example.com"}, "to": {ada}, "subject": {"Hi"}, "text": {"Hello"}}
	maps.Copy(form, changes)
	body = &bytes.Buffer{}
	writer := multipart.NewWriter(body)
	for name, values := range form {
		for _, value := range values {
			_ = writer.WriteField(name, value) // a buffer cannot fail
		}
	}
	_ = writer.Close()
	return writer.FormDataContentType(), body
}

func (r *rig) sendPath() string { return "/v3/" + r.domain + "/messages" }

func (r *rig) trySend(ctx context.Context, changes url.Values) (result, error) {
	contentType, body := encodeForm(changes)
	return r.try(ctx, http.MethodPost, r.sendPath(), contentType, body)
}

func (r *rig) send(changes url.Values) result {
	r.t.Helper()
	got, err := r.trySend(r.t.Context(), changes)
	if err != nil {
		r.t.Fatal(err)
	}
	return got
}

// adasCopy sends a mail and returns it as Ada gets it.
func (r *rig) adasCopy(changes url.Values) sandbox.Message {
	r.t.Helper()
	got := r.send(changes)
	messages := r.MessagesTo(ada)
	if len(messages) == 0 {
		r.t.Fatalf("Ada got nothing; the answer was %d %s", got.status, got.body)
	}
	return messages[len(messages)-1]
}

func addresses(first, count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf("user%d@example.com", first+i)
	}
	return list
}

func adasName(name string) []string {
	encoded, _ := json.Marshal(map[string]map[string]string{ada: {"name": name}})
	return []string{string(encoded)}
}

func decode[T any](t *testing.T, got result) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(got.body), &value); err != nil || got.status != http.StatusOK {
		t.Fatalf("got %d %s: %v", got.status, got.body, err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in %q", want, text)
	}
}
