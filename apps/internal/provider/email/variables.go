package email

import (
	"slices"
	"strconv"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

type valueFunc = func(message.Recipient) string

// Variable is something that differs between a call's recipients.
type Variable struct {
	Name  string
	Value valueFunc
}

// Variables turns a message's templates into text that a batch provider fills in, and collects the variables that
// it needs. No provider escapes a value, so a column may have a variable for each context that it is used in.
type Variables struct {
	// A placeholder is Open, a name and Close. A name that Variables makes up is Prefix and a number.
	Open, Prefix, Close string
	// Reserved is the name of a variable that the provider's own code adds, or is empty.
	Reserved string
	// Protect hides what the provider would act on in the author's text.
	Protect func(v *Variables, text string) string
	// Recipients are the call's. A value that they all have already needs no second variable.
	Recipients []message.Recipient

	All          []Variable
	placeholders map[any]string
	// madeUp has those of All that Placeholder has named.
	madeUp []Variable
}

func (v *Variables) has(name string) bool {
	return name == v.Reserved || slices.ContainsFunc(v.All, func(other Variable) bool { return other.Name == name })
}

// OfferColumns gives a stored template each column as one line of plain text and, as NAME_html, escaped.
// Call it first, so that these names are the columns' own.
func (v *Variables) OfferColumns(m *message.Message) {
	offer := func(name string, value valueFunc) {
		if !v.has(name) {
			v.All = append(v.All, Variable{name, value})
		}
	}
	for i, column := range m.Columns {
		offer(column, message.Variable{Column: column, Index: i, Context: message.InHeader}.Value)
	}
	for i, column := range m.Columns {
		offer(column+"_html", message.Variable{Column: column, Index: i, Context: message.InHTML}.Value)
	}
	if m.OneClick {
		offer(message.UnsubscribeURL, message.OwnLink.Value)
	}
}

// Placeholder returns the text that the provider replaces with value. Equal keys share a variable, and so do equal values.
func (v *Variables) Placeholder(key any, value valueFunc) string {
	if v.placeholders == nil {
		v.placeholders = map[any]string{}
	}
	if v.placeholders[key] == "" {
		v.placeholders[key] = v.Open + v.nameFor(value) + v.Close
	}
	return v.placeholders[key]
}

func (v *Variables) nameFor(value valueFunc) string {
	for _, other := range v.madeUp {
		if !slices.ContainsFunc(v.Recipients, func(r message.Recipient) bool { return value(r) != other.Value(r) }) {
			return other.Name
		}
	}
	for n := len(v.All); ; n++ {
		if name := v.Prefix + strconv.Itoa(n); !v.has(name) {
			v.All, v.madeUp = append(v.All, Variable{name, value}), append(v.madeUp, Variable{name, value})
			return name
		}
	}
}

// Literal returns a placeholder for text that is the same for everyone. A provider does not read a value again.
func (v *Variables) Literal(text string) string {
	return v.Placeholder(text, func(message.Recipient) string { return text })
}

// Translate returns a template in the provider's syntax.
func (v *Variables) Translate(template message.Template) string {
	return v.translate(template, ownValue)
}

func ownValue(variable message.Variable) valueFunc { return variable.Value }

func (v *Variables) translate(template message.Template, valueOf func(message.Variable) valueFunc) string {
	var out strings.Builder
	for _, part := range template {
		if part.Variable == nil {
			out.WriteString(v.Protect(v, part.Text))
		} else {
			out.WriteString(v.Placeholder(*part.Variable, valueOf(*part.Variable)))
		}
	}
	return out.String()
}

// Subject is Translate, unless a mail reader would decode anyone's subject. Then each gets theirs whole, in a variable.
func (v *Variables) Subject(template message.Template) string {
	looksEncoded := func(r message.Recipient) bool {
		// Looking for the first character spares rendering the subject for everyone.
		hasEquals := slices.ContainsFunc(template, func(part message.Part) bool {
			return strings.Contains(part.Text, "=") || part.Variable != nil && strings.Contains(part.Variable.Value(r), "=")
		})
		return hasEquals && LooksEncoded(template.Render(r))
	}
	if !slices.ContainsFunc(v.Recipients, looksEncoded) {
		return v.Translate(template)
	}
	return v.Placeholder(message.InHeader, func(r message.Recipient) string {
		if looksEncoded(r) {
			return EncodedWords(template.Render(r))
		}
		return template.Render(r)
	})
}
