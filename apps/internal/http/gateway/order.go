package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
)

const (
	defaultLife = 10 * time.Minute
	longestLife = 24 * time.Hour
	longestName = 200
)

// invalid never quotes a value, which may be a login code.
func invalid(field, format string, args ...any) error {
	field = fmt.Sprintf("%.100s", field)
	return limits.Refusal{Status: http.StatusUnprocessableEntity, Why: field + " " + fmt.Sprintf(format, args...), Field: field}
}

func isName(text string) bool {
	return text != "" && utf8.ValidString(text) && utf8.RuneCountInString(text) <= longestName && !strings.ContainsFunc(text, unicode.IsControl)
}

// scalar reads a string, a number or a boolean as text. A number keeps its digits, however many.
func scalar(raw json.RawMessage) (text string, ok bool) {
	if len(raw) == 0 || strings.IndexByte("{[n", raw[0]) >= 0 {
		return "", false
	}
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	return text, true
}

func isAbsent(raw json.RawMessage) bool { return raw == nil || string(raw) == "null" }

// parseOrder checks all that can be checked of a request alone.
func parseOrder(body []byte) (o ledger.SingleRequest, err error) {
	var fields map[string]json.RawMessage
	// PowerShell writes a byte order mark.
	if body = bytes.TrimPrefix(body, []byte("\uFEFF")); !utf8.Valid(body) || json.Unmarshal(body, &fields) != nil || fields == nil {
		return o, limits.Refusal{Status: http.StatusBadRequest, Why: `the body must be one JSON object in UTF-8, with "event_id", "user_id" and "template"`, Field: "body"}
	}
	names := map[string]*string{"event_id": &o.EventID, "user_id": &o.UserID, "template": &o.Template}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if names[field] == nil && field != "data" && field != "expires_in" {
			return o, invalid(field, "is not a field; they are event_id, user_id, template, data and expires_in")
		}
	}
	for _, field := range slices.Sorted(maps.Keys(names)) {
		raw := fields[field]
		if isAbsent(raw) {
			return o, invalid(field, "is missing")
		}
		if *names[field], _ = scalar(raw); !isName(*names[field]) || raw[0] == 't' || raw[0] == 'f' {
			return o, invalid(field, "must be one line of 1 to %d characters, or a number", longestName)
		}
	}
	if o.EventID == "." || o.EventID == ".." {
		return o, invalid("event_id", "cannot be the last part of a URL; choose another")
	}
	if o.Life = defaultLife; !isAbsent(fields["expires_in"]) {
		seconds, err := strconv.ParseInt(string(fields["expires_in"]), 10, 32)
		if o.Life = time.Duration(seconds) * time.Second; err != nil || o.Life <= 0 || o.Life > longestLife {
			return o, invalid("expires_in", "must be a whole number of seconds, from 1 to %.0f", longestLife.Seconds())
		}
	}
	o.Data, err = parseData(fields["data"])
	return o, err
}

func parseData(raw json.RawMessage) (map[string]string, error) {
	var fields map[string]json.RawMessage
	if raw != nil && json.Unmarshal(raw, &fields) != nil {
		return nil, invalid("data", "must be an object, with a field for each of the template's variables")
	}
	data := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if isAbsent(fields[name]) {
			continue
		}
		value, ok := scalar(fields[name])
		if !ok || !isName(name) || strings.ContainsRune(value, 0) {
			return nil, invalid("data."+name, "must have a one-line name, and be text without NUL, a number or a boolean")
		}
		data[name] = value
	}
	return data, nil
}

// template turns what is wrong with one into a refusal.
func (g *Gateway) template(ctx context.Context, name string) (screen.Template, error) {
	t, err := g.templates.Get(name, g.Now(), screen.TemplateKeptFor, func() (screen.Template, error) { return g.Screener.Template(ctx, name) })
	unusable, isUnusable := errors.AsType[screen.BadTemplate](err)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return t, invalid("template", "%q is not a row of drumbeat.templates", name)
	case isUnusable:
		return t, invalid("template", "%q %s", name, unusable.Why)
	case err == nil && g.Queues[t.Channel] == nil:
		return t, invalid("template", "%q is for the channel %s, which has no provider here", name, t.Channel)
	}
	return t, err
}

// checkOrder holds an order to its template, and fills in its channel and the stored spelling of its user ID.
func (g *Gateway) checkOrder(ctx context.Context, o *ledger.SingleRequest) error {
	t, err := g.template(ctx, o.Template)
	if err != nil {
		return err
	}
	if name := t.Missing(o.Data); name == message.UnsubscribeURL {
		return invalid("data."+name, "is missing; the template uses it, and Drumbeat makes no link until DRUMBEAT_PUBLIC_URL is set")
	} else if name != "" {
		return invalid("data."+name, "is missing; the template uses it, with no default, and contacts have no such column")
	}
	if o.UserID, err = t.Shape.UserID(o.UserID); err != nil {
		return invalid("user_id", "%v", err)
	}
	o.Channel = t.Channel
	return nil
}
