package console

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Escaping can make a text six times as long, and a Lambda's response may have 6 MiB.
const mostBytesCompared = 600 << 10

// reviewPage is what a draft changes, and what would come of it.
type reviewPage struct {
	subject
	Row              draft.Row
	Faults, Warnings []placedFault
	Changes          []change
	Engineered       []string
	// UsedBy is for a template.
	UsedBy []string

	// The rest is for a campaign. Campaign is nil if it cannot be rendered, and Plan until one is asked for.
	Campaign *report.Campaign
	Plan     *ledger.Plan
	Summary  operate.PlanSummary
	Links    paged[ledger.PlanLink]
	Mailed   int64

	Refused string
}

// change is one field that publishing would change.
type change struct {
	draft.Field
	Name  string
	Lines []changedLine
	// Overwrites means that it has also been changed outside the console since the draft began.
	Overwrites, TooLong bool
}

// changedLine's Sign is +, -, a space, or @ where lines are left out.
type changedLine struct{ Sign, Text string }

func changesOf(d ledger.Draft) (changes []change) {
	before, after, base, room := d.Live.Texts(), d.Texts(), d.Base.Texts(), mostBytesCompared
	fields := d.Edits.Fields()
	if d.IsNew {
		before, fields = draft.New(d.Key, "").Texts(), after.Fields()
	}
	for _, texts := range []draft.Texts{before, base, after} {
		for f, text := range texts {
			switch f.Column {
			case draft.Audience:
				texts[f] = "The " + strings.Replace(text, ":", " ", 1)
			case draft.Exists:
				texts[f] = "Is part of the experiment"
			}
		}
	}
	for _, f := range fields {
		if before[f] == after[f] {
			continue
		}
		if d.IsNew {
			delete(before, f) // it was only a default
		}
		c := change{Field: f, Name: nameOfField(f, channel.Of(d.Under().Text("channel"))), Overwrites: !d.IsNew && base[f] != before[f]}
		diff := udiff.Unified("", "", endingLine(before[f]), endingLine(after[f]))
		if c.TooLong = len(diff) > room; !c.TooLong {
			room -= len(diff)
			// The first three lines name the texts, and the place of the first change.
			for _, line := range slices.Collect(strings.Lines(diff))[min(3, strings.Count(diff, "\n")):] {
				c.Lines = append(c.Lines, changedLine{line[:1], strings.TrimSuffix(line[1:], "\n")})
			}
		}
		changes = append(changes, c)
	}
	return changes
}

func endingLine(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(text, "\n") + "\n"
}

func (c *Console) readReview(v *visit, checked operate.Checked) (p reviewPage, err error) {
	p = reviewPage{subject: subject{checked.Draft}, Row: checked.Row, Changes: changesOf(checked.Draft), Engineered: checked.Row.Engineered(checked.Kind)}
	texts := checked.Texts()
	for _, f := range checked.Faults {
		p.Faults = append(p.Faults, placeFault(f, texts, channel.Of(p.Row.Text("channel"))))
	}
	if p.IsTemplate() { // a campaign's are among its plan's
		for _, f := range checked.Warnings {
			p.Warnings = append(p.Warnings, placeFault(f, texts, channel.Of(p.Row.Text("channel"))))
		}
		p.UsedBy, err = c.Report.Drafts.UsersOf(v.ctx, p.Name)
		return p, err
	}
	if p.Campaign = checked.Campaign; len(p.Faults) > 0 {
		return p, nil
	}
	if p.Mailed, err = c.Ledger.Drafts.Mailed(v.ctx, p.Name); err != nil {
		return p, err
	}
	if p.Plan, err = c.Ledger.Plans.Latest(v.ctx, p.Name, p.Row); err != nil || p.Plan == nil {
		return p, err
	}
	if p.Plan.Links != nil {
		p.Links = pageOf(v, "links", draftsShown, p.Plan.Links.Doubtful)
	}
	if p.Plan.Summary != nil {
		err = json.Unmarshal(p.Plan.Summary, &p.Summary)
	}
	return p, err
}

// Ready reports whether an operator can be asked to publish it.
func (p reviewPage) Ready() bool {
	if p.IsTemplate() {
		return len(p.Faults) == 0 && p.IsSaved()
	}
	return p.Plan != nil && p.Plan.Stands()
}

// Number words the plan's number of people.
func (p reviewPage) Number() string {
	if p.Summary.Unscreened > 0 {
		return "at most " + words.People(p.Plan.Recipients)
	}
	return words.People(p.Plan.Recipients)
}

// IsService reports whether it would reach those who have unsubscribed.
func (p reviewPage) IsService() bool {
	return !p.IsTemplate() && message.NormalTopic(p.Row.Text("topic")) == message.ServiceTopic
}

// NoStart says why the campaign can be neither started nor scheduled, or is empty.
func (p reviewPage) NoStart(now time.Time) string {
	switch s := p.Campaign.Schedule; {
	case p.Row["follows"] != nil:
		return "it is a step of a sequence, and goes to each person when their turn comes"
	case p.Campaign.RunID != 0:
		return "a run of it is in progress, which keeps its earlier content until it is paused and resumed"
	case !s.Enabled:
		return "it is disabled"
	case s.ExpiresAt != nil && !s.ExpiresAt.After(now):
		return "it has expired"
	case p.Mailed > 0 && s.Cron == nil && p.Row["source"] == nil:
		return "it has already reached " + words.People(p.Mailed) + "; to send it again, make a copy"
	}
	return ""
}

// MaySchedule is for a campaign that can be started.
func (p reviewPage) MaySchedule() bool {
	return p.File == "" && p.Campaign.Schedule.Cron == nil && p.Mailed == 0
}

// StartToCome is nil unless the campaign has a send_at that is still ahead.
func (p reviewPage) StartToCome(now time.Time) *time.Time {
	if at, err := time.Parse(time.RFC3339, p.Live.Text("send_at")); err == nil && !p.IsNew && at.After(now) {
		return &at
	}
	return nil
}

func (c *Console) review(v *visit, checked operate.Checked) error {
	p, err := c.readReview(v, checked)
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "review", p)
}

func (c *Console) askForPlan(v *visit, checked operate.Checked) error {
	if err := c.Drafts().AskForPlan(v.ctx, v.actor(), checked); err != nil {
		return explain(err)
	}
	return v.goTo(pageOfDraft("review", checked.Key))
}

func (c *Console) askToPublish(v *visit, checked operate.Checked) error {
	return c.showPublish(v, http.StatusOK, checked, "")
}

func (c *Console) showPublish(v *visit, status int, checked operate.Checked, refused string) error {
	p, err := c.readReview(v, checked)
	if err != nil {
		return err
	}
	p.Refused = refused
	return v.show(status, "publish", p)
}

func (c *Console) publish(v *visit, checked operate.Checked) error {
	approval := ledger.Approval{Key: checked.Key, Version: v.Get("version"), StartNow: v.Get("when") == "now"}
	approval.PlanID, _ = strconv.ParseInt(v.Get("plan"), 10, 64) // no plan has the ID 0
	done := "published"
	if v.Get("when") == "later" {
		at, err := campaign.ParseTime(v.Get("at"), v.zone().String())
		if err != nil {
			return c.showPublish(v, http.StatusUnprocessableEntity, checked, err.Error())
		}
		approval.SendAt, done = &at, "scheduled"
	}
	runID, err := c.Drafts().Publish(v.ctx, v.actor(), checked, approval)
	switch {
	case postgres.Failed(err):
		return err
	case errors.Is(err, ledger.ErrDraftChanged):
		return c.showPublish(v, http.StatusConflict, checked, "it or its plan has been changed since you saw it, so nothing was done; this is how it is now")
	case err != nil:
		return c.showPublish(v, http.StatusConflict, checked, "nothing was done: "+err.Error())
	case runID != 0:
		return v.goTo(notice.RunPage(runID))
	}
	return v.goTo(pageOfDraft("review", checked.Key) + "&done=" + done)
}

func (c *Console) unschedule(v *visit, d ledger.Draft) error {
	at, err := time.Parse(time.RFC3339, v.Get("at"))
	if err != nil || d.IsTemplate() {
		return limits.Refusal{Status: http.StatusBadRequest, Why: "the form names no campaign's start; load its page again"}
	}
	if err := c.Ledger.Drafts.Unschedule(v.ctx, v.actor(), d.Name, at); err != nil {
		return explain(err)
	}
	return v.goTo(pageOfDraft("review", d.Key) + "&done=unscheduled")
}

// Funnel is the campaign's sequence as the plan found it.
func (p reviewPage) Funnel() []stage { return funnel(p.Summary.Sequence) }

type tallies struct {
	Title  string
	Counts []operate.Count
}

// Tallies has the plan's lists that are not empty.
func (p reviewPage) Tallies() []tallies {
	s := p.Summary
	return slices.DeleteFunc([]tallies{
		{"Skipped", s.Skipped}, {"Cannot be rendered", s.Failed}, {"By variant", s.Variants}, {"By language", s.Languages},
		{"Empty variables", s.Empty}, {"Branches taken", s.Branches},
	}, func(t tallies) bool { return len(t.Counts) == 0 })
}
