package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
)

// editorPage is one language of one variant of a draft, beside its preview.
type editorPage struct {
	subject
	draft.Part
	Variants, Locales []string
	Channel           channel.Descriptor

	Settings, Content, Experiment []editorField
	// Elsewhere has the faults that are in no field of this page.
	Elsewhere []placedFault
	Faults    int
	// Engineered names the columns that no author can edit. Uses is the template that has the content.
	Engineered []string
	Uses       string

	Choices                report.Choices
	OfContacts, OfAudience []string

	// Sample is nil when NoSample says why. Frame is the address of its body.
	Sample          *sample
	NoSample, Frame string
	Testers         []ledger.Tester
	NoTest          string

	saving
}

// saving is what came of a form that has not led to another page.
type saving struct {
	// unsaved is what was typed and not stored, of which clashes are those that someone else has changed.
	unsaved, clashes   []ledger.Edit
	Refused, TestError string
}

type editorField struct {
	draft.Field
	Label, Hint, Text, Mark string
	// Inherited is what stands in while the field is empty.
	Inherited         string
	Options           []selectOption
	ReadOnly, Unsaved bool
	// Clash is nil unless someone else has changed the field.
	Clash  *clash
	Faults []placedFault
}

type selectOption struct{ Group, Value, Label string }

type clash struct{ Text, Mark string }

type placedFault struct {
	draft.Fault
	IsWarning bool
	// Where names its field, Brief is the rest, and Source is its line.
	Where, Brief, Source string
}

var fieldWords = map[string][2]string{
	"topic":           {"Topic", "what people can unsubscribe from"},
	draft.Audience:    {"Audience", ""},
	"layout":          {"Layout", "wraps the HTML"},
	"data":            {"Data", `a line for each, such as screen: orders or "og:title": "Two\nlines"`},
	"from_address":    {"From", ""},
	"reply_to":        {"Reply to", "optional"},
	"subject":         {"Subject", ""},
	"html_body":       {"HTML", ""},
	"text_body":       {"Plain text", "made from the HTML if this is empty"},
	"test_percent":    {"Test share", "in percent; everyone if empty"},
	"test_wait":       {"Wait for the winner", "such as 4 hours"},
	"winner_by":       {"Winner by", ""},
	"holdout_percent": {"Holdout", "the percent who get nothing"},
	"track_opens":     {"Count opens", ""},
	"track_clicks":    {"Count clicks", ""},
	draft.Exists:      {"Exists", ""},
}

func wordsOfField(column string, ch channel.Descriptor) (label, hint string) {
	switch {
	case column == "subject":
		return ch.SubjectLabel, ""
	case column == "text_body" && ch.Name != channel.Email:
		return "Text", ""
	}
	return cmp.Or(fieldWords[column][0], column), fieldWords[column][1]
}

// nameOfField says which it is among all of a draft's.
func nameOfField(f draft.Field, ch channel.Descriptor) string {
	name, _ := wordsOfField(f.Column, ch)
	if f.Column == draft.Exists {
		return "Variant " + f.Variant
	}
	if f.Locale != "" {
		name += " in " + f.Locale
	}
	if f.Variant != "" {
		name += " of variant " + f.Variant
	}
	return name
}

func placeFault(f draft.Fault, texts draft.Texts, ch channel.Descriptor) placedFault {
	label, _ := wordsOfField(f.Column, ch)
	placed := placedFault{Fault: f, Brief: words.Sentence(sentence(f.Brief(label)))}
	if f.Column != "" {
		placed.Where = nameOfField(f.Field, ch)
	}
	if lines := strings.Split(texts[f.Field], "\n"); f.IsLong() && f.Line > 0 && f.Line <= len(lines) {
		placed.Source = strings.TrimSpace(lines[f.Line-1])
	}
	return placed
}

// AfterWhere is what follows Where in a list, without naming the field twice.
func (f placedFault) AfterWhere() string {
	if rest, named := strings.CutPrefix(f.Brief, f.Where+" "); named && f.Line == 0 {
		return " " + rest
	}
	return ": " + f.Brief
}

func onChecked(do func(*Console, *visit, operate.Checked) error) handler {
	return onDraft(func(c *Console, v *visit, d ledger.Draft) error {
		checked, err := c.Drafts().Check(v.ctx, d)
		if err != nil {
			return explain(err)
		}
		return do(c, v, checked)
	})
}

// partOf reads the language and the variant that a form is of.
func partOf(v *visit) (draft.Part, error) {
	part := draft.Part{Variant: v.Get("variant"), Locale: v.Get("locale")}
	if part.Locale == defaultLocale {
		part.Locale = ""
	}
	if err := part.Check(); err != nil {
		return part, limits.Refusal{Status: http.StatusBadRequest, Why: err.Error()}
	}
	return part, nil
}

// pageOfPart is the address of a page for one part of a draft, with the visit's choice of user and data.
func pageOfPart(v *visit, page string, key draft.Key, part draft.Part, as string) string {
	query := url.Values{keyField(key): {key.Name}}
	for name, value := range map[string]string{
		"variant": part.Variant, "locale": part.Locale, "as": as, "with": v.Get("with"), "part": v.Get("part"), "width": v.Get("width"),
	} {
		if value != "" && len(value) <= largestSampleData {
			query.Set(name, value)
		}
	}
	return page + "?" + query.Encode()
}

func (c *Console) edit(v *visit, d ledger.Draft) error {
	return c.showEditor(v, http.StatusOK, d, saving{})
}

func (c *Console) showEditor(v *visit, status int, d ledger.Draft, s saving) error {
	part, err := partOf(v)
	if err != nil {
		return err
	}
	checked, err := c.Drafts().Check(v.ctx, d)
	if err != nil {
		return explain(err)
	}
	row, texts := d.Under(), d.Texts()
	p := editorPage{
		subject: subject{d}, Part: part, Channel: channel.Of(row.Text("channel")), saving: s,
		Faults: len(checked.Faults), Engineered: row.Engineered(d.Kind), Uses: row.Text("template"),
	}
	if p.Choices, err = c.Report.Drafts.Choices(v.ctx); err != nil {
		return err
	}
	texts[draft.Field{Part: part}] = "" // a language is listed while it is being begun
	p.Variants, p.Locales = texts.Parts()
	p.addFields(checked, texts)
	if err := c.addPreview(v, &p, checked); err != nil {
		return err
	}
	return v.show(status, "edit", p)
}

func (p *editorPage) addFields(checked operate.Checked, texts draft.Texts) {
	for i, f := range slices.Concat(checked.Faults, checked.Warnings) {
		placed := placeFault(f, texts, p.Channel)
		placed.IsWarning = i >= len(checked.Faults)
		p.Elsewhere = append(p.Elsewhere, placed)
	}
	for _, column := range p.Under().Content(p.Kind) {
		p.Content = append(p.Content, p.field(draft.Field{Part: p.Part, Column: column}, texts))
	}
	for _, column := range p.Under().Settings(p.Kind) {
		if f := p.field(draft.Field{Column: column}, texts); slices.Contains(draft.ExperimentColumns, column) {
			p.Experiment = append(p.Experiment, f)
		} else if column != "layout" || len(f.Options) > 1 {
			p.Settings = append(p.Settings, f)
		}
	}
}

// field takes its own faults out of Elsewhere.
func (p *editorPage) field(of draft.Field, texts draft.Texts) editorField {
	f := editorField{Field: of, Text: texts[of], Mark: draft.Mark(texts[of]), Options: p.options(of.Column, texts[of])}
	f.Label, f.Hint = wordsOfField(of.Column, p.Channel)
	if of.Column == "topic" && p.IsTemplate() {
		f.Hint += "; empty for a notice, such as a receipt"
	}
	if f.ReadOnly = p.ReadOnly() != nil || len(f.Text) > of.Limit(); len(f.Text) > of.Limit() {
		f.Text, f.Hint = "", "too long to show or edit here"
	}
	if inherited := (draft.Field{Part: texts.Source(of.Part, of.Column), Column: of.Column}); inherited != of && !of.IsLong() {
		f.Inherited = texts[inherited]
	}
	isOwn := func(e ledger.Edit) bool { return e.Field == of }
	if slices.ContainsFunc(p.clashes, isOwn) {
		f.Clash = &clash{f.Text, f.Mark}
	}
	if i := slices.IndexFunc(p.unsaved, isOwn); i >= 0 {
		f.Text, f.Mark, f.Unsaved = p.unsaved[i].Text, p.unsaved[i].Over, true
	}
	p.Elsewhere = slices.DeleteFunc(p.Elsewhere, func(fault placedFault) bool {
		if fault.Field == of {
			f.Faults = append(f.Faults, fault)
		}
		return fault.Field == of
	})
	return f
}

// options is nil for a field that is typed. What is stored is always among them.
func (p *editorPage) options(column, stored string) (all []selectOption) {
	switch column {
	case draft.Audience:
		all = []selectOption{{Label: "Choose…"}}
		add := func(group, prefix string, choices []report.Choice) {
			for _, choice := range choices {
				all = append(all, selectOption{group, prefix + choice.Name, strings.TrimSuffix(choice.Name+" · "+choice.Description, " · ")})
			}
		}
		add("Segments", draft.SegmentPrefix, p.Choices.Segments)
		add("Lists", draft.ListPrefix, p.Choices.Lists)
	case "layout":
		all = []selectOption{{Label: "None"}}
		for _, name := range p.Choices.Layouts {
			all = append(all, selectOption{Value: name, Label: name})
		}
	case "track_opens", "track_clicks":
		all = []selectOption{{Label: "No, and leave tracking to the provider"}, {Value: "true", Label: "Yes"}, {Value: "false", Label: "No, and turn tracking off"}}
	case "winner_by":
		all = []selectOption{{Label: "The goal, or clicks if tracked, or opens"}, {Value: "clicked", Label: "Clicks"}, {Value: "opened", Label: "Opens"}}
		if p.Under()["goal_sql"] != nil {
			all = append(all, selectOption{Value: "goal", Label: "The goal"})
		}
	default:
		return nil
	}
	if !slices.ContainsFunc(all, func(o selectOption) bool { return o.Value == stored }) {
		all = append(all, selectOption{Value: stored, Label: stored})
	}
	return all
}

// LacksBody reports whether the part could have a body of its own, and has none.
func (p editorPage) LacksBody() bool {
	bodies := slices.DeleteFunc(slices.Clone(p.Content), func(f editorField) bool { return !f.IsLong() })
	return len(bodies) > 0 && !slices.ContainsFunc(bodies, func(f editorField) bool { return f.Text != "" || f.ReadOnly })
}

func (p editorPage) HasRoomForVariant() bool { return len(p.Variants) < campaign.MostVariants }

// ExperimentIsOpen shows its settings once they are in use.
func (p editorPage) ExperimentIsOpen() bool {
	return len(p.Variants) > 0 || slices.ContainsFunc(p.Experiment, func(f editorField) bool {
		return len(f.Faults) > 0 || f.Unsaved || f.Column == "holdout_percent" && f.Text != ""
	})
}

func (c *Console) addPreview(v *visit, p *editorPage, checked operate.Checked) (err error) {
	if p.Testers, err = c.Ledger.Testers.On(v.ctx, p.Channel.Name); err != nil {
		return err
	}
	// A fault in its query shows among the draft's.
	p.OfContacts, p.OfAudience, _ = c.Audience.Variables(v.ctx, checked.AudienceSQL, checked.Row.Text("list"))
	campaign, err := campaignToPreview(v, checked)
	if err != nil {
		p.NoSample = c.reasonOf(v, err)
		return nil
	}
	if err := c.cannotTest(v.ctx, campaign.Definition); err != nil {
		p.NoTest = c.reasonOf(v, err)
	}
	if p.Sample, err = c.sample(v, campaign.Definition); err != nil {
		p.NoSample = c.reasonOf(v, err)
		return nil
	}
	p.Frame = pageOfPart(v, "proof", p.Key, p.Part, p.Sample.UserID) + "&version=" + p.Version()
	return nil
}

// campaignToPreview returns what a draft would send in the form's variant. It has the form name its language, which may be the default one.
func campaignToPreview(v *visit, checked operate.Checked) (report.Campaign, error) {
	if checked.Campaign == nil {
		return report.Campaign{}, limits.Refusal{Status: http.StatusConflict, Why: "it has a fault to mend first"}
	}
	v.form.Set("locale", cmp.Or(v.Get("locale"), defaultLocale))
	return *checked.Campaign, nil
}

// proof is the preview of a draft.
func (c *Console) proof(v *visit, checked operate.Checked) error {
	campaign, err := campaignToPreview(v, checked)
	if err != nil {
		return c.showNoPreview(v, err)
	}
	return c.preview(v, campaign)
}
