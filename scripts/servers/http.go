package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Client makes requests that are expected to succeed. The zero Client is ready to use.
type Client struct {
	HTTP   http.Client
	Header map[string]string
	// Status is the only one that counts as success. The default is any 2xx.
	Status int
}

// Do returns the body of the answer.
func (c Client) Do(ctx context.Context, method, url, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, value := range c.Header {
		request.Header.Set(name, value)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 || c.Status != 0 && response.StatusCode != c.Status {
		return answer, fmt.Errorf("%s %s: %s: %s", method, request.URL.Redacted(), response.Status, answer)
	}
	return answer, err
}

// Sandbox is a running apps/sandbox.
type Sandbox struct {
	URL string
	// Settings lead Drumbeat to it, and have the form of os.Environ.
	Settings []string

	t *Script
}

// StartSandbox runs the binary at path on a free port.
func StartSandbox(t *Script, path string, flags ...string) *Sandbox {
	process := Program{Path: path}.Start(t, append(flags, "--listen", "127.0.0.1:0")...)
	box := &Sandbox{URL: process.AwaitLog(`The sandbox is at (\S+)\n`), t: t}
	// It has printed all its settings by the time that it answers.
	Get[any](box, "/api/stats")
	for line := range strings.Lines(process.Log()) {
		if setting, ok := strings.CutPrefix(line, "export "); ok {
			box.Settings = append(box.Settings, strings.TrimSpace(setting))
		}
	}
	return box
}

// Do makes a request of the sandbox, and returns the body of the answer.
func (s *Sandbox) Do(method, path, body string) []byte {
	return Must(Client{}.Do(s.t.Context(), method, s.URL+path, body))
}

// Get decodes the JSON at a path of the sandbox.
func Get[V any](s *Sandbox, path string) V { return Decode[V](s.Do(http.MethodGet, path, "")) }

// Decode fails the script unless text is JSON that fits V.
func Decode[V any](text []byte) (value V) {
	err := json.Unmarshal(text, &value)
	return Must(value, err)
}
