package smtp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"mime"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// encoded is a file's content, and that in lines of base64, the last of which is not ended.
type encoded struct{ content, lines []byte }

// encodings has all the recipients, languages and calls that send a file share one encoding, which is freed once none uses it.
type encodings struct {
	mu  sync.Mutex
	all []weak.Pointer[encoded]
}

func (s *encodings) of(files []message.Attachment) (all []*encoded) {
	for _, file := range files {
		all = append(all, s.ofOne(file.Content))
	}
	return all
}

func (s *encodings) ofOne(content []byte) *encoded {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(p weak.Pointer[encoded]) bool { return p.Value() == nil })
	for _, p := range s.all {
		if e := p.Value(); e != nil && bytes.Equal(e.content, content) {
			return e
		}
	}
	const perLine = 57 // which make the 76 characters of RFC 2045 section 6.8
	lines := make([]byte, 0, (len(content)/perLine+1)*78)
	for line := range slices.Chunk(content, perLine) {
		lines = append(base64.StdEncoding.AppendEncode(lines, line), "\r\n"...)
	}
	e := &encoded{content, bytes.TrimSuffix(lines, []byte("\r\n"))}
	s.all = append(s.all, weak.Make(e))
	return e
}

func filePart(file message.Attachment, content *encoded) part {
	header, disposition := textproto.MIMEHeader{"Content-Transfer-Encoding": {"base64"}}, "attachment"
	if file.Inline {
		disposition = "inline"
		header.Set("Content-Id", "<"+file.ContentID()+">")
	}
	kind, parameters, _ := mime.ParseMediaType(file.ContentType) // Compile has checked it
	delete(parameters, "name")
	name, filename := nameParameters(file.Name)
	header.Set("Content-Type", mime.FormatMediaType(kind, parameters)+name)
	header.Set("Content-Disposition", disposition+filename)
	return part{header, []piece{{shared: content.lines}}} // base64 has no dot to double
}

// nameParameters gives a name in the encoded words that older mail readers know, and as RFC 2231 has it.
// The MIME libraries do not divide a long one, which would not fit in a line.
func nameParameters(text string) (name, filename string) {
	const fold = "\r\n "
	if !email.LooksEncoded(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Sprintf(";%sname=%q", fold, text), fmt.Sprintf(";%sfilename=%q", fold, text)
	}
	const perLine = 4 // characters, of up to 12 bytes each when encoded
	var out strings.Builder
	charset := "utf-8''"
	for i, piece := range slices.Collect(slices.Chunk([]rune(text), perLine)) {
		fmt.Fprintf(&out, ";%sfilename*%d*=%s", fold, i, charset)
		for _, b := range []byte(string(piece)) {
			fmt.Fprintf(&out, "%%%02X", b)
		}
		charset = ""
	}
	return ";" + fold + `name="` + strings.ReplaceAll(email.EncodedWords(text), " ", fold) + `"`, out.String()
}
