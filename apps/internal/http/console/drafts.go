package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const (
	draftsShown = 25
	// A form has two bodies and the data, in which each byte may take three.
	largestEditor = 4 << 20
)

var draftRoutes = []route{
	get("drafts", access.Draft, (*Console).drafts).inMenu("Drafts"),
	post("create", access.Draft, (*Console).create),
	get("copy", access.Draft, onDraft((*Console).askToCopy)),
	post("copy", access.Draft, onDraft((*Console).copy)),
	get("discard", access.Draft, onDraft((*Console).askToDiscard)),
	post("discard", access.Draft, onDraft((*Console).discard)),
	get("edit", access.Draft, onDraft((*Console).edit)),
	post("edit", access.Draft, onDraft((*Console).save)).allowing(largestEditor),
	get("proof", access.Draft, onChecked((*Console).proof)),
	get("review", access.Draft, onChecked((*Console).review)),
	post("plan", access.Draft, onChecked((*Console).askForPlan)),
	get("publish", access.Publish, onChecked((*Console).askToPublish)),
	post("publish", access.Publish, onChecked((*Console).publish)),
	post("unschedule", access.Publish, onDraft((*Console).unschedule)),
	get("testers", access.Publish, (*Console).testers),
	post("testers", access.Publish, (*Console).changeTesters),
}

// subject is the campaign or the template that a page is about.
type subject struct{ ledger.Draft }

// keyField is the field of a form or an address that has the name.
func keyField(key draft.Key) string {
	if key.IsTemplate() {
		return "template"
	}
	return "name"
}

func pageOfDraft(page string, key draft.Key) string {
	return page + "?" + url.Values{keyField(key): {key.Name}}.Encode()
}

func (s subject) KeyField() string        { return keyField(s.Key) }
func (s subject) Link(page string) string { return pageOfDraft(page, s.Key) }

// onDraft gives a route the campaign or the template that the request names, with any draft of it.
func onDraft(do func(*Console, *visit, ledger.Draft) error) handler {
	return func(c *Console, v *visit) error {
		key := draft.Key{Kind: campaign.KindCampaign}
		if v.form.Has("template") {
			key.Kind = campaign.KindTemplate
		}
		// Get would trim the name, which may begin or end with a space.
		key.Name = postgres.Storable(v.form.Get(keyField(key)))
		d, err := c.Ledger.Drafts.Find(v.ctx, key)
		if err != nil {
			return explain(err)
		}
		return do(c, v, d)
	}
}

type draftsPage struct {
	Drafts    paged[report.ListedDraft]
	Templates paged[report.ListedTemplate]
	Channels  []string
	Refused   string
}

func (c *Console) drafts(v *visit) error { return c.showDrafts(v, http.StatusOK, "") }

func (c *Console) showDrafts(v *visit, status int, refused string) (err error) {
	p, search := draftsPage{Channels: channel.Names, Refused: refused}, v.Get("q")
	p.Drafts, err = readPage(v, "drafts", draftsShown, func(offset, limit int) ([]report.ListedDraft, error) {
		return c.Report.Drafts.List(v.ctx, search, offset, limit)
	})
	if err != nil {
		return err
	}
	p.Templates, err = readPage(v, "templates", draftsShown, func(offset, limit int) ([]report.ListedTemplate, error) {
		return c.Report.Drafts.Templates(v.ctx, search, offset, limit)
	})
	if err != nil {
		return err
	}
	return v.show(status, "drafts", p)
}

func (c *Console) create(v *visit) error {
	key := draft.Key{Kind: campaign.KindCampaign, Name: v.Get("called")}
	if v.Get("kind") == "template" {
		key.Kind = campaign.KindTemplate
	}
	if err := c.Drafts().Create(v.ctx, v.actor(), key, v.Get("channel")); postgres.Failed(err) {
		return err
	} else if err != nil {
		return c.showDrafts(v, http.StatusUnprocessableEntity, err.Error())
	}
	return v.goTo(pageOfDraft("edit", key))
}

// questionPage asks before something is done to a draft.
type questionPage struct {
	subject
	Refused string
}

func (*Console) askToCopy(v *visit, d ledger.Draft) error {
	return v.show(http.StatusOK, "copy", questionPage{subject: subject{d}})
}

func (c *Console) copy(v *visit, d ledger.Draft) error {
	if err := c.Drafts().Copy(v.ctx, v.actor(), d, v.Get("called")); postgres.Failed(err) {
		return err
	} else if err != nil {
		return v.show(http.StatusUnprocessableEntity, "copy", questionPage{subject{d}, err.Error()})
	}
	return v.goTo(pageOfDraft("edit", draft.Key{Kind: d.Kind, Name: v.Get("called")}))
}

func (*Console) askToDiscard(v *visit, d ledger.Draft) error {
	if !d.IsSaved() {
		return v.goTo(pageOfDraft("edit", d.Key))
	}
	return v.show(http.StatusOK, "discard", questionPage{subject: subject{d}})
}

func (c *Console) discard(v *visit, d ledger.Draft) error {
	if err := c.Ledger.Drafts.Discard(v.ctx, v.actor(), d.Key, v.Get("version")); errors.Is(err, ledger.ErrDraftChanged) {
		return v.show(http.StatusConflict, "discard", questionPage{subject{d}, err.Error()})
	} else if err != nil {
		return explain(err)
	}
	return v.goTo("drafts?done=discarded")
}

type testersPage struct {
	Testers  []ledger.Tester
	Channels []string
	Refused  string
}

func (c *Console) testers(v *visit) error { return c.showTesters(v, http.StatusOK, "") }

func (c *Console) showTesters(v *visit, status int, refused string) error {
	testers, err := c.Ledger.Testers.On(v.ctx, "")
	if err != nil {
		return err
	}
	return v.show(status, "testers", testersPage{testers, channel.Names, refused})
}

func (c *Console) changeTesters(v *visit) error {
	change := c.Drafts().AddTester
	if v.Get("do") == "remove" {
		change = c.Ledger.Testers.Remove
	}
	if err := change(v.ctx, v.actor(), v.Get("channel"), v.Get("to")); postgres.Failed(err) {
		return err
	} else if err != nil {
		return c.showTesters(v, http.StatusUnprocessableEntity, err.Error())
	}
	return v.goTo("testers")
}
