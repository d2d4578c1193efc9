package notice

import (
	"fmt"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

const pagesListed = 10

// Pause is the notice of one cause of a pause, before the run's other causes are known.
type Pause struct {
	run           Run
	cause, advice string
	// ifAlone follows the cause when there is no other.
	ifAlone string
}

// Beside completes the notice. It names the other causes too, since the resume that it advises would lift them.
func (p Pause) Beside(others []string) Notice {
	text := p.run.String() + " " + p.cause
	for _, other := range others {
		text += "\nIt is also paused because " + strings.TrimSuffix(other, ".") + "."
	}
	if len(others) == 0 {
		text += p.ifAlone
	} else {
		text += "\nA resume lifts every cause, so see to each of them first."
	}
	return Notice{text + "\n" + p.advice, RunPage(p.run.ID)}
}

func (r Run) cancelAdvice() string {
	return fmt.Sprint("To end it instead: drumbeat cancel --run ", r.ID)
}

func (r Run) resumeAdvice(purpose string) string {
	return fmt.Sprintf("%s: drumbeat resume --run %d\n%s", purpose, r.ID, r.cancelAdvice())
}

// Fault is for something that a person must mend.
func (r Run) Fault(why string) Pause {
	return Pause{run: r, cause: "is paused: " + why, advice: "Mend that, then run: drumbeat resume " + words.Argument(r.Campaign)}
}

// Disabled is for a campaign that has been disabled or deleted.
func (r Run) Disabled(why string) Pause {
	return Pause{run: r, cause: "is paused: " + why + ".", ifAlone: " It goes on when the campaign is enabled.", advice: r.cancelAdvice()}
}

// Braked is for too many bounces or complaints.
func (r Run) Braked(why string) Pause {
	return Pause{run: r, cause: "is paused by the brake: " + why + ".", advice: r.resumeAdvice("To go on, once the audience is cleaned or that limit raised")}
}

// CanaryHeld is for a canary that has not shown the rest to be safe.
func (r Run) CanaryHeld(why string) Pause {
	return Pause{run: r, cause: "is paused: " + why + ".", advice: r.resumeAdvice("To send to the rest")}
}

// Restored is for a run that another copy of the ledger may have gone on with.
func (r Run) Restored(why string) Pause {
	return Pause{run: r, cause: "is paused: " + why, advice: r.resumeAdvice("To go on")}
}

// AwaitsApproval lists the pages of a digest that a resume would send.
func (r Run) AwaitsApproval(pages []message.Page) Pause {
	var lines []string
	for _, page := range pages {
		lines = append(lines, "• "+words.Cut(strings.Join(strings.Fields(page.Title), " "), 80)+" "+words.Cut(page.URL, 150))
	}
	return Pause{
		run:   r,
		cause: fmt.Sprintf("is paused: its digest, of %s, waits for approval.\n%s", words.Counted(len(pages), "new page"), strings.Join(words.FirstFew(lines, pagesListed), "\n")),
		advice: fmt.Sprintf("To see it: drumbeat plan %s\nTo send it: drumbeat resume --run %d\nTo leave these pages for the next digest: drumbeat cancel --run %[2]d",
			words.Argument(r.Campaign), r.ID),
	}
}

// BrokenLinks lists the links under a heading that counts them.
func (r Run) BrokenLinks(heading string, links []string, isDigest bool) Pause {
	mend := "Mend the site or the campaign"
	if isDigest {
		mend += ", or delete the page from drumbeat.news"
	}
	return Pause{
		run: r, cause: "is paused: " + heading + "\n" + strings.Join(links, "\n"),
		advice: fmt.Sprintf("%s, then run: drumbeat resume --run %d\nThat checks them again. To send regardless, first set check_links = false.", mend, r.ID),
	}
}

// OtherAudience says why a run whose campaign now names another audience is not simply resumed, and what to do.
func (r Run) OtherAudience() string {
	return fmt.Sprintf("the audience of run %d was fixed when it started, and the campaign's has been edited since, or given a canary. "+
		"To go on to its first audience, which only_if can narrow: drumbeat resume --keep-audience --run %[1]d\n%s", r.ID, r.cancelAdvice())
}

// StaysPaused is for such a run when its campaign is enabled again.
func (r Run) StaysPaused() Notice {
	return about(RunPage(r.ID), "%s stays paused: %s", r, r.OtherAudience())
}
