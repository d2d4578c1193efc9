package sandbox

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// A response is a status and a body, ready to be written.
type response struct {
	status int
	body   string
}

// A handler returns its response, or the zero response to give none.
type handler func(http.ResponseWriter, *http.Request) response

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := h(w, r)
	if answer.status == 0 {
		return
	}
	contentType := "text/plain; charset=utf-8"
	if strings.HasPrefix(answer.body, "{") || strings.HasPrefix(answer.body, "[") {
		contentType = "application/json"
	}
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), contentType))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body) // a client that has left needs no answer
}

type fields = map[string]any

func jsonResponse(status int, value any) response {
	return response{status, encodeJSON(value)}
}

// mailgunError is JSON, except for the 401, which Mailgun sends as plain text.
func mailgunError(status int, message string) response {
	if status == http.StatusUnauthorized {
		return response{status, "Forbidden"}
	}
	return jsonResponse(status, fields{"message": message})
}

func badRequest(err error) response { return mailgunError(http.StatusBadRequest, err.Error()) }

// encodeJSON leaves <, > and & alone, as Mailgun does.
func encodeJSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic("sandbox: encode JSON: " + err.Error()) // only our own types get here
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// readBody reads the body of any request but a send.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const maxBodyBytes = 4 << 20
	return io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
}
