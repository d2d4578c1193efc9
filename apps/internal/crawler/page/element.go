package page

import (
	"encoding/xml"
	"net/url"
	"strings"
)

// An element is an XML start tag, with what it inherits.
type element struct {
	xml.StartElement // Name.Space is the prefix
	parent           *element
	prefixes         map[string]string // the namespaces that it declares
	namespace        string            // or the prefix, if that was never declared
	base             string
	closed           bool
}

func newElement(start xml.StartElement, parent *element) *element {
	e := &element{StartElement: start, parent: parent, prefixes: map[string]string{}, namespace: start.Name.Space, base: parent.base}
	for _, a := range start.Attr {
		switch {
		case a.Name == xml.Name{Space: "xml", Local: "base"}:
			e.base = parent.resolve(a.Value)
		case a.Name == xml.Name{Local: "xmlns"}:
			e.prefixes[""] = a.Value
		case a.Name.Space == "xmlns":
			e.prefixes[a.Name.Local] = a.Value
		}
	}
	for scope := e; scope != nil; scope = scope.parent {
		if namespace, declared := scope.prefixes[start.Name.Space]; declared {
			e.namespace = namespace
			break
		}
	}
	return e
}

// ownName is the name of e if it is in its parent's vocabulary, and "" for an extension such as media:title.
// Some generators undeclare the namespace on each child, so having none counts too.
func (e *element) ownName() string {
	if e.namespace != e.parent.namespace && e.namespace != "" {
		return ""
	}
	return strings.ToLower(e.Name.Local)
}

// endedBy returns e or its parent, if the tag has the name of either.
func (e *element) endedBy(end xml.EndElement) *element {
	for _, open := range []*element{e, e.parent} {
		if end.Name.Space == open.Name.Space && strings.EqualFold(end.Name.Local, open.Name.Local) {
			return open
		}
	}
	return nil
}

func (e *element) mediaType() string { return mediaTypeOf(e.attribute("type")) }

func (e *element) attribute(name string) string {
	for _, a := range e.Attr {
		if a.Name.Space != "xmlns" && strings.EqualFold(a.Name.Local, name) {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// resolve applies xml:base to a ref in e. The result is still relative if the base is.
func (e *element) resolve(ref string) string {
	ref = cleanRef(ref)
	if e.base == "" || ref == "" {
		return ref
	}
	base, baseErr := url.Parse(e.base)
	target, targetErr := url.Parse(ref)
	switch {
	case baseErr != nil || targetErr != nil || target.IsAbs():
		return ref
	case base.IsAbs() || e.base[0] == '/':
		return base.ResolveReference(target).String()
	case ref[0] == '/':
		return ref
	case target.Path == "":
		return base.EscapedPath() + ref
	}
	// ResolveReference would take this base from the root, not from the document's own folder.
	path := base.EscapedPath()
	return path[:strings.LastIndexByte(path, '/')+1] + ref
}
