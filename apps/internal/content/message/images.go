package message

import (
	"html"
	"iter"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	imageScheme = "cid:"
	// A name of 200 characters may take 12 bytes for each when it is percent-encoded.
	longestImageRef = 2400
)

// imageRef is one cid: in HTML.
type imageRef struct {
	// at is the place after the colon.
	at int
	// readings are what may be meant, the longest first, since a name without quotes may have a space or end at one.
	readings []string
	// isURL is false in prose, and where one of Liquid's tags hides what stands before it.
	isURL bool
}

var (
	beforeURL = lazyregexp.New(`(?i)(?:(["']|&quot;|&#39;)|(url\()|(?:src|href|background) *=|\d[wx],)\s*$`)
	// What follows a URL in srcset.
	imageDensity = lazyregexp.New(`\s+[\d.]+[wx]\s*(,.*)?$`)
)

func imageRefs(text string) iter.Seq[imageRef] {
	return func(yield func(imageRef) bool) {
		for at := 0; ; {
			colon := strings.IndexByte(text[at:], ':')
			if colon < 0 {
				return
			}
			at += colon + 1
			if start := at - len(imageScheme); start >= 0 && strings.EqualFold(text[start:at], imageScheme) {
				if ref, ok := readImageRef(text, start); ok && !yield(ref) {
					return
				}
			}
		}
	}
}

func readImageRef(text string, start int) (_ imageRef, ok bool) {
	if start > 0 && 'a' <= text[start-1]|0x20 && text[start-1]|0x20 <= 'z' {
		return imageRef{}, false // the end of a word, such as "acid:"
	}
	ref := imageRef{at: start + len(imageScheme)}
	rest := upTo(text[ref.at:min(len(text), ref.at+longestImageRef)], `"`, "<", ">", "\n", "\r", "{{", "{%")
	opener := beforeURL.FindStringSubmatch(text[max(start-40, 0):start])
	ref.isURL = opener != nil || start == 0
	switch {
	case opener != nil && opener[1] != "":
		rest = strings.TrimSpace(upTo(rest, opener[1]))
		ref.readings = []string{rest, imageDensity.ReplaceAllString(rest, "")}
	case opener != nil && opener[2] != "":
		ref.readings = []string{strings.TrimSpace(upTo(rest, ")"))}
	default:
		word := upTo(rest, " ", "\t", "'", ")")
		ref.readings = []string{strings.TrimSpace(rest), strings.TrimSuffix(word, "/")}
	}
	return ref, ref.readings[0] != "" && strings.HasPrefix(text[ref.at:], ref.readings[0]) // a URL has no space after its colon
}

func upTo(text string, ends ...string) string {
	for _, end := range ends {
		text, _, _ = strings.Cut(text, end)
	}
	return text
}

// resolve returns the name of the file that is meant, if there is one, and the text that stands for it.
func (r imageRef) resolve(has func(name string) bool) (name, typed string) {
	for _, typed := range r.readings {
		unescaped := html.UnescapeString(typed)
		decoded, _ := url.PathUnescape(unescaped) // RFC 2392; it is empty if a % is the name's own
		for _, spelt := range []string{typed, unescaped, decoded} {
			if name := norm.NFC.String(spelt); has(name) {
				return name, typed
			}
		}
	}
	return "", ""
}

func (m *Message) showsImage(name string) bool {
	return slices.ContainsFunc(m.Attachments, func(a Attachment) bool { return a.Inline && a.Name == name })
}

// WithContentIDs returns this language's HTML, or a piece of it, with each cid:NAME leading to its file's ContentID.
func (m *Message) WithContentIDs(text string) string {
	if !slices.ContainsFunc(m.Attachments, func(a Attachment) bool { return a.Inline }) {
		return text
	}
	var out strings.Builder
	copied := 0
	for ref := range imageRefs(text) {
		if name, typed := ref.resolve(m.showsImage); name != "" && ref.isURL && ref.at-len(imageScheme) >= copied {
			out.WriteString(text[copied : ref.at-len(imageScheme)])
			out.WriteString(imageScheme + Attachment{Name: name}.ContentID())
			copied = ref.at + len(typed)
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// MissingImages returns each NAME, as typed, of a cid:NAME in any language that no file answers to. A variable in one reads as "…".
func (m *Message) MissingImages() (names []string) {
	for _, language := range m.Languages() {
		for sketch := range language.sketches() {
			names = append(names, sketch.imagesMissingFrom(sketch.HTML.fill(func(*Variable) string { return "…" }))...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m *Message) imagesMissingFrom(text string) (names []string) {
	for ref := range imageRefs(text) {
		if name, _ := ref.resolve(m.showsImage); name == "" && ref.isURL {
			names = append(names, ref.readings[len(ref.readings)-1])
		}
	}
	return names
}
