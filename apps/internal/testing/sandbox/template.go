package sandbox

import (
	"regexp"
	"strings"
)

// A Template is stored at the provider. Its parts are a subset of Handlebars:
// {{recipient.x}} is HTML-escaped and {{{recipient.x}}} is raw. A bare {{x}}
// reads t:variables, then v: fields. An unknown name stays as typed.
type Template struct {
	From    string `json:"from"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
	HTML    string `json:"html"`
}

var (
	handlebarsTag = regexp.MustCompile(`\{\{\{\s*([^{}\s]+)\s*\}\}\}|\{\{\s*([^{}\s]+)\s*\}\}`)
	// Handlebars escapes these seven, whichever part it is filling.
	handlebarsEscaper = strings.NewReplacer(
		"&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#x27;", "`", "&#x60;", "=", "&#x3D;")
)

// AddTemplate stores a template, or replaces it for later calls.
func (s *Server) AddTemplate(name string, t Template) { s.templates.Store(name, t) }

// expand fills tags, and the %placeholders% between them, in one pass.
func (r recipient) expand(source string) string {
	var out strings.Builder
	done := 0
	for _, span := range handlebarsTag.FindAllStringIndex(source, -1) {
		out.WriteString(r.substitute(source[done:span[0]]))
		out.WriteString(r.expandTag(source[span[0]:span[1]]))
		done = span[1]
	}
	return out.String() + r.substitute(source[done:])
}

func (r recipient) expandTag(tag string) string {
	value, known := r.templateVariable(strings.TrimSpace(strings.Trim(tag, "{}")))
	switch {
	case !known:
		return tag
	case strings.HasPrefix(tag, "{{{"):
		return value
	default:
		return handlebarsEscaper.Replace(value)
	}
}

func (r recipient) templateVariable(name string) (string, bool) {
	if strings.HasPrefix(name, "recipient.") {
		return r.placeholder(name)
	}
	if value, found := r.batch.templateVariables.text(name); found {
		return value, true
	}
	value, found := r.userVariables()[name]
	return value, found
}
