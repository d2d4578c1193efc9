package api

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
)

func FuzzParseRequest(f *testing.F) {
	f.Add(`{"event_id": "a", "user_id": 1, "template": "t", "data": {"code": "1\ud800", "n": 1e400, "b": true, "none": null}, "expires_in": 60}`)
	f.Add("\uFEFF" + `{"event_id": 1, "user_id": "\u0000", "template": {}, "data": null}`)
	f.Fuzz(func(t *testing.T, body string) {
		o, err := parseRequest([]byte(body))
		if refused, ok := errors.AsType[limits.Refusal](err); err != nil {
			if !ok || refused.Status/100 != 4 {
				t.Fatalf("it is refused with %#v", err)
			}
			return
		}
		stored := o.EventID + o.UserID + o.Template
		for name, value := range o.Data {
			stored += name + value
		}
		if !utf8.ValidString(stored) || strings.ContainsRune(stored, 0) || o.EventID == "" || o.Life <= 0 || o.Life > longestLife {
			t.Fatalf("PostgreSQL cannot store %+v", o)
		}
	})
}
