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
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

const (
	defaultLife = 10 * time.Minute
	longestLife = 24 * time.Hour
	longestName = 200
	// A new or edited template is taken up within this time.
	templateKeptFor = 5 * time.Second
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
func parseOrder(body []byte) (o ledger.Order, err error) {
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

// outline is what a request is checked against.
type outline struct {
	channel string
	needed  []string
	shape   audience.Shape
}

func (g *Gateway) readOutline(ctx context.Context, name string) (outline, error) {
	definition, err := g.Ledger.Template(ctx, name)
	if errors.Is(err, ledger.ErrNotFound) {
		return outline{}, invalid("template", "%q is not a row of drumbeat.templates", name)
	} else if err != nil {
		return outline{}, err
	}
	content, err := message.Compile(definition.Content)
	switch {
	case err != nil:
		return outline{}, invalid("template", "%q cannot be sent: %v", name, err)
	case definition.Channel == message.Email && content.From == "":
		return outline{}, invalid("template", "%q has no from_address; give it one", name)
	case g.Instant[definition.Channel] == nil:
		return outline{}, invalid("template", "%q is for the channel %s, which has no provider here", name, definition.Channel)
	}
	shape, err := g.Audience.Shape(ctx)
	if err != nil {
		return outline{}, err
	}
	return outline{definition.Channel, shape.Lacking(content), shape}, nil
}

// checkOrder holds an order to its template, and fills in its channel and the stored spelling of its user ID.
func (g *Gateway) checkOrder(ctx context.Context, o *ledger.Order) error {
	t, err := g.outlines.Get(o.Template, g.Ledger.Clock.Now(), templateKeptFor, func() (outline, error) { return g.readOutline(ctx, o.Template) })
	if err != nil {
		return err
	}
	for _, name := range t.needed {
		if _, given := o.Data[name]; !given {
			return invalid("data."+name, "is missing; the template uses it, with no default, and contacts have no such column")
		}
	}
	if o.UserID, err = t.shape.UserID(o.UserID); err != nil {
		return invalid("user_id", "%v", err)
	}
	o.Channel = t.channel
	return nil
}
