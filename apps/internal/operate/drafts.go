package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/screen"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Drafts does what an author asks that takes more than one call of ledger.Drafts.
type Drafts struct{ o *Operator }

// Drafts returns the author's part.
func (o *Operator) Drafts() Drafts { return Drafts{o} }

// Create begins a draft that is empty but for its channel's usual sender.
func (a Drafts) Create(ctx context.Context, by ledger.Actor, key draft.Key, channelName string) error {
	if !slices.Contains(channel.Names, channelName) {
		return fmt.Errorf("the channel %.40q is not one of %s", channelName, strings.Join(channel.Names, ", "))
	}
	row := draft.New(key, channelName)
	from, err := a.o.Report.Drafts.UsualSender(ctx, channelName)
	if err != nil {
		return err
	} else if from != "" {
		row["from_address"] = from
	}
	return a.o.Ledger.Drafts.Create(ctx, by, key, row, nil)
}

// Copy begins a draft under a new name, with all that has been edited of the original.
func (a Drafts) Copy(ctx context.Context, by ledger.Actor, of ledger.Draft, name string) error {
	key, edits := draft.Key{Kind: of.Kind, Name: name}, draft.Texts{}
	base := of.Under().Copy(key)
	for f, text := range of.Edits {
		if base.Allows(key.Kind, f) {
			edits[f] = text
		}
	}
	return a.o.Ledger.Drafts.Create(ctx, by, key, base, edits)
}

// Checked is a draft, and what it would be once it was published.
type Checked struct {
	ledger.Draft
	Row draft.Row
	// AudienceSQL is its own or its segment's.
	AudienceSQL string
	// Campaign is nil if a fault keeps the content from being rendered.
	Campaign *report.Campaign
	// Faults keep it from being published, and Warnings do not.
	Faults, Warnings []draft.Fault
}

// Check finds all that is wrong with a draft that can be found without reading its audience.
func (a Drafts) Check(ctx context.Context, d ledger.Draft) (c Checked, err error) {
	c.Draft = d
	c.Row, c.Faults = d.Row()
	texts := d.Texts()
	blame := func(text string) draft.Fault { return draft.Blame(draft.Part{}, text).In(texts) }
	if err := d.Obstacle(); err != nil {
		c.Faults = append(c.Faults, draft.Fault{Text: err.Error()})
	}
	rules, err := a.o.Ledger.Drafts.BrokenRules(ctx, d.Kind, c.Row)
	if err != nil {
		return c, err
	}
	lacks := c.Row.Lacks(d.Kind)
	for _, rule := range slices.Concat(lacks, rules) {
		// The table's rules that begin so say the same, but of several columns at once.
		if len(lacks) == 0 || !strings.HasPrefix(rule, "give ") {
			c.Faults = append(c.Faults, blame(rule))
		}
	}
	would, err := a.o.Report.Drafts.AsIf(ctx, d.Key, c.Row)
	if _, refused := postgres.Refusal(err); refused && len(c.Faults) > 0 {
		return c, nil // a value that is not of its column's type
	} else if err != nil {
		return c, err
	}
	c.AudienceSQL = would.Definition.AudienceSQL
	if name := c.Row.Text("segment"); name != "" && c.AudienceSQL == "" {
		c.Faults = append(c.Faults, blame(fmt.Sprintf("segment %.200q does not exist; choose another", name)))
	}
	faults, warnings, err := a.checkContent(ctx, would.Definition, texts)
	if c.Faults, c.Warnings = append(c.Faults, faults...), warnings; len(faults) == 0 {
		c.Campaign = &would
	}
	if err != nil || c.Campaign == nil || !d.IsTemplate() || d.IsNew || !d.IsSaved() {
		return c, err
	}
	needs, err := a.newNeeds(ctx, would.Definition)
	for _, warning := range needs {
		c.Warnings = append(c.Warnings, blame(warning))
	}
	return c, err
}

// newNeeds warns of each variable that a template's callers would have to begin to give. It may only be misspelt, and nothing else can tell.
func (a Drafts) newNeeds(ctx context.Context, d campaign.Definition) (warnings []string, _ error) {
	live, err := a.o.Screener.Template(ctx, d.Campaign)
	if errors.Is(err, ledger.ErrNotFound) || audience.IsFault(err) {
		return nil, nil // it has no callers that work
	} else if err != nil {
		return nil, err
	}
	was, err := live.Compile()
	if err != nil {
		return nil, err
	}
	now, err := d.Compile()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(now.Message.Required()))) {
		if !live.Shape.Has(name) && name != message.UnsubscribeURL && !slices.Contains(was.Message.Required(), name) {
			warnings = append(warnings, fmt.Sprintf("%s uses {{ %s }}, which the published template does not need, so any message whose data lacks it would be refused",
				now.Message.Where(name), name))
		}
	}
	return warnings, nil
}

// checkContent holds each variant to the columns that its people have. What they share is reported once.
func (a Drafts) checkContent(ctx context.Context, d campaign.Definition, texts draft.Texts) (faults, warnings []draft.Fault, _ error) {
	add := func(to *[]draft.Fault, variant, text string) {
		if len(d.Variants) == 0 {
			variant = ""
		}
		if found := draft.Blame(draft.Part{Variant: variant}, text).In(texts); !slices.ContainsFunc(*to, found.IsLike) {
			*to = append(*to, found)
		}
	}
	for _, name := range d.VariantNames() {
		content, err := a.o.Screener.Prepare(ctx, d.WithVariant(name), screen.ForPlan, 0)
		if audience.IsFault(err) {
			add(&faults, name, err.Error())
			continue
		} else if err != nil {
			return nil, nil, err
		}
		for _, warning := range content.Message.Warnings() {
			add(&warnings, name, warning)
		}
	}
	if len(faults) == 0 && len(d.Variants) > 0 {
		if _, err := d.Compile(); err != nil { // as of a variant that has no subject
			add(&faults, "", err.Error())
		}
	}
	return faults, warnings, nil
}

// Fault is the first of them, or nil.
func (c Checked) Fault() error {
	if len(c.Faults) == 0 {
		return nil
	}
	return errors.New("it has a fault to mend first: " + c.Faults[0].Text)
}

// AskForPlan has a campaign's plan made in the background.
func (a Drafts) AskForPlan(ctx context.Context, by ledger.Actor, c Checked) error {
	if c.IsTemplate() {
		return errors.New("a template has no audience, and so no plan")
	} else if err := c.Fault(); err != nil {
		return err
	}
	return a.o.Ledger.Plans.Ask(ctx, by, c.Name, c.Row)
}

// Publish refuses a draft that has a fault, unless it is not the one that was approved.
func (a Drafts) Publish(ctx context.Context, by ledger.Actor, c Checked, approval ledger.Approval) (runID int64, err error) {
	if c.Version() != approval.Version {
		return 0, ledger.ErrDraftChanged
	} else if err := c.Fault(); err != nil {
		return 0, err
	}
	return a.o.Ledger.Drafts.Publish(ctx, by, approval)
}

// AddTester lists someone whom authors may send tests to, spelt as a test would spell them.
func (a Drafts) AddTester(ctx context.Context, by ledger.Actor, channelName, typed string) error {
	const longest = 320
	if !slices.Contains(channel.Names, channelName) || typed == "" || len(typed) > longest {
		return fmt.Errorf("choose a channel, and give one %s of at most %d bytes", cmp.Or(channel.Of(channelName).ToLabel, "address"), longest)
	}
	test := Test{To: typed}
	if err := test.normalise(ctx, a.o.Audience, channelName); err != nil {
		return err
	}
	return a.o.Ledger.Testers.Add(ctx, by, channelName, test.To)
}
