package draft

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
)

// Row is a campaign's or a template's columns, without those that are NULL.
type Row map[string]any

// UnmarshalJSON keeps all of a number's digits.
func (r *Row) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(r))
}

// JSON returns the row as jsonb_populate_record takes it.
func (r Row) JSON() []byte {
	encoded, _ := json.Marshal(r) // it has only what JSON gave, and texts, numbers and times
	return encoded
}

// Text returns a column that has a single value.
func (r Row) Text(column string) string {
	if r[column] == nil {
		return ""
	}
	return fmt.Sprint(r[column])
}

// New returns a row that has only its defaults.
func New(key Key, channelName string) Row {
	row := Row{}
	for _, column := range campaign.Columns {
		if column.Default != nil && (column.InTemplate || !key.IsTemplate()) {
			row[column.Name] = column.Default
		}
	}
	row["name"], row["channel"] = key.Name, channelName
	return row
}

// Copy returns the row under another name. A copy has no schedule, and no audience but a segment or a list.
func (r Row) Copy(key Key) Row {
	row := New(key, r.Text("channel"))
	for column, value := range r {
		switch column {
		case "id", "name", "created_at", "enabled", "send_at", "cron", "expires_at", "audience_sql", "max_audience", "follows", "follow_after", "follow_if":
		default:
			row[column] = value
		}
	}
	return row
}

// Engineered names the columns that bear on a send and that no author can edit, where they are not as by default.
func (r Row) Engineered(kind campaign.Kind) (names []string) {
	shown := slices.Concat(r.Content(kind), r.Settings(kind), []string{"name", "channel", "segment", "list", "translations", "variants", "send_at", "cron"})
	for _, column := range campaign.Columns {
		// PostgreSQL spells an interval in its own way.
		isDefault := column.Default != nil && (column.Interval || r.Text(column.Name) == fmt.Sprint(column.Default))
		if r.Text(column.Name) != "" && !isDefault && !slices.Contains(shown, column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

var translated = campaign.TranslatedColumns()

// Texts returns every field that is not empty.
func (r Row) Texts() Texts {
	texts := Texts{}
	texts.addVariant("", r)
	for name, content := range mapOf(r["variants"]) {
		texts.set(Field{Part{Variant: name}, Exists}, Yes)
		texts.addVariant(name, mapOf(content))
	}
	for _, column := range append([]string{"topic", "layout"}, ExperimentColumns...) {
		texts.set(Field{Column: column}, r.Text(column))
	}
	for _, prefix := range []string{SegmentPrefix, ListPrefix} {
		if name := r.Text(strings.TrimSuffix(prefix, ":")); name != "" {
			texts[Field{Column: Audience}] = prefix + name
		}
	}
	texts.set(Field{Column: "data"}, formatData(mapOf(r["data"])))
	return texts
}

func mapOf(value any) Row {
	if row, isRow := value.(Row); isRow {
		return row
	}
	fields, _ := value.(map[string]any)
	return fields
}

func (t Texts) set(f Field, text string) {
	if text = f.Normal(text); text != "" {
		t[f] = text
	}
}

func (t Texts) addVariant(name string, content Row) {
	for _, column := range translated {
		t.set(Field{Part{name, ""}, column}, content.Text(column))
		for locale, translation := range mapOf(content["translations"]) {
			t.set(Field{Part{name, locale}, column}, mapOf(translation).Text(column))
		}
	}
}

// Fields returns them in the order of a form, a part at a time.
func (t Texts) Fields() []Field {
	return slices.SortedFunc(maps.Keys(t), func(a, b Field) int {
		return cmp.Or(cmp.Compare(a.Variant, b.Variant), cmp.Compare(a.Locale, b.Locale),
			cmp.Compare(slices.Index(translated, a.Column), slices.Index(translated, b.Column)), cmp.Compare(a.Column, b.Column))
	})
}

// Source returns the part from which another takes some columns that go together, or that other if none has any of them.
func (t Texts) Source(of Part, columns ...string) Part {
	for _, part := range []Part{of, {Locale: of.Locale}, {Variant: of.Variant}, {}} {
		if slices.ContainsFunc(columns, func(column string) bool { return t[Field{part, column}] != "" }) {
			return part
		}
	}
	return of
}

// Parts returns the variants' names, and the locales of any of them, in order.
func (t Texts) Parts() (variants, locales []string) {
	for f := range t {
		variants, locales = append(variants, f.Variant), append(locales, f.Locale)
	}
	distinct := func(names []string) []string {
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	}
	return distinct(variants), distinct(locales)
}

// With returns the row with edits laid over it. An edit that cannot be read, or that an author may not make, is left out and is a fault.
func (r Row) With(kind campaign.Kind, edits Texts) (row Row, faults []Fault) {
	row = Row{}
	_ = json.Unmarshal(r.JSON(), &row) // a deep copy
	var removed []string
	for _, f := range edits.Fields() {
		var err error
		switch text := edits[f]; {
		case !r.Allows(kind, f):
			err = fmt.Errorf("%s can no longer be edited here; discard the draft, or copy it", f.Column)
		case f.Column == Exists && text == "":
			removed = append(removed, f.Variant)
		case f.Column == Exists:
			row.within("variants").within(f.Variant)
		case f.IsTranslated():
			row.setContent(f, text)
		default:
			err = row.setSetting(f.Column, text)
		}
		if err != nil {
			faults = append(faults, Blame(f.Part, err.Error()))
		}
	}
	for _, name := range removed {
		delete(row.within("variants"), name)
	}
	row.dropIfEmpty("variants")
	maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
	return row, faults
}

// within returns the object under a key, which it makes if there is none.
func (r Row) within(key string) Row {
	if mapOf(r[key]) == nil {
		r[key] = Row{}
	}
	return mapOf(r[key])
}

func (r Row) dropIfEmpty(key string) {
	if len(mapOf(r[key])) == 0 {
		delete(r, key)
	}
}

func (r Row) setContent(f Field, text string) {
	if f.Variant != "" {
		if text == "" && mapOf(r["variants"])[f.Variant] == nil {
			return // an engineer has removed the variant since
		}
		r = r.within("variants").within(f.Variant)
	}
	content := r
	if f.Locale != "" {
		content = r.within("translations").within(f.Locale)
	}
	if content[f.Column] = text; text == "" {
		delete(content, f.Column)
	}
	if f.Locale != "" {
		r.within("translations").dropIfEmpty(f.Locale)
		r.dropIfEmpty("translations")
	}
}

func (r Row) setSetting(column, text string) (err error) {
	switch column {
	case Audience:
		r["segment"], r["list"] = nil, nil
		if kind, name, _ := strings.Cut(text, ":"); kind+":" == SegmentPrefix || kind+":" == ListPrefix {
			r[kind] = name
		}
	case "data":
		r[column], err = parseData(text)
	default:
		r[column], err = campaign.ParseValue(column, text)
	}
	return err
}
