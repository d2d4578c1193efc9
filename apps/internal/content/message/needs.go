package message

import (
	"slices"
	"strings"
)

// AudiencePrefix starts the name of a variable that only the audience's query can give.
const AudiencePrefix = audienceVariable + "."

const audienceVariable = "audience"

// Needs is the variables that content uses, in any language. A recipient's Values has the text
// of each of Columns, and then the JSON of each of Typed, which Liquid's logic and filters read.
type Needs struct {
	Columns, Typed []string

	uses map[string]use
}

// use sums up all the places where a variable is used.
type use struct {
	// where is the first place that does not let it be missing altogether, and is empty if there is none.
	where string
	// required means that a place has no default for it, and is reached by everyone.
	required bool
}

// add returns the variable's place in Columns or in Typed.
func (n *Needs) add(name string, typed bool, u use) int {
	if n.uses == nil {
		n.uses = map[string]use{}
	}
	if known := n.uses[name]; known.where != "" {
		u = use{known.where, known.required || u.required}
	}
	n.uses[name] = u
	names := &n.Columns
	if typed {
		names = &n.Typed
	}
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
	return slices.Index(*names, name)
}

// Names returns a name for each of a recipient's Values.
func (n Needs) Names() []string { return slices.Concat(n.Columns, n.Typed) }

// NewValues returns the Values of someone who has none.
func (n Needs) NewValues() []string { return make([]string, len(n.Columns)+len(n.Typed)) }

// Where names the first place that uses a variable, such as "subject, line 1". It is empty if the content can do without it.
func (n Needs) Where(name string) string {
	if u, known := n.uses[name]; known {
		return u.where
	}
	return "the content"
}

// Required returns the variables that everyone's message uses without a default.
func (n Needs) Required() []string {
	return slices.DeleteFunc(n.Names(), func(name string) bool { return !n.uses[name].required })
}

// Set gives a variable a text in someone's values.
func (n Needs) Set(values []string, name, text string) { n.Lay(values, Data{name: text}) }

// Lay puts data over someone's values.
func (n Needs) Lay(values []string, data Data) {
	for i, name := range n.Names() {
		switch text, json, given := data.lookUp(name); {
		case !given:
		case i < len(n.Columns):
			values[i] = text
		default:
			values[i] = json
		}
	}
}

// CellJSON is the JSON of a spreadsheet's cell, which has no type. Were "false" or "" a text, a condition would take it for true.
func CellJSON(cell string) string {
	switch word := strings.ToLower(strings.TrimSpace(cell)); word {
	case "", "true", "false":
		return word
	}
	return quoteJSON(cell)
}

// Add takes in the variables of other content. The places of those in Columns and Typed then no longer fit either's Values.
func (n *Needs) Add(other Needs) {
	for i, name := range other.Names() {
		n.add(name, i >= len(other.Columns), other.uses[name])
	}
}
