// Package draft is what an author may write of a campaign or a template.
//
// A draft is a set of edits, each the new text of one [Field], which [Row.With] lays over a row of
// drumbeat.campaigns or drumbeat.templates. No Field holds SQL, a schedule or an account, so no edit can reach one.
package draft

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// The limits on what an author types.
const (
	LongestLine = 4 << 10
	LongestBody = 512 << 10
	// MostBytes and MostEdits are for all of one draft's edits.
	MostBytes = 4 << 20
	MostEdits = 1000
)

// The fields that are no column.
const (
	// Audience is SegmentPrefix or ListPrefix, and a name.
	Audience = "audience"
	// Exists is Yes for each variant, since one may have no text of its own.
	Exists = "variant"
)

// What those fields hold.
const (
	SegmentPrefix = "segment:"
	ListPrefix    = "list:"
	Yes           = "yes"
)

// Key names a campaign or a template, and so its draft.
type Key struct {
	Kind campaign.Kind
	Name string
}

// OfCampaign returns a campaign's.
func OfCampaign(name string) Key { return Key{campaign.KindCampaign, name} }

func (k Key) String() string { return fmt.Sprintf("the %s %q", k.Kind, k.Name) }

// IsTemplate is false of a campaign.
func (k Key) IsTemplate() bool { return k.Kind == campaign.KindTemplate }

// Part is one language of one variant. Its zero value is the row's own columns.
type Part struct{ Variant, Locale string }

var localeForm = lazyregexp.New(`^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,4}$`)

// Check refuses a part that no row could have.
func (p Part) Check() error {
	if p.Locale != "" && !localeForm.MatchString(p.Locale) {
		return fmt.Errorf("%.60q is not a language's code; write one such as ko or pt-BR", p.Locale)
	} else if p.Variant != "" && !campaign.IsVariantName(p.Variant) {
		return errors.New("a variant's name must be up to 40 letters, digits, dashes and underscores, such as b, and not the word holdout")
	}
	return nil
}

// Field is one text that an author can edit.
type Field struct {
	Part
	Column string
}

// MarshalText gives the key under which an edit is stored.
func (f Field) MarshalText() ([]byte, error) {
	return []byte(f.Column + "/" + f.Locale + "/" + f.Variant), nil
}

// UnmarshalText reads what MarshalText wrote.
func (f *Field) UnmarshalText(text []byte) error {
	var rest string
	f.Column, rest, _ = strings.Cut(string(text), "/")
	f.Locale, f.Variant, _ = strings.Cut(rest, "/")
	return nil
}

// IsLong reports whether the field has several lines.
func (f Field) IsLong() bool {
	return slices.Contains([]string{"html_body", "text_body", "data"}, f.Column)
}

// IsTranslated reports whether each language and variant may have its own.
func (f Field) IsTranslated() bool { return slices.Contains(translated, f.Column) }

// Limit is the most bytes that an author may put in the field.
func (f Field) Limit() int {
	if f.IsLong() {
		return LongestBody
	}
	return LongestLine
}

// Texts has a text for each of some fields.
type Texts map[Field]string

// Normal is a text as it is stored: browsers end lines with CRLF, and only a body keeps the space around it.
func (f Field) Normal(text string) string {
	if !f.IsLong() || strings.TrimSpace(text) == "" {
		return strings.TrimSpace(text)
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// Mark stands for a text, so that a form can say what it showed without sending that back.
func Mark(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// ExperimentColumns say how a campaign's variants are tried, and what is counted.
var ExperimentColumns = []string{"test_percent", "test_wait", "winner_by", "holdout_percent", "track_opens", "track_clicks"}

// Content lists the columns that each language and variant of a row may have, in the order of a form.
func (r Row) Content(kind campaign.Kind) (columns []string) {
	ch, ownBodies := channel.Of(r.Text("channel")), r["template"] == nil && r["provider_template"] == nil
	add := func(column string, applies bool) {
		if applies {
			columns = append(columns, column)
		}
	}
	add("from_address", ch.NeedsSender || ch.Name == channel.SMS)
	add("reply_to", ch.NeedsSender && kind == campaign.KindCampaign)
	add("subject", ch.SubjectLabel != "" && r["template"] == nil)
	add("html_body", ownBodies && !ch.TextOnly)
	add("text_body", ownBodies)
	return columns
}

// Settings lists the fields that a row has once, whatever the language and the variant.
func (r Row) Settings(kind campaign.Kind) []string {
	columns := []string{"topic"}
	if kind == campaign.KindCampaign && r["audience_sql"] == nil && r["follows"] == nil {
		columns = append(columns, Audience)
	}
	switch r.Text("channel") {
	case channel.Email:
		columns = append(columns, "layout")
	case channel.Push, channel.Webhook:
		columns = append(columns, "data")
	}
	if kind == campaign.KindCampaign {
		columns = append(columns, slices.DeleteFunc(slices.Clone(ExperimentColumns), func(column string) bool {
			return strings.HasPrefix(column, "track_") && r.Text("channel") != channel.Email
		})...)
	}
	return columns
}

// Allows reports whether an author may edit a field of the row.
func (r Row) Allows(kind campaign.Kind, f Field) bool {
	switch {
	case f.Check() != nil || f.Variant != "" && kind != campaign.KindCampaign:
		return false
	case f.Column == Exists:
		return f.Variant != "" && f.Locale == ""
	}
	return slices.Contains(r.Content(kind), f.Column) || f.Part == (Part{}) && slices.Contains(r.Settings(kind), f.Column)
}
