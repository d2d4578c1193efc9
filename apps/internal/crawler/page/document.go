package page

import (
	"strings"
	"time"
	"unicode/utf8"
)

// Kind is what a body turned out to be.
type Kind string

// The kinds of Document.
const (
	HTML         Kind = "html"
	Feed         Kind = "feed"
	Sitemap      Kind = "sitemap"
	SitemapIndex Kind = "sitemap index"
)

// A Document is what a body says. Every title and summary in it is one line of plain text, not yet escaped.
type Document struct {
	Kind              Kind
	Title, Summary    string
	Lead              string // a page's first paragraph, which is its Summary if it has no description
	Text              string // a hash of all the text that a page shows
	Prose             string // a hash of all its paragraphs, if they say enough to tell it from another page
	Base, Canonical   string // unresolved
	NoIndex, NoFollow bool   // Links is filled even so
	Links             []Link // in document order, and each Ref once unless a feed has it for several entries
	Cut               bool   // there were more links than are kept
}

// A Link is a reference to another URL.
type Link struct {
	Ref   string // unresolved, except against xml:base
	Entry *Entry // only in a feed
}

// An Entry is what a feed says of a link.
type Entry struct {
	ID             string // empty unless it tells this entry from the others
	Title, Summary string
	Published      time.Time // zero if it does not say
	// Unlinked means that it has no link of its own, so its enclosure or else the feed's site stands in.
	Unlinked bool
}

const (
	mostLinks    = 50_000
	mostRefBytes = 4 << 10
)

// A builder is a Document that is still gaining links.
type builder struct {
	*Document
	seen     map[string]struct{}
	refBytes int // bounded too, because a long xml:base multiplies a small body
}

func newBuilder(kind Kind) builder {
	return builder{Document: &Document{Kind: kind}, seen: map[string]struct{}{}}
}

func (b *builder) add(ref string, entry *Entry) {
	ref = cleanRef(ref)
	key := ref
	if entry != nil {
		key += "\n" + entry.ID + "\n" + entry.Title
	}
	if _, repeated := b.seen[key]; repeated || ref == "" {
		return
	}
	if b.Cut || len(b.Links) == mostLinks || b.refBytes+len(key) > mostListBytes {
		b.Cut = true
		return
	}
	ref = strings.Clone(ref) // it may be a small part of a long string
	b.seen[strings.Clone(key)] = struct{}{}
	b.refBytes += len(key)
	b.Links = append(b.Links, Link{Ref: ref, Entry: entry})
}

var refBreaks = strings.NewReplacer("\t", "", "\n", "", "\r", "")

// cleanRef drops the white space that browsers drop. It gives "" for a ref that is too long or cannot be a URL.
func cleanRef(ref string) string {
	ref = refBreaks.Replace(strings.TrimSpace(ref))
	if len(ref) > mostRefBytes || !utf8.ValidString(ref) || strings.ContainsFunc(ref, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return ""
	}
	return ref
}

func isWebURL(s string) bool {
	scheme, _, found := strings.Cut(s, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}
