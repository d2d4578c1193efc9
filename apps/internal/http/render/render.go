// Package render writes the responses of the preference page and the console.
package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
)

// Hash returns the source by which a Content-Security-Policy allows one inline style or script.
func Hash(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Page writes a whole page or, if its template fails, nothing.
func Page(w http.ResponseWriter, status int, headers map[string]string, page interface{ Execute(io.Writer, any) error }, data any) error {
	var body bytes.Buffer
	if err := page.Execute(&body, data); err != nil {
		return err
	}
	Bytes(w, status, headers, body.Bytes())
	return nil
}

// Bytes writes a response that search engines are to leave out.
func Bytes(w http.ResponseWriter, status int, headers map[string]string, body []byte) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	w.Header().Set("X-Robots-Tag", "noindex")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has left
}
