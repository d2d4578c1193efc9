package console

import (
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
)

// But for a pause, each action has a page of its own name that says what it will do. That page's form carries what it said.
var steerRoutes = []route{
	post("pause", access.Steer, onRun((*Console).pause)),
	get("resume", access.Steer, onStanding(ask)),
	post("resume", access.Steer, onRun((*Console).resume)),
	get("cancel", access.Steer, onStanding(ask)),
	post("cancel", access.Steer, onRun((*Console).cancel)),
	get("redrive", access.Steer, onStanding(ask)),
	post("redrive", access.Steer, onRun((*Console).redrive)),
	get("look-again", access.Steer, onStanding(ask)),
	post("look-again", access.Steer, onRun((*Console).lookAgain)),
	get("leave", access.Steer, onStanding(ask)),
	post("leave", access.Steer, onRun((*Console).leave)),
	get("winner", access.Steer, onStanding(ask)),
	post("winner", access.Steer, onRun((*Console).chooseWinner)),
	get("close-letters", access.Steer, orNoRun((*Console).askToClose)),
	post("close-letters", access.Steer, orNoRun((*Console).closeLetters)),
}

func ask(_ *Console, v *visit, s standing) error { return v.show(http.StatusOK, v.page(), s) }

// steered goes back to the run's page, which says what was done. If more would have been done than was agreed to, it asks again.
func (c *Console) steered(v *visit, run ledger.Run, done string, err error) error {
	if errors.Is(err, ledger.ErrChanged) {
		s, err := c.standing(v, run)
		if err != nil {
			return err
		}
		s.Changed = true
		return v.show(http.StatusConflict, v.page(), s)
	} else if err != nil {
		return explain(err)
	}
	return v.goTo(notice.RunPage(run.ID) + "&done=" + done)
}

// number reads a figure that a page gave its form. One that cannot be read counts as 0.
func (v *visit) number(field string) int64 {
	n, _ := strconv.ParseInt(v.Get(field), 10, 64)
	return max(n, 0)
}

// people is how many the form named. Before the snapshot, it says "all".
func (v *visit) people() int64 {
	if v.Get("people") == "all" {
		return math.MaxInt64
	}
	return v.number("people")
}

func (c *Console) agreed(v *visit) ledger.Agreed { return c.Ledger.AgreedBy(v.actor()) }

func (c *Console) pause(v *visit, run ledger.Run) error {
	return c.steered(v, run, "paused", c.Ledger.Runs.By(v.actor()).Pause(v.ctx, run))
}

func (c *Console) resume(v *visit, run ledger.Run) error {
	resumed, err := c.agreed(v).Resume(v.ctx, run, v.Get("terms"), v.people())
	switch {
	case errors.Is(err, ledger.ErrNotPaused):
		return c.steered(v, run, "", nil) // a second press
	case resumed.Risk.Since != nil:
		return c.steered(v, run, "doubted", err)
	}
	return c.steered(v, run, "resumed", err)
}

func (c *Console) cancel(v *visit, run ledger.Run) error {
	return c.steered(v, run, "cancelled", c.agreed(v).Cancel(v.ctx, run, v.people()))
}

func (c *Console) redrive(v *visit, run ledger.Run) error {
	_, err := c.agreed(v).Redrive(v.ctx, run, v.Get("unknown") != "", v.number("people"), v.number("later"))
	return c.steered(v, run, "redriven", err)
}

func (c *Console) lookAgain(v *visit, run ledger.Run) error {
	_, err := c.agreed(v).LookAgain(v.ctx, run, v.number("people"), v.number("later"), v.Get("on_unknown"))
	return c.steered(v, run, "looking", err)
}

func (c *Console) leave(v *visit, run ledger.Run) error {
	return c.steered(v, run, "left", c.agreed(v).LeaveUnknown(v.ctx, run, v.number("people")))
}

// orNoRun is onRun for dead letters, which may belong to none.
func orNoRun(do func(*Console, *visit, ledger.Run) error) handler {
	return func(c *Console, v *visit) error {
		if v.Get("id") == "" {
			return do(c, v, ledger.Run{})
		}
		return onRun(do)(c, v)
	}
}

func (c *Console) askToClose(v *visit, run ledger.Run) (err error) {
	s := standing{}
	if run.ID == 0 {
		s.Letters, err = c.Report.System.LettersOf(v.ctx, 0)
	} else {
		s, err = c.standing(v, run)
	}
	if err != nil {
		return err
	}
	return ask(c, v, s)
}

func (c *Console) closeLetters(v *visit, run ledger.Run) error {
	err := c.agreed(v).CloseLetters(v.ctx, run, v.number("latest"))
	if err == nil && run.ID == 0 {
		return v.goTo("?done=closed")
	}
	return c.steered(v, run, "closed", err)
}
