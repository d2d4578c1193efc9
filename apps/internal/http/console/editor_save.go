package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/locales"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// save stores what was typed before it does what the form's button asks, so that no button loses any text.
func (c *Console) save(v *visit, d ledger.Draft) error {
	part, err := partOf(v)
	if err != nil {
		return err
	}
	var s saving
	edits := editsIn(v, part)
	s.clashes, err = c.Ledger.Drafts.Save(v.ctx, v.actor(), d.Key, edits)
	if s.unsaved = s.clashes; err != nil {
		s = saving{unsaved: edits, Refused: "nothing was saved: " + c.reasonOf(v, err)}
	}
	if d, err = c.Ledger.Drafts.Find(v.ctx, d.Key); err != nil {
		return explain(err)
	} else if s.unsaved != nil || s.Refused != "" {
		return c.showEditor(v, http.StatusConflict, d, s)
	}
	switch action, argument, _ := strings.Cut(v.Get("do"), ":"); action {
	case "stay": // edit.js, as an author types
		return c.showEditor(v, http.StatusOK, d, s)
	case "review", "copy", "discard":
		return v.goTo(pageOfDraft(action, d.Key))
	case "test":
		return c.testDraft(v, d, part)
	case "open":
		part.Variant, part.Locale, _ = strings.Cut(argument, "/")
	default:
		if part, err = c.changeParts(v, d, part, action); err != nil {
			return c.showEditor(v, http.StatusUnprocessableEntity, d, saving{Refused: c.reasonOf(v, err)})
		}
	}
	return v.goTo(pageOfPart(v, "edit", d.Key, part, v.Get("as")))
}

// editsIn reads each field that comes with the mark of what it showed. Which of them may be edited is for the ledger to say.
func editsIn(v *visit, part draft.Part) (edits []ledger.Edit) {
	for name := range v.form {
		column, isMark := strings.CutPrefix(name, "over.")
		if !isMark || !v.form.Has("text."+column) || v.Get("do") == "theirs:"+column {
			continue
		}
		e := ledger.Edit{Field: draft.Field{Column: postgres.Storable(column)}, Text: postgres.Storable(v.form.Get("text." + column)), Over: v.Get(name)}
		if e.IsTranslated() {
			e.Part = part
		}
		if theirs, keeps := strings.CutPrefix(v.Get("do"), "mine:"+column+":"); keeps {
			e.Over = theirs
		}
		edits = append(edits, e)
	}
	return edits
}

// changeParts adds, fills or removes a language or a variant, and returns the part to show next.
func (c *Console) changeParts(v *visit, d ledger.Draft, part draft.Part, action string) (_ draft.Part, err error) {
	texts := d.Texts()
	variants, known := texts.Parts()
	var edits []ledger.Edit
	set := func(f draft.Field, text string) {
		edits = append(edits, ledger.Edit{Field: f, Text: text, Over: draft.Mark(texts[f])})
	}
	removeWhere := func(matches func(draft.Field) bool) {
		for _, f := range slices.DeleteFunc(texts.Fields(), func(f draft.Field) bool { return !matches(f) }) {
			set(f, "")
		}
	}
	// Enter in the field of a new language presses the form's first button.
	if typed := v.Get("new-locale"); action == "add-language" || action == "" && typed != "" {
		if part.Locale = typed; typed == "" {
			return part, errors.New("give the new language's code, such as ko or pt-BR")
		}
		if i := slices.IndexFunc(known, func(locale string) bool { return locales.Normal(locale) == locales.Normal(typed) }); i >= 0 {
			part.Locale = known[i]
		}
		return part, part.Check()
	}
	switch {
	case action == "add-variant":
		// The first is the content as it is, to compare the second with.
		for name := 'a'; name <= 'z' && (len(edits) == 0 || len(variants)+len(edits) < 2); name++ {
			if !slices.Contains(variants, string(name)) {
				part.Variant = string(name)
				set(draft.Field{Part: draft.Part{Variant: part.Variant}, Column: draft.Exists}, draft.Yes)
			}
		}
	case action == "fill":
		bodies := []string{"html_body", "text_body"}
		for _, column := range bodies {
			set(draft.Field{Part: part, Column: column}, texts[draft.Field{Part: texts.Source(part, bodies...), Column: column}])
		}
	case action == "remove-variant" && part.Variant != "":
		removeWhere(func(f draft.Field) bool { return f.Variant == part.Variant })
		part.Variant = ""
	case action == "remove-language" && part.Locale != "":
		removeWhere(func(f draft.Field) bool { return f.Locale == part.Locale })
		part.Locale = ""
	default:
		return part, nil
	}
	_, err = c.Ledger.Drafts.Save(v.ctx, v.actor(), d.Key, edits)
	return part, err
}

func (c *Console) testDraft(v *visit, d ledger.Draft, part draft.Part) error {
	notSent, err := c.sendDraft(v, d)
	if err != nil {
		return err
	} else if notSent != "" {
		return c.showEditor(v, http.StatusUnprocessableEntity, d, saving{TestError: notSent})
	}
	return v.goTo(pageOfPart(v, "edit", d.Key, part, v.Get("as")) + "&done=tested#test")
}

// sendDraft sends only to a tester, whatever the key.
func (c *Console) sendDraft(v *visit, d ledger.Draft) (notSent string, _ error) {
	testers, err := c.Ledger.Testers.On(v.ctx, d.Under().Text("channel"))
	if err != nil {
		return "", err
	} else if !slices.ContainsFunc(testers, func(t ledger.Tester) bool { return t.Recipient == v.Get("to") }) {
		return "nothing was sent, since a draft goes only to a tester whom an operator has listed", nil
	}
	checked, err := c.Drafts().Check(v.ctx, d)
	if err != nil {
		return "", explain(err)
	} else if checked.Campaign == nil || slices.ContainsFunc(checked.Faults, func(f draft.Fault) bool { return f.IsTranslated() }) {
		return "nothing was sent, since the message has a fault to mend first", nil
	}
	if wait, err := c.Keys.TakeTest(v.ctx, v.Key); err != nil || wait > 0 {
		return "nothing was sent, since this key has sent too many tests; try again in " + span(max(wait, time.Second)), err
	}
	campaign, err := campaignToPreview(v, checked)
	if err != nil {
		return "", err
	}
	return c.sendTest(v, campaign, fmt.Sprintf("of the draft of %s: ", d.Key))
}
