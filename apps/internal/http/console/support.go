package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/operate"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

func (v *visit) backToPerson(done string) error {
	return v.goTo("person?" + url.Values{"q": {v.Get("q")}, "done": {done}}.Encode())
}

// choose changes one choice of a person.
func (c *Console) choose(v *visit) error {
	kind, err := consent.ParseKind(v.Get("channel"), v.Get("topic"))
	if err != nil {
		return limits.Refusal{Status: http.StatusBadRequest, Why: err.Error()}
	}
	wanted := v.Get("wanted")
	if wanted != "true" && wanted != "false" {
		return limits.Refusal{Status: http.StatusBadRequest, Why: "the form says neither on nor off; load its page again"}
	}
	owner, err := c.Audience.OwnerOfID(v.ctx, v.userID())
	if err != nil {
		return explain(err)
	}
	by := consent.Origin{Route: consent.RouteConsole, Actor: v.Key.String()}
	if _, err := c.Consent.Choose(v.ctx, by, consent.Choice{Owner: owner, Kind: kind, Wanted: wanted == "true"}); err != nil {
		return err
	}
	return v.backToPerson("chosen")
}

type liftPage struct {
	Entries []consent.Suppressed
	Reasons []string
}

func (p liftPage) HasComplaint() bool {
	return slices.Contains(p.Reasons, string(message.ForComplaint))
}

func (c *Console) askToLift(v *visit) error {
	pseudonyms, err := c.Consent.Pseudonyms(v.ctx)
	if err != nil {
		return err
	}
	var p liftPage
	if p.Entries, err = c.Consent.SuppressionsOf(v.ctx, pseudonyms.OfMailbox(message.Address(v.Get("address")))); err != nil {
		return err
	}
	for _, entry := range p.Entries {
		p.Reasons = append(p.Reasons, string(entry.Reason))
	}
	return v.show(http.StatusOK, "lift", p)
}

func (c *Console) lift(v *visit) error {
	if err := c.support().Lift(v.ctx, v.actor(), message.Address(v.Get("address")), strings.Fields(v.Get("reasons"))); err != nil {
		return err
	}
	return v.backToPerson("lifted")
}

type forgetPage struct {
	found
	Pending int64
}

// toForget takes an ID alone, so that nobody forgets all who share an address.
func toForget(do func(*Console, *visit, audience.Person) error) handler {
	return func(c *Console, v *visit) error {
		if v.userID() == "" {
			return limits.Refusal{Status: http.StatusNotFound, Why: "the address names nobody; look the person up first"}
		}
		who, err := c.identify(v.ctx, v.userID())
		if err != nil {
			return limits.Refusal{Status: http.StatusConflict, Why: "nobody can be forgotten just now, and nothing was removed: " + c.whyUnread(v, err)}
		}
		return do(c, v, who)
	}
}

func (c *Console) askToForget(v *visit, who audience.Person) (err error) {
	who.UsersAtAddress = nil // as Forget leaves them
	var p forgetPage
	if p.History, err = c.Who(v.ctx, who, mostCounted); err != nil {
		return err
	}
	contact, err := c.support().Contact(v.ctx, v.userID())
	if err != nil {
		return explain(err)
	}
	p.Contacts = []operate.Contact{contact}
	for _, event := range p.Events {
		if event.Outcome == "pending" {
			p.Pending++
		}
	}
	return v.show(http.StatusOK, "forget", p)
}

const mostCounted = 1000

// Holds says what is stored of them.
func (p forgetPage) Holds() string {
	singles := words.Counted(len(p.Singles), "single message")
	if len(p.Singles) == mostCounted {
		singles = "at least " + singles
	}
	return words.Counted(len(p.Events), "run") + " and " + singles
}

func (c *Console) forget(v *visit, who audience.Person) error {
	var unfinished error
	err := c.agreed(v).RecordAround(v.ctx, ledger.Run{}, "forgot a person", func() string {
		var f operate.Forgotten
		if f, unfinished = c.Forget(v.ctx, who); unfinished != nil {
			return "it did not finish"
		}
		return fmt.Sprintf("from %s, %s and %s", words.Counted(f.Runs, "run"), words.Counted(f.Lists, "list"), words.Counted(f.Singles, "single message"))
	})
	if errors.Is(err, ledger.ErrResultLost) {
		c.Log.Warn("a person is forgotten, and that is recorded without its result", "error", err)
	} else if err != nil {
		return err
	}
	if errors.Is(unfinished, ledger.ErrInFlight) {
		return limits.Refusal{Status: http.StatusConflict, Why: "a message to them is being sent right now, so they are not yet forgotten; go back and try again in a minute"}
	} else if unfinished != nil {
		return limits.Refusal{Status: http.StatusConflict, Why: "they are only partly forgotten, so go back and try again: " + c.reasonOf(v, unfinished)}
	}
	return v.goTo("person?done=forgotten")
}
