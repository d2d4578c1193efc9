package message

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
)

// Field is one entry of a message's data.
type Field struct {
	Name  string
	Value Template
}

// RenderData returns the data as r gets it, or nil if there is none.
func (m *Message) RenderData(r Recipient) map[string]string {
	if len(m.Data) == 0 {
		return nil
	}
	data := make(map[string]string, len(m.Data))
	for _, field := range m.Data {
		data[field.Name] = field.Value.Render(r)
	}
	return data
}

// compileData reads a number or a boolean as its text, since FCM takes only strings.
func compileData(data map[string]json.RawMessage, indexOf func(string) int) (fields []Field, err error) {
	for _, name := range slices.Sorted(maps.Keys(data)) {
		var text string
		if json.Unmarshal(data[name], &text) != nil {
			text = string(data[name])
		}
		value, err := parseTemplate(text, InText, indexOf)
		if err != nil {
			return nil, fmt.Errorf("data %.60q, %w", name, err)
		}
		fields = append(fields, Field{name, value})
	}
	return fields, nil
}

// checkForChannel refuses what the channel would drop in silence.
func (c Content) checkForChannel() error {
	switch {
	case c.TemplateChannel != "" && c.TemplateChannel != c.Channel:
		return fmt.Errorf("its template is for the channel %s; set channel = '%[1]s'", c.TemplateChannel)
	case !channel.Of(c.Channel).TextOnly:
		return nil
	case c.HTML != "" || c.ProviderTemplate != "":
		return fmt.Errorf("%s has no html_body or provider_template; put the message in text_body", c.Channel)
	case strings.TrimSpace(c.Text) == "":
		return errors.New("text_body is empty; put the message there")
	}
	return nil
}

// Required returns the columns that some language uses without a default.
func (m *Message) Required() []string {
	return slices.DeleteFunc(slices.Clone(m.Columns), func(column string) bool { return !m.LeavesBlank(column) })
}

// parts returns all of this language's text and variables.
func (m *Message) parts() Template {
	all := slices.Concat(m.Subject, m.Text, m.HTML)
	for _, field := range m.Data {
		all = append(all, field.Value...)
	}
	return all
}
