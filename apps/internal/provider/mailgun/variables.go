package mailgun

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// Mailgun would act on these in the author's text, and has no way to escape
// them. So their start is sent as a variable, which it leaves alone.
var reserved = lazyregexp.New(`(?i)%(recipient|(tag_|mailing_list_)?unsubscribe_(url|email))|\{\{+`)

// personPlaceholder returns the text that Mailgun replaces with the recipient's pseudonym, which comes back in their events.
func personPlaceholder(v *email.Variables, recipients int) string {
	var all strings.Builder // spares an allocation for each recipient
	all.Grow(22 * recipients)
	return v.Placeholder(personMarker, func(r message.Recipient) string {
		var encoded [22]byte
		base64.RawURLEncoding.Encode(encoded[:], r.Person[:])
		all.Write(encoded[:])
		return all.String()[all.Len()-len(encoded):]
	})
}

func protect(v *email.Variables, text string) string {
	if !mayBeReserved(text) {
		return text
	}
	return reserved.ReplaceAllStringFunc(text, func(match string) string {
		first := v.Literal(match[:1])
		if match[0] == '{' {
			return strings.Repeat(first, len(match)-1) + "{"
		}
		return first + match[1:]
	})
}

// mayBeReserved spares a long body the regular expression.
func mayBeReserved(text string) bool {
	_, rest, _ := strings.Cut(text, "%")
	for after := range strings.SplitSeq(rest, "%") {
		if after != "" && strings.IndexByte("rtmuRTMU", after[0]) >= 0 {
			return true
		}
	}
	return strings.Contains(text, "{{")
}

// withFields is a transport that adds the recipient variables, the IP pool and the files to mailgun-go's form.
type withFields struct {
	next  http.RoundTripper
	json  []byte
	pool  string
	files []message.Attachment
}

func (w withFields) RoundTrip(request *http.Request) (*http.Response, error) {
	_ = request.Body.Close() // it is in memory, and GetBody gives it again
	_, parameters, err := mime.ParseMediaType(request.Header.Get("Content-Type"))
	if err != nil || parameters["boundary"] == "" || request.GetBody == nil {
		return nil, errors.New("mailgun-go did not make a multipart form")
	}
	field := func(name string, value []byte) [][]byte {
		return [][]byte{fmt.Appendf(nil, "--%s\r\nContent-Disposition: form-data; name=%q\r\n\r\n", parameters["boundary"], name), value, []byte("\r\n")}
	}
	pieces := append(field("recipient-variables", w.json), fileParts(parameters["boundary"], w.files)...)
	if w.pool != "" {
		pieces = append(pieces, field("o:sending-ip-pool", []byte(w.pool))...)
	}
	whole := request.Clone(request.Context())
	for _, piece := range pieces {
		whole.ContentLength += int64(len(piece))
	}
	// net/http uses this again only when it wrote nothing to a connection that had gone stale.
	whole.GetBody = func() (io.ReadCloser, error) {
		rest, err := request.GetBody()
		added := net.Buffers(slices.Clone(pieces))
		return io.NopCloser(io.MultiReader(&added, rest)), err
	}
	whole.Body, _ = whole.GetBody() // it is in memory
	return w.next.RoundTrip(whole)
}

// buffers hold the variables of calls, which are a sixth of all that a run would otherwise allocate.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// appendVariables is our own because mailgun-go takes the variables only as maps for encoding/json, which makes
// a call several times as costly: compare BenchmarkSend with BenchmarkLibraryAlone.
//
// Each recipient must have an object: without one, everyone would see the whole To list.
func appendVariables(out []byte, v *email.Variables, recipients []message.Recipient) []byte {
	out = append(out, '{')
	for i, r := range recipients {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendString(out, string(r.Address)), `:{"`+suffixVariable+`":"`...)
		out = append(appendSuffix(out, i), '"')
		for _, variable := range v.All {
			out = appendString(append(appendString(append(out, ','), variable.Name), ':'), variable.Value(r))
		}
		out = append(out, '}')
	}
	return append(out, '}')
}

func isPlain(text string) bool {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b == '"' || b == '\\' {
			return false
		}
	}
	return utf8.ValidString(text)
}

// appendString uses \u only where RFC 8259 section 7 leaves no other way, since Mailgun is reported not to decode it.
func appendString(out []byte, text string) []byte {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	if isPlain(text) {
		return append(append(out, text...), '"')
	}
	for _, r := range text {
		switch {
		case r >= ' ' && r != '"' && r != '\\':
			out = utf8.AppendRune(out, r)
		case strings.ContainsRune(escaped, r):
			out = append(out, '\\', letters[strings.IndexRune(escaped, r)])
		default:
			out = fmt.Appendf(out, `\u%04x`, r)
		}
	}
	return append(out, '"')
}
