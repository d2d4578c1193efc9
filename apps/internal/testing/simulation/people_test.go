package simulation

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const sharedMailbox = "shared@example.com"

type person struct {
	id string
	// address is a mailbox in lower case, or on the webhook channel the ID. It is empty for one who cannot be mailed.
	address string
	zone    *time.Location
	// forgottenAfter is the last claim from before they were forgotten.
	forgottenAfter *int
	// requests counts those for a single message to them that are under way.
	requests int
	consent
}

func (w *world) addPeople(n int) {
	var typed, locales, zones []string
	for id := 1; id <= n; id++ {
		// Quiet hours begin for some at once, and for the others a quarter of an hour apart.
		minutesEast := pick(w.rand, 0, 720, 720, 705, 690, 675)
		if w.localTime && minutesEast > 0 {
			minutesEast -= 720
		}
		p := &person{id: fmt.Sprint(id), zone: time.FixedZone("", 60*minutesEast)}
		p.address = fmt.Sprintf("user%d@%s", id, pick(w.rand, "example.com", "example.com", "example.com", slowDomain, "mail."+slowDomain))
		asTyped := p.address
		kind := w.rand.IntN(20)
		switch {
		case w.webhook:
			p.address = p.id
		case kind == 0:
			p.address, asTyped = "", "not an address"
		case kind <= 2:
			p.address, asTyped = sharedMailbox, pick(w.rand, sharedMailbox, "Shared@Example.com")
			p.zone = time.UTC // the provider cannot tell whose message it is
		}
		if kind == 3 {
			w.refused[p.address] = true
		}
		w.people, w.byID[p.id] = append(w.people, p), p
		typed, locales = append(typed, asTyped), append(locales, pick(w.rand, "en", "en", "ko"))
		zones = append(zones, testsite.Start.In(p.zone).Format("-07:00"))
	}
	w.Exec(`ALTER TABLE users ADD timezone text;
		CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name, locale, timezone, NULL AS phone FROM users`)
	w.Exec(`INSERT INTO users (email, locale, timezone) SELECT * FROM unnest($1::text[], $2::text[], $3::text[])`, typed, locales, zones)
}

// personAt returns the first who has an address, or nil.
func (w *world) personAt(address string) *person {
	i := slices.IndexFunc(w.people, func(p *person) bool { return p.address == address })
	if i < 0 {
		return nil
	}
	return w.people[i]
}

// pickPerson returns one whose messages can be told from all others', and who has not been forgotten.
func (w *world) pickPerson() *person {
	return pick(w.rand, slices.DeleteFunc(slices.Clone(w.people), func(p *person) bool {
		return p.address == "" || p.address == sharedMailbox || p.forgottenAfter != nil
	})...)
}

var unsubscribeLink = regexp.MustCompile(regexp.QuoteMeta(testsite.PublicURL) + `/u/\S+`)

// optOut has someone use the link in one of the latest messages.
func (w *world) optOut() {
	type received struct{ address, text string }
	var all []received
	for _, m := range w.Messages() {
		all = append(all, received{strings.ToLower(m.To), m.Text})
	}
	for _, note := range w.Box.Notes() {
		all = append(all, received{note.To, note.Body})
	}
	all = slices.DeleteFunc(all, func(m received) bool { return w.optedOut[m.address] > 0 || !unsubscribeLink.MatchString(m.text) })
	if len(all) == 0 {
		return
	}
	m := pick(w.rand, all[max(len(all)-4, 0):]...)
	w.post(unsubscribeLink.FindString(m.text), "List-Unsubscribe=One-Click")
	w.tell("opt-out", "%s", m.address)
	w.optedOut[m.address] = len(w.story)
}

// post goes to a gateway that has no faults.
func (w *world) post(url, body string) {
	response := w.Request(http.MethodPost, url, body)
	if response.Code != http.StatusOK {
		w.failf("the gateway answered %d to %.40s: %s", response.Code, url, response.Body)
	}
}

// forgetSomeone waits for both snapshots, since a later one would rightly have the person again.
func (w *world) forgetSomeone() {
	if w.counts["forget"] >= 3 || !w.haveSnapshots() {
		return
	}
	p := w.pickPerson()
	if p.requests > 0 {
		return // it would rightly bring them back
	}
	done, err := w.forgetUser(p.id)
	if err != nil {
		w.failf("forget %s: %v", p.id, err)
	}
	if done {
		w.tell("forget", "%s", p.id)
		p.forgottenAfter = new(w.lastClaim())
	}
}

func (w *world) forgottenIDs() (ids []string) {
	for _, p := range w.people {
		if p.forgottenAfter != nil {
			ids = append(ids, p.id)
		}
	}
	return ids
}

func (w *world) haveSnapshots() bool {
	return ask[int](w, `SELECT count(*) FROM drumbeat.run_status WHERE audience > 0 AND campaign <> $1`, stepName) == len(campaigns)
}

// checkConsent allows for an opt-out or a bounce that came once the sender had taken its message, and may have read the batch.
func (w *world) checkConsent(c *call, p *person) {
	before := func(line int) bool { return line > 0 && line <= c.taken.line }
	switch {
	case before(w.optedOut[p.address]) && !c.isService():
		w.failf("opt-out ignored: %s went to %s", c.message, p.address)
	case before(w.bounced[p.address]):
		w.failf("bounce ignored: %s went to %s", c.message, p.address)
	case p.forgottenAfter != nil && c.claim.Number > *p.forgottenAfter:
		w.failf("not forgotten: %s went to %s", c.message, p.address)
	}
}

const quietFrom, quietUntil, quietFor = "21:00", "21:20", 20 * time.Minute

// checkQuietHours allows for quiet hours that began once the sender had taken its message.
func (w *world) checkQuietHours(c *call, p *person) {
	isQuiet := func(at time.Time) bool {
		local := at.Add(c.offset).In(p.zone).Format("15:04")
		return quietFrom <= local && local < quietUntil
	}
	if w.quietHours && c.single == nil && isQuiet(c.taken.at) && isQuiet(c.began) {
		w.failf("quiet hours ignored: %s went to %s at %s", c.message, p.address, c.began.Add(c.offset).In(p.zone).Format(time.TimeOnly))
	}
}

const capPeriod = 24 * time.Hour

// checkFrequencyCap counts a call from when its sender took the message, since its place under the cap is no older than that.
func (w *world) checkFrequencyCap(latest *call, p *person) {
	got := 0
	for _, c := range w.calls {
		if !c.isService() && slices.Contains(c.accepted, p.address) && latest.began.Sub(c.taken.at) < capPeriod {
			got++
		}
	}
	if w.frequencyCap > 0 && got > w.frequencyCap {
		w.failf("cap exceeded: %s got %d messages", p.address, got)
	}
}
