package message

import "strings"

// Fixed returns the text that everybody gets, which is the template without its variables.
func (t Template) Fixed() string {
	var out strings.Builder
	for _, part := range t {
		out.WriteString(part.Text)
	}
	return out.String()
}
