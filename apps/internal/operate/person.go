package operate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

const (
	inFlightWait = 100 * time.Millisecond
	changesShown = 100
)

// History is what one person was sent, or why not.
type History struct {
	// Events and Singles have the oldest first.
	Events  []report.PersonEvent
	Singles []ledger.SingleStatus
	// Coming is what they may yet get, soonest first.
	Coming []report.Coming
	// Suppressions are those of any address that they have, or were mailed at.
	Suppressions []consent.Suppressed
	// Preferences is what each of the users would get now, and Changes how their choices came about, oldest first.
	Preferences []Preferences
	Changes     []consent.Change
}

// Who returns the history of a person whom audience.Source has identified, with up to so many of their latest single messages,
// and at least as many of their changes of choice.
func (o *Operator) Who(ctx context.Context, p audience.Person, singles int) (h History, err error) {
	pseudonyms, err := o.Consent.Pseudonyms(ctx)
	if err != nil {
		return h, err
	}
	h.Events, err = o.Report.People.Histories(ctx, p.AllIDs(), func(id string) []message.Pseudonym { return p.Pseudonyms(pseudonyms, id) })
	if err != nil {
		return h, err
	}
	if h.Coming, err = o.Report.Sequences.Coming(ctx, p.AllIDs()); err != nil {
		return h, err
	}
	if h.Singles, err = o.Report.People.Singles(ctx, p.AllIDs(), singles); err != nil {
		return h, err
	}
	all := p.Pseudonyms(pseudonyms, p.UsersAtAddress...)
	for _, id := range p.Recipients() {
		preferences, err := o.Preferences(ctx, id)
		if err != nil {
			return h, err
		}
		h.Preferences, all = append(h.Preferences, preferences), append(all, preferences.pseudonyms...)
	}
	if h.Suppressions, err = o.Consent.SuppressionsOf(ctx, all...); err != nil {
		return h, err
	}
	h.Changes, err = o.Consent.ChangesOf(ctx, max(changesShown, singles), all...)
	return h, err
}

// Forgotten counts where a person was.
type Forgotten struct {
	Runs, Lists, Singles int64
	// OptOuts counts their opt-outs and suppressions, which stay in force under a keyed hash.
	OptOuts int64
}

// Forget removes a person's IDs from all that is stored. It leaves UsersAtAddress alone, since an address may be shared.
func (o *Operator) Forget(ctx context.Context, p audience.Person) (f Forgotten, err error) {
	// These come first, since a sender may meanwhile change one into an ID of p's.
	if f.Singles, err = o.forgetOtherSpellings(ctx, p); err != nil {
		return f, err
	}
	for _, id := range p.IDs {
		// Lists first, so that a snapshot which starts meanwhile cannot bring them back.
		lists, err := o.Audience.ForgetListMember(ctx, id)
		if err != nil {
			return f, err
		}
		runs, err := o.forgetBetweenCalls(ctx, id)
		if err != nil {
			return f, err
		}
		singles, err := o.Ledger.Singles.Forget(ctx, id)
		if err != nil {
			return f, err
		}
		f.Runs, f.Lists, f.Singles = f.Runs+int64(runs), f.Lists+lists, f.Singles+singles
	}
	pseudonyms, err := o.Consent.Pseudonyms(ctx)
	if err != nil {
		return f, err
	}
	if err := o.Ledger.ForgetDeliveries(ctx, p.Pseudonyms(pseudonyms)...); err != nil {
		return f, err
	}
	f.OptOuts, err = o.Consent.Forget(ctx, p.Pseudonyms(pseudonyms)...)
	return f, err
}

// forgetOtherSpellings finds the single messages in which a caller of drumbeat.notify has written the person's ID or address another way, such as 007 for 7.
func (o *Operator) forgetOtherSpellings(ctx context.Context, p audience.Person) (forgotten int64, err error) {
	pseudonyms, err := o.Consent.Pseudonyms(ctx)
	if err != nil {
		return 0, err
	}
	shape, shapeErr := o.Audience.Shape(ctx)
	if shapeErr != nil && !audience.IsFault(shapeErr) {
		return 0, shapeErr
	}
	spellings := map[string]bool{}
	err = o.Ledger.Singles.EachUnscreened(ctx, func(userID, to string) {
		if address, err := o.Screener.Address(to); err == nil && slices.Contains(p.IDs, audience.ContactID(pseudonyms, address)) {
			spellings[to] = true
		}
		if shapeErr == nil {
			if id, err := shape.UserID(userID); err == nil && slices.Contains(p.IDs, id) {
				spellings[userID] = true
			}
		}
	})
	if err != nil {
		return 0, err
	}
	for typed := range spellings {
		singles, err := o.Ledger.Singles.Forget(ctx, typed)
		if err != nil {
			return forgotten, err
		}
		forgotten += singles
	}
	return forgotten, nil
}

// forgetBetweenCalls waits for a call that has the user in it to end.
func (o *Operator) forgetBetweenCalls(ctx context.Context, userID string) (runs int, err error) {
	deadline := o.Clock.Now().Add(2 * o.SendTimeout)
	for {
		runs, err = o.Ledger.Forget(ctx, userID)
		if !errors.Is(err, ledger.ErrInFlight) || o.Clock.Now().After(deadline) {
			return runs, err
		}
		if interrupted := o.Clock.Sleep(ctx, inFlightWait); interrupted != nil {
			return runs, err
		}
	}
}
