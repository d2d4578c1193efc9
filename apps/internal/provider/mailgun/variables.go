package mailgun

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Mailgun would act on these in the author's text, and has no way to escape
// them. So their start is sent as a variable, which it leaves alone.
var reserved = regexp.MustCompile(`(?i)%(recipient|(tag_|mailing_list_)?unsubscribe_url)|\{\{+`)

// variables is the recipient variables of one message. Mailgun escapes nothing,
// so a column has a variable for each context that it is used in.
type variables struct {
	names        []string
	values       []func(message.Recipient) string
	placeholders map[any]string
}

func (v *variables) add(name string, value func(message.Recipient) string) (added bool) {
	if slices.Contains(v.names, name) {
		return false
	}
	v.names, v.values = append(v.names, name), append(v.values, value)
	return true
}

// offerColumns gives a stored template each column as plain text and, as
// NAME_html, escaped. It comes first, so that these names are the columns' own.
func (v *variables) offerColumns(content *message.Message) {
	for i, column := range content.Columns {
		v.add(column, message.Variable{Column: column, Index: i, Context: message.InHeader}.Value)
	}
	for i, column := range content.Columns {
		v.add(column+"_html", message.Variable{Column: column, Index: i, Context: message.InHTML}.Value)
	}
	if content.OneClick {
		v.add(message.UnsubscribeURL, message.OwnLink.Value)
	}
}

// person returns the text that Mailgun replaces with the recipient's pseudonym, which comes back in their events.
func (v *variables) person(recipients int) string {
	var all strings.Builder // spares an allocation for each recipient
	all.Grow(22 * recipients)
	return v.placeholder(personMarker, func(r message.Recipient) string {
		var encoded [22]byte
		base64.RawURLEncoding.Encode(encoded[:], r.Person[:])
		all.Write(encoded[:])
		return all.String()[all.Len()-len(encoded):]
	})
}

// placeholder returns the text that Mailgun replaces with value. Equal keys share a variable.
func (v *variables) placeholder(key any, value func(message.Recipient) string) string {
	for n := len(v.names); v.placeholders[key] == ""; n++ {
		if name := "db" + strconv.Itoa(n); v.add(name, value) {
			v.placeholders[key] = "%recipient." + name + "%"
		}
	}
	return v.placeholders[key]
}

func (v *variables) translate(template message.Template) string {
	var out strings.Builder
	for _, part := range template {
		if part.Variable == nil {
			out.WriteString(v.protect(part.Text))
		} else {
			out.WriteString(v.placeholder(*part.Variable, part.Variable.Value))
		}
	}
	return out.String()
}

func (v *variables) protect(text string) string {
	if !mayBeReserved(text) {
		return text
	}
	return reserved.ReplaceAllStringFunc(text, func(match string) string {
		first := v.placeholder(match[0], func(message.Recipient) string { return match[:1] })
		if match[0] == '{' {
			return strings.Repeat(first, len(match)-1) + "{"
		}
		return first + match[1:]
	})
}

// mayBeReserved spares a long body the regular expression.
func mayBeReserved(text string) bool {
	for rest, more := text, true; more; {
		if _, rest, more = strings.Cut(rest, "%"); rest != "" && strings.IndexByte("rtmuRTMU", rest[0]) >= 0 {
			return true
		}
	}
	return strings.Contains(text, "{{")
}

// appendJSON writes the field recipient-variables. A recipient has an object
// even with no variables: without one, everyone would see the whole To list.
func (v *variables) appendJSON(out []byte, recipients []message.Recipient) []byte {
	out = append(out, '{')
	for i, r := range recipients {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendString(out, string(r.Address)), ':', '{')
		for j, name := range v.names {
			if j > 0 {
				out = append(out, ',')
			}
			out = appendString(append(appendString(out, name), ':'), v.values[j](r))
		}
		out = append(out, '}')
	}
	return append(out, '}')
}

var needsEscape = func() (table [256]bool) {
	for b := range table {
		table[b] = b < ' ' || b == '"' || b == '\\' || b >= utf8.RuneSelf
	}
	return table
}()

func isPlain(text string) bool {
	for i := range len(text) {
		if needsEscape[text[i]] {
			return false
		}
	}
	return true
}

// appendString follows RFC 8259, section 7. A byte that is not UTF-8 becomes U+FFFD.
func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	if isPlain(text) {
		return append(append(out, text...), '"')
	}
	written := 0
	for i, r := range text {
		if r >= ' ' && r != '"' && r != '\\' && r != utf8.RuneError {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		out, written = append(out, text[written:i]...), i+size
		switch {
		case r == utf8.RuneError:
			out = utf8.AppendRune(out, r)
		case r < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		default:
			out = append(out, '\\', byte(r))
		}
	}
	return append(append(out, text[written:]...), '"')
}
