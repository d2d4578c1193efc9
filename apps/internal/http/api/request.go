package api

import (
	"bytes"
	"cmp"
	"encoding/json"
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
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	defaultLife   = 10 * time.Minute
	longestLife   = 24 * time.Hour
	longestName   = 200
	mostFallbacks = 4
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
	if err := json.Unmarshal(raw, &text); err != nil {
		text = string(raw)
	}
	return text, true
}

func isAbsent(raw json.RawMessage) bool { return raw == nil || string(raw) == "null" }

var fieldNames = []string{"event_id", "user_id", "template", "data", "to", "locale", "fallback", "send_at", "expires_in"}

// parseRequest checks all that can be checked of a request alone.
func parseRequest(body []byte) (request ledger.SingleRequest, err error) {
	var fields map[string]json.RawMessage
	err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &fields) // PowerShell writes a byte order mark
	if err != nil || fields == nil || !utf8.Valid(body) {
		return request, limits.Refusal{Status: http.StatusBadRequest, Why: `the body must be one JSON object in UTF-8, with "event_id", "template", and "user_id" or "to"`, Field: "body"}
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(fieldNames, field) {
			return request, invalid(field, "is not a field; they are %s", strings.Join(fieldNames, ", "))
		}
	}
	maps.DeleteFunc(fields, func(_ string, raw json.RawMessage) bool { return isAbsent(raw) })
	var errs [9]error
	request.EventID, errs[0] = parseName("event_id", fields["event_id"])
	request.Template, errs[1] = parseName("template", fields["template"])
	if fields["user_id"] != nil || fields["to"] == nil {
		request.UserID, errs[2] = parseName("user_id", fields["user_id"])
	}
	request.Life, errs[3] = parseLife(fields["expires_in"])
	request.Data, errs[4] = parseData(fields["data"])
	request.To, errs[5] = parseText("to", fields["to"], addressForm, "one email address or phone number, as a string")
	request.Locale, errs[6] = parseText("locale", fields["locale"], localeForm, "a language such as ko or pt-BR")
	request.Fallback, errs[7] = parseFallback(fields["fallback"], request.Template)
	request.SendAt, errs[8] = parseSendAt(fields["send_at"])
	return request, cmp.Or(errs[:]...)
}

func parseName(field string, raw json.RawMessage) (string, error) {
	switch name, _ := scalar(raw); {
	case raw == nil:
		return "", invalid(field, "is missing")
	case !isName(name) || raw[0] == 't' || raw[0] == 'f':
		return "", invalid(field, "must be one line of 1 to %d characters, or a number", longestName)
	case field == "event_id" && (name == "." || name == ".."):
		return "", invalid(field, "cannot be the last part of a URL; choose another")
	default:
		return name, nil
	}
}

func parseLife(raw json.RawMessage) (time.Duration, error) {
	if raw == nil {
		return defaultLife, nil
	}
	seconds, err := strconv.ParseInt(string(raw), 10, 32)
	life := time.Duration(seconds) * time.Second
	if err != nil || life <= 0 || life > longestLife {
		return 0, invalid("expires_in", "must be a whole number of seconds, from 1 to %.0f", longestLife.Seconds())
	}
	return life, nil
}

// longestText is kept out of the forms, since a counted class of letters takes megabytes to compile.
const longestText = 320

var (
	addressForm = lazyregexp.New(`^\PC+$`)
	// A locale may be as a system or a browser gives it: ko_KR.UTF-8, or a whole Accept-Language.
	localeForm = lazyregexp.New(`^[A-Za-z]{2,3}([-_.@,;][ -~]{0,196})?$`)
)

func parseText(field string, raw json.RawMessage, form *lazyregexp.Regexp, what string) (text string, err error) {
	if raw == nil {
		return "", nil
	}
	err = json.Unmarshal(raw, &text)
	if text = strings.TrimSpace(text); err != nil || utf8.RuneCountInString(text) > longestText || !form.MatchString(text) {
		return "", invalid(field, "must be %s", what)
	}
	return text, nil
}

func parseFallback(raw json.RawMessage, first string) (names []string, err error) {
	if raw != nil && (json.Unmarshal(raw, &names) != nil || len(names) > mostFallbacks) {
		return nil, invalid("fallback", "must be an array of up to %d names of templates", mostFallbacks)
	}
	for i, name := range names {
		if !isName(name) {
			return nil, invalid("fallback", "must have names of one line, and 1 to %d characters", longestName)
		} else if name == first || slices.Contains(names[:i], name) {
			return nil, invalid("fallback", "would try %q twice", name)
		}
	}
	return names, nil
}

func parseSendAt(raw json.RawMessage) (*time.Time, error) {
	if raw == nil {
		return nil, nil
	}
	text, _ := scalar(raw)
	at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1))) // RFC 3339 section 5.6 allows both
	if err != nil || at.UTC().Year() < 1970 {
		return nil, invalid("send_at", "must be a time with its offset, such as 2027-03-01T09:00:00+09:00")
	}
	return new(at.Round(time.Microsecond)), nil
}

func parseData(raw json.RawMessage) (message.Data, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(raw, &fields); err != nil && raw != nil {
		return nil, invalid("data", "must be an object, with a field for each of the template's variables")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		texts := message.DataOf(map[string]json.RawMessage{"value": fields[name]}).Texts()
		if !isAbsent(fields[name]) && (!isName(name) || strings.ContainsRune(strings.Join(texts, ""), 0)) {
			return nil, invalid("data."+name, "must have a one-line name, and no NUL in any text")
		}
	}
	return message.DataOf(fields), nil
}

// identity is the same for a request and its repeat. Its keyed hash is stored, so it never changes, and drumbeat.notify makes the same.
func identity(r ledger.SingleRequest) string {
	options := struct {
		Fallback []string `json:"fallback,omitempty"`
		Locale   string   `json:"locale,omitempty"`
		SendAt   *int64   `json:"send_at,omitempty"`
		To       string   `json:"to,omitempty"`
	}{Fallback: r.Fallback, Locale: r.Locale, To: r.To}
	if r.SendAt != nil {
		options.SendAt = new(r.SendAt.UnixMicro())
	}
	parts := []any{r.EventID, r.UserID, r.Template, r.Data.Identity()}
	if r.Envelope != (ledger.Envelope{}) || len(r.Fallback) > 0 || r.SendAt != nil {
		parts = append(parts, options)
	}
	content, _ := json.Marshal(parts) // sorts the data by name, and cannot fail
	return string(content)
}
