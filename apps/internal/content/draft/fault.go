package draft

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Fault is something wrong with a draft, and where it is as far as that is known.
type Fault struct {
	// Column is empty if it is no one field's.
	Field
	// Line is 0 if it is the whole field's, or is in a partial.
	Line int
	Text string
}

// The command's errors begin with their place, as in: translation ko: html_body, line 3: ...
var place = lazyregexp.New(`^(?:variant "?([^\s":]+)"?: )?(?:translation ([\w-]+): )?(` +
	strings.Join(append([]string{"from_address", "reply_to", "subject", "html_body", "text_body", "data", "topic", "layout", "segment", "list"}, ExperimentColumns...), "|") +
	`)\b(?:, line (\d+))?`)

// Blame finds the place that an error names. Whatever of it the error leaves out is that of in.
func Blame(in Part, text string) Fault {
	fault := Fault{Field: Field{Part: in}, Text: text}
	if found := place.FindStringSubmatch(text); found != nil {
		fault.Field = Field{Part{cmp.Or(found[1], in.Variant), cmp.Or(found[2], in.Locale)}, found[3]}
		fault.Line, _ = strconv.Atoi(found[4]) // 0 without one
	}
	if fault.Column == "segment" || fault.Column == "list" {
		fault.Column = Audience
	}
	return fault
}

// Brief is the text without the part and the line, and with a label in place of the column's name.
func (f Fault) Brief(label string) string {
	found := place.FindStringSubmatch(f.Text)
	if found == nil {
		return f.Text
	}
	rest := f.Text[len(found[0]):]
	switch {
	case f.Line > 0 && strings.HasPrefix(rest, " "):
		return "it" + rest
	case f.Line > 0:
		return strings.TrimLeft(rest, ":, ")
	case f.Column == Audience:
		return found[3] + rest
	}
	return label + rest
}

// IsLike reports whether another says the same of the same place, as each language that shares a text does.
func (f Fault) IsLike(other Fault) bool {
	return f.Field == other.Field && f.Line == other.Line && f.Brief("") == other.Brief("")
}

// In places a fault in the part whose text it is in.
func (f Fault) In(texts Texts) Fault {
	f.Part = texts.Source(f.Part, f.Column)
	return f
}

// Lacks says, field by field, what a row still needs. A variant may have what its campaign leaves out.
func (r Row) Lacks(kind campaign.Kind) (faults []string) {
	needs := func(column string, applies bool, fault string) {
		if applies && r[column] == nil {
			faults = append(faults, fault)
		}
	}
	content, isCampaign := r.Content(kind), kind == campaign.KindCampaign
	isEmail, own := r.Text("channel") == channel.Email, r["variants"] == nil && r["provider_template"] == nil && r["template"] == nil
	needs("topic", isCampaign, "topic is empty; name what people can unsubscribe from, such as news")
	needs("segment", r["list"] == nil && slices.Contains(r.Settings(kind), Audience), "segment or list is missing; choose who gets it")
	needs("from_address", isEmail && own, "from_address is empty; write the sender, such as Example <news@example.com>")
	needs("subject", isEmail && own, "subject is empty; write one")
	needs("html_body", slices.Contains(content, "html_body") && own && r["text_body"] == nil && r["data"] == nil, "html_body is empty, and so is the plain text; write either")
	return faults
}
