package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// The ledger keeps only a row's last claim, so triggers keep them all, each with the state that its run was in.
const recordClaimsSQL = `
	CREATE TABLE claims (number int GENERATED ALWAYS AS IDENTITY, call_id text, at timestamptz, run_state text, message text, user_ids text[],
		account text, first_held boolean, is_fallback boolean DEFAULT false);
	CREATE FUNCTION first_held(lane text, at timestamptz) RETURNS boolean LANGUAGE sql AS $$
		SELECT (accounts -> 'default' ? 'probing' OR (accounts #>> '{default,held_until}')::timestamptz > at - interval '5 minutes') IS TRUE
		FROM drumbeat.lanes WHERE name = lane $$;
	CREATE FUNCTION record_claim() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF TG_TABLE_NAME = 'batches' THEN
			INSERT INTO public.claims (call_id, at, run_state, message, account, first_held, user_ids)
			SELECT NEW.call_id, NEW.called_at, state, campaign, NEW.account, public.first_held(lane, NEW.called_at),
				coalesce(NEW.claimed_ids, drumbeat.without(NEW.user_ids, NEW.skipped_ids))
			FROM drumbeat.runs WHERE id = NEW.run_id;
		ELSE
			INSERT INTO public.claims (is_fallback, call_id, at, message, account, first_held, user_ids)
			VALUES (NEW.tried IS NOT NULL, NEW.call_id, NEW.called_at, NEW.event_id, NEW.account, public.first_held('instant ' || NEW.channel, NEW.called_at), ARRAY[NEW.user_id]);
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER record_claim AFTER UPDATE ON drumbeat.batches FOR EACH ROW
		WHEN (NEW.state = 'sending' AND NEW.call_id IS DISTINCT FROM OLD.call_id) EXECUTE FUNCTION record_claim();
	CREATE TRIGGER record_claim AFTER UPDATE ON drumbeat.notifications FOR EACH ROW
		WHEN (NEW.state = 'sending' AND NEW.call_id IS DISTINCT FROM OLD.call_id) EXECUTE FUNCTION record_claim()`

type claim struct {
	// Number orders the claims, where the clock may stand still.
	Number int
	// At is in true time.
	At time.Time
	// RunState is empty for a single message.
	RunState string
	Account  string
	// FirstHeld allows for a hold that ended between the sender's reading and its claim.
	FirstHeld bool
	// IsFallback is for a single message's later templates.
	IsFallback bool
}

func (w *world) lastClaim() int { return ask[int](w, `SELECT coalesce(max(number), 0) FROM claims`) }

// moment is a time, and a line of the story to order what happens while the clock stands still.
type moment struct {
	at   time.Time
	line int
}

// call is one request to send.
type call struct {
	body  []byte
	claim claim
	// taken is when the sender took its message from the queue, and began when it made the request.
	taken moment
	began time.Time
	// stalled means that the sender stood still between its claim and its request.
	stalled bool
	// offset is how far the product's clock was ahead of these times.
	offset time.Duration
	// paceChanges is how often drumbeat pace had been run.
	paceChanges int

	// The rest is filled in as the provider gets it. message is a campaign's name or a single message's event ID.
	message         string
	single          *single
	to, accepted    []string
	account, answer string
	// variant is empty outside an experiment.
	variant string
}

func (c *call) isService() bool { return c.single != nil && c.single.template == serviceTemplate }

// beginCall returns nil for a request that is not a send.
func (p *process) beginCall(request *http.Request) *call {
	if !strings.HasSuffix(request.URL.Path, "/messages") && request.URL.Path != "/webhook" {
		return nil
	}
	body, err := io.ReadAll(request.Body)
	err = errors.Join(err, request.Body.Close())
	request.Body = io.NopCloser(bytes.NewReader(body))
	c := &call{body: body, taken: p.taken, began: p.Clock.Now(), offset: p.wall.offset, paceChanges: p.paceChanges}
	if err == nil {
		rows, _ := p.auditor.Query(p.ctx, `SELECT number, at, coalesce(run_state, ''), account, first_held, is_fallback FROM claims WHERE strpos($1, call_id) > 0`,
			fmt.Sprint(request.Header, string(body)))
		c.claim, err = pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[claim])
	}
	if err != nil {
		p.failf("a call has no claim of its own: %v", err)
	}
	c.claim.At = c.claim.At.Add(-c.offset)
	c.stalled = c.claim.Number <= p.lastClaimAtStall
	return c
}

// receive notes who the call that has reached the provider is for.
func (w *world) receive(subject, content string, to []string) *call {
	c := w.calling
	c.message, c.single = withoutPrefix(subject), w.singleIn(content)
	if _, rest, found := strings.Cut(content, "variant-"); found {
		c.variant = rest[:1]
	}
	if c.single != nil {
		c.message = c.single.eventID
	}
	for _, address := range to {
		c.to = append(c.to, strings.ToLower(address))
	}
	w.calls = append(w.calls, c)
	w.checkTopicRules(c, subject)
	return c
}

// checkCall holds for every call that reaches the provider, whatever the answer.
func (w *world) checkCall(c *call) {
	if c.single != nil {
		w.checkSingleCall(c)
	} else {
		w.checkNotStopped(c)
		w.checkPaces(c)
		w.checkCanary(c)
	}
	w.checkAccount(c)
	for _, address := range c.to {
		p := w.personAt(address)
		if p == nil {
			w.failf("%s went to %s, who is nobody's address", c.message, address)
			continue
		}
		w.checkConsent(c, p)
		w.checkQuietHours(c, p)
		w.checkFrequencyCap(c, p)
		w.checkStep(c, p)
		w.checkVariant(c, p)
		w.checkLocalTime(c, p)
	}
}
