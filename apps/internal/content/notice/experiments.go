package notice

import (
	"fmt"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

const intervalsNote = "\nThe brackets are 95% intervals."

// Experiment is a run that has variants or a holdout.
type Experiment struct{ Run }

// Chosen is for the end of a test. figures may be empty, and rest is how many waited for it.
func (r Experiment) Chosen(c experiment.Choice, figures []string, rest int64) Notice {
	text := fmt.Sprintf("%s has ended its test: %s.", r, c.Why)
	if len(figures) > 0 {
		text += "\n" + strings.Join(figures, "\n") + intervalsNote
	}
	if rest > 0 {
		text += fmt.Sprintf("\nVariant %s goes to the rest, who are %s.\nTo stop it: drumbeat pause --run %d", c.Variant, words.People(rest), r.ID)
	}
	return Notice{text, RunPage(r.ID)}
}

// NothingCounted is for a test in which nobody did what it measures.
func (r Experiment) NothingCounted(by experiment.Measure) Pause {
	check := "that track_opens and track_clicks are as winner_by needs, and that the provider's webhooks arrive"
	if by == experiment.ByGoal {
		check = "that goal_sql finds conversions"
	}
	return r.noWinner(fmt.Sprintf("nobody in its test has %s", by.Verb()), "Check "+check+".", "To count again, and use the first variant if there is still nobody")
}

// GoalUnread is for a test whose conversions could not be counted.
func (r Experiment) GoalUnread(why string) Pause {
	return r.noWinner("its conversions could not be counted: "+why, "Mend that.", "To count again")
}

func (r Experiment) noWinner(why, check, resumeDoes string) Pause {
	return Pause{Detail: "no winner can be chosen, since " + why, run: r.Run, cause: "is paused before its choice of a winner, since " + words.Sentence(why),
		advice: fmt.Sprintf("%s\nTo choose yourself: drumbeat winner --run %d VARIANT\n%s", check, r.ID, r.resumeAdvice(resumeDoes))}
}

// GoalFailed is for a goal_sql that could not be read.
func GoalFailed(campaign, why string) Notice {
	return about(CampaignPage(campaign), "Campaign \"%s\" cannot count its conversions: %s\nIts sending goes on. Correct goal_sql, and they are counted again by themselves.", campaign, why)
}

// GoalCounted is the last word on an experiment.
func (r Experiment) GoalCounted(groups experiment.Groups) Notice {
	return about(RunPage(r.ID), "%s has come to the end of its goal_window.\n%s%s", r, strings.Join(groups.Lines(experiment.ByGoal), "\n"), intervalsNote)
}
