package liquid

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// A value is nil, a bool, an int64, a float64, a string, a []any, or of a type in this file or *loopState.

// object keeps its keys in order.
type object struct {
	json    string
	members []field
}

type field struct {
	name  string
	value any
}

func (o *object) field(name string) (value any, found bool) {
	for i := len(o.members) - 1; i >= 0; i-- {
		if o.members[i].name == name {
			return o.members[i].value, true
		}
	}
	return nil, false
}

// span is a range, with both its ends.
type span struct{ from, to int64 }

func (s span) length() int64 {
	if s.to < s.from {
		return 0
	}
	return int64(min(uint64(s.to-s.from), math.MaxInt64-1)) + 1
}

type keyword uint8

const (
	blank keyword = iota
	empty
)

// FromJSON returns the value of valid JSON. No text at all is nil.
func FromJSON(json string) any { return fromJSON(gjson.Parse(asData(json)), 0) }

func fromJSON(parsed gjson.Result, depth int) any {
	switch {
	case parsed.Type == gjson.String:
		return parsed.Str
	case parsed.Type == gjson.Number:
		return parseNumber(parsed.Raw)
	case parsed.IsBool():
		return parsed.Bool()
	case parsed.Type == gjson.Null:
		return nil
	case depth == deepest:
		return parsed.Raw
	case parsed.IsArray():
		items := make([]any, 0, 8)
		parsed.ForEach(func(_, item gjson.Result) bool {
			items = append(items, fromJSON(item, depth+1))
			return true
		})
		return items
	}
	o := &object{json: parsed.Raw, members: make([]field, 0, 4)}
	parsed.ForEach(func(name, value gjson.Result) bool {
		o.members = append(o.members, field{name.Str, fromJSON(value, depth+1)})
		return true
	})
	return o
}

// TextOf returns a value as {{ value }} puts it out.
func TextOf(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		digits := strconv.FormatFloat(v, 'f', -1, 64)
		if !strings.Contains(digits, ".") {
			digits += ".0"
		}
		return digits
	case []any:
		return joinItems(v, "")
	case span:
		return TextOf(v.from) + ".." + TextOf(v.to)
	case *object:
		return v.json
	}
	return ""
}

// joinItems stops a little past largestText, which its caller then refuses.
func joinItems(items []any, separator string) string {
	var joined strings.Builder
	for i := 0; i < len(items) && joined.Len() <= largestText; i++ {
		if i > 0 {
			joined.WriteString(separator)
		}
		joined.WriteString(TextOf(items[i]))
	}
	return joined.String()
}

func isTruthy(value any) bool { return value != nil && value != false }

func isEmpty(value any) bool {
	switch v := value.(type) {
	case string:
		return v == ""
	case []any:
		return len(v) == 0
	case *object:
		return len(v.members) == 0
	}
	return false
}

func isBlank(value any) bool {
	if text, isText := value.(string); isText {
		return strings.TrimSpace(text) == ""
	}
	return !isTruthy(value) || isEmpty(value)
}

// member returns value[at], or nil.
func member(value, at any, afterDot bool) any {
	name, isName := at.(string)
	switch v := value.(type) {
	case *object:
		if value, found := v.field(Plain(name)); isName && found {
			return value
		}
	case *loopState:
		return v.member(name)
	case []any:
		if i, isIndex := at.(int64); isIndex && i >= -int64(len(v)) && i < int64(len(v)) {
			return v[(i+int64(len(v)))%int64(len(v))]
		}
	}
	switch {
	case !afterDot:
	case name == "size":
		return sizeOf(value)
	case name == "first":
		return firstOf(value)
	case name == "last":
		return lastOf(value)
	}
	return nil
}

func sizeOf(value any) any {
	switch v := value.(type) {
	case string:
		return int64(utf8.RuneCountInString(v))
	case []any:
		return int64(len(v))
	case *object:
		return int64(len(v.members))
	case span:
		return v.length()
	}
	return nil
}

func firstOf(value any) any {
	switch v := value.(type) {
	case span:
		return v.from
	case *object:
		if len(v.members) > 0 {
			return v.members[0].pair()
		}
	case []any:
		return member(v, int64(0), false)
	}
	return nil
}

func lastOf(value any) any {
	if s, isSpan := value.(span); isSpan {
		return s.to
	}
	return member(value, int64(-1), false)
}

func (f field) pair() []any { return []any{f.name, f.value} }

var (
	wholeDecimal  = lazyregexp.New(`^[-+]?\d+(\.\d+)?$`)
	leadingDigits = lazyregexp.New(`^[-+]?\d+`)
)

// asNumber returns a number, or the number that a text is in full, and otherwise nil.
func asNumber(value any) any {
	switch v := value.(type) {
	case int64, float64:
		return v
	case string:
		if v = strings.TrimSpace(v); wholeDecimal.MatchString(v) {
			if whole, err := strconv.ParseInt(v, 10, 64); err == nil {
				return whole
			} else if fraction, err := strconv.ParseFloat(v, 64); err == nil {
				return fraction
			}
		}
	}
	return nil
}

// toNumber follows Liquid, in which "12px" is 12, and anything else is 0.
func toNumber(value any) any {
	number := asNumber(value)
	if text, isText := value.(string); number == nil && isText {
		number = asNumber(leadingDigits.FindString(strings.TrimSpace(text)))
	}
	if number == nil {
		return int64(0)
	}
	return number
}

func truncated(value any) int64 {
	number := toNumber(value)
	if fraction, isFraction := number.(float64); isFraction {
		const bound = 1 << 62
		return int64(min(max(fraction, -bound), bound))
	}
	return number.(int64)
}

var errNotInteger = errors.New("it needs a whole number")

// toInteger is for a count or an offset, which no text is longer than.
func toInteger(value any) (int, error) {
	whole, isWhole := asNumber(value).(int64)
	if !isWhole {
		return 0, errNotInteger
	}
	return int(min(max(whole, -math.MaxInt32/2), math.MaxInt32/2)), nil
}

// toItems is what a filter of lists works on: nested lists flattened, and anything else as one item.
func toItems(value any) []any {
	switch v := value.(type) {
	case nil:
		return nil
	case span:
		return v.items()
	case []any:
		if !slices.ContainsFunc(v, isList) {
			return slices.Clone(v)
		}
		var flat []any
		for i := 0; i < len(v) && len(flat) <= mostSteps; i++ {
			if isList(v[i]) {
				flat = append(flat, toItems(v[i])...)
			} else {
				flat = append(flat, v[i])
			}
		}
		return flat
	}
	return []any{value}
}

func isList(value any) bool {
	_, is := value.([]any)
	return is
}

// items stops past mostSteps, which is more than any rendering may go through.
func (s span) items() []any {
	items := make([]any, min(s.length(), mostSteps+1))
	for i := range items {
		items[i] = s.from + int64(i)
	}
	return items
}
