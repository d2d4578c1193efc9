package experiment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

// Measure is what is counted, as winner_by names it.
type Measure string

// The measures.
const (
	ByGoal   Measure = "goal"
	ByClicks Measure = "clicked"
	ByOpens  Measure = "opened"
)

// Verb is what those who are counted did.
func (m Measure) Verb() string {
	if m == ByGoal {
		return "converted"
	}
	return string(m)
}

// Group is the counts of one variant, or of the holdout.
type Group struct {
	Name string
	// People has those who are still pending too. Reached is those who were sent to, or held out.
	People, Reached            int64
	Opened, Clicked, Converted int64
	Winner                     bool
}

// IsHoldout reports whether the group got nothing.
func (g Group) IsHoldout() bool { return g.Name == message.Holdout }

// Count is how many of the group did what a measure counts.
func (g Group) Count(m Measure) int64 {
	switch m {
	case ByGoal:
		return g.Converted
	case ByClicks:
		return g.Clicked
	}
	return g.Opened
}

// Rate is Count as a share of those who were reached.
func (g Group) Rate(m Measure) Estimate { return Rate(g.Count(m), g.Reached) }

// Groups has the variants in order, and then any holdout.
type Groups []Group

// Variants leaves out the holdout.
func (gs Groups) Variants() Groups { return slices.DeleteFunc(slices.Clone(gs), Group.IsHoldout) }

// Lift is how far a variant's rate of conversion is above the holdout's. It is nil until both have people.
func (gs Groups) Lift(g Group) *Estimate {
	i := slices.IndexFunc(gs, Group.IsHoldout)
	if i < 0 || g.IsHoldout() || g.Reached == 0 || gs[i].Reached == 0 {
		return nil
	}
	return new(g.Rate(ByGoal).Minus(gs[i].Rate(ByGoal)))
}

// Lines has one for each group that a measure can count, with its rate and any lift.
func (gs Groups) Lines(m Measure) (lines []string) {
	for _, g := range gs {
		if g.IsHoldout() && m != ByGoal {
			continue
		}
		line := fmt.Sprintf("%s: %s of %s %s, %s", g.Name, words.Number(g.Count(m)), words.Number(g.Reached), m.Verb(), g.Rate(m).Percent())
		if lift := gs.Lift(g); lift != nil && m == ByGoal {
			line += ", lift " + lift.Points()
		}
		lines = append(lines, line)
	}
	return lines
}

// Choice is the end of a test.
type Choice struct {
	// Variant goes to the rest. Won means that it was not merely the first of those that chance could have put ahead.
	Variant string
	Won     bool
	// Why is a clause.
	Why string
}

// Choose names a winner only if it is ahead of every other variant beyond chance. counted is false if nobody did what is measured.
func (gs Groups) Choose(m Measure) (c Choice, counted bool) {
	variants := gs.Variants()
	leader := slices.MaxFunc(variants, func(a, b Group) int { return cmp.Compare(a.Rate(m).Value, b.Rate(m).Value) })
	if leader.Count(m) == 0 {
		return Choice{Variant: variants[0].Name, Why: fmt.Sprintf("nobody has %s, so there is no winner", m.Verb())}, false
	}
	var level []string
	for _, g := range variants {
		if g.Name == leader.Name || leader.Rate(m).Minus(g.Rate(m)).Low <= 0 {
			level = append(level, g.Name)
		}
	}
	if len(level) == 1 {
		return Choice{leader.Name, true, fmt.Sprintf("%s is the winner, by the share who %s", leader.Name, m.Verb())}, true
	}
	return Choice{Variant: level[0], Why: fmt.Sprintf("the difference between %s is within chance, so there is no winner", strings.Join(level, " and "))}, true
}
