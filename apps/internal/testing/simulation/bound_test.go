package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// The longest waits that the seed's provider asks for, and that the outbox takes.
const (
	longestRetryAfter = 2 * time.Minute
	longestBackoff    = time.Minute
	// A provider could have had one recipient wait so long, or a receiver one notice, so a wait is cut down no further.
	longestDeferral = time.Hour
)

// bound is how long the work that is left may take without faults: a sum of terms.
type bound []term

type term struct {
	name string
	time.Duration
}

func (b bound) total() (sum time.Duration) {
	for _, t := range b {
		sum += t.Duration
	}
	return sum
}

func (b bound) String() string {
	var terms []string
	for _, t := range b {
		terms = append(terms, fmt.Sprint(t.name, " ", t.Duration))
	}
	return fmt.Sprintf("%v (%s)", b.total(), strings.Join(terms, ", "))
}

// leftovers says which kinds of wait the ledger has. It takes none of their lengths, which are what is on trial.
type leftovers struct {
	Leased, Held, Tried, Deferred, Doubtful, Singles, Notices, Refused, Canary, Fallbacks bool
}

const leftoversSQL = `
	SELECT jsonb_build_object(
		'leased', EXISTS (SELECT FROM drumbeat.runs WHERE state = 'extracting')
			OR EXISTS (SELECT FROM drumbeat.batches WHERE due_at IS NOT NULL AND state <> 'unknown'),
		'held', EXISTS (SELECT FROM drumbeat.lanes LEFT JOIN jsonb_each(accounts) ON true
			WHERE greatest(held_until, (value ->> 'held_until')::timestamptz) > $1 OR value ? 'probing'),
		'tried', EXISTS (SELECT FROM drumbeat.batches WHERE state IN ('waiting', 'queued', 'sending') AND (attempts > 0 OR deferred OR call_id IS NOT NULL
			OR not_before > $1 AND reason NOT IN ('quiet_hours', 'local_time', 'canary', 'test_wait'))),
		'deferred', EXISTS (SELECT FROM drumbeat.batches WHERE state IN ('waiting', 'queued') AND deferred),
		'doubtful', EXISTS (SELECT FROM drumbeat.batches WHERE due_at IS NOT NULL AND state IN ('sending', 'unknown'))
			OR EXISTS (SELECT FROM drumbeat.notifications WHERE due_at IS NOT NULL AND state IN ('sending', 'unknown')),
		'singles', EXISTS (SELECT FROM drumbeat.notifications WHERE due_at IS NOT NULL),
		'fallbacks', EXISTS (SELECT FROM drumbeat.notifications WHERE due_at IS NOT NULL AND fallback IS NOT NULL),
		'notices', EXISTS (SELECT FROM drumbeat.outbox),
		'refused', EXISTS (SELECT FROM drumbeat.outbox WHERE failing),
		'canary', NOT EXISTS (SELECT FROM drumbeat.runs WHERE campaign = 'alpha' AND (audience IS NOT NULL AND canary IS NULL OR state NOT IN ('extracting', 'sending', 'failed'))))`

// bound is worked out from the paces and the settings. Whatever waits may then wait for a tick too.
func (w *world) bound() (b bound) {
	tick := w.platform.Tick
	add := func(name string, applies bool, d time.Duration) {
		if applies && d > 0 {
			b = append(b, term{name, d + tick})
		}
	}
	left := ask[leftovers](w, leftoversSQL, w.wall.Now())
	add("a start, and a report", true, 2*tick)

	// The waits that the storm left run side by side.
	add("a lease", left.Leased || left.Singles, w.platform.LostAfter+sendTimeout)
	add("a blocked message group", true, w.blockedUntil.Sub(w.Clock.Now()))
	add("a hold", left.Held, longestRetryAfter)
	add("the outbox", left.Notices, longestBackoff)
	if len(b) > 1 {
		b = bound{b[0], slices.MaxFunc(b[1:], func(x, y term) int { return int(x.Duration - y.Duration) })}
	}
	// A wait that has been cut down to what its cause allows may be longer than it was at first.
	add("a trimmed wait", w.counts["clock set back"] > 0, time.Minute)
	add("a trimmed deferral", w.counts["clock set back"] > 0 && (left.Deferred || left.Refused), longestDeferral)
	// Its attempts with the first account, and then a probe of it.
	add("failing over", w.outage, time.Duration(w.App.Settings.MaxAttempts+1)*(retryDelay+tick))
	add("a retry, or a hold for its failure", left.Tried || left.Held, retryDelay)
	add("settling", left.Doubtful, w.longestSettling())
	add("a send_at", left.Singles, w.untilLastSendAt())
	add("two fallbacks", left.Fallbacks, tick)
	add("the canary", w.canary && left.Canary, canaryWait+tick)

	add("the last wave", true, w.untilLastWave())
	// A step's delay and a goal's window are kept by the clock, like a send_at.
	setBack := w.wall.highest().Sub(w.wall.Now())
	add("the test", w.experiment, testWait+w.platform.LostAfter+retryDelay+2*tick)
	add("the goal's window", w.experiment, goalWindow+setBack+2*tick)
	add("the step", w.follows != "", stepDelay+setBack+time.Minute+3*tick)
	work := w.workLeft()
	add("the lane's pace", true, work.lane)
	add("the account's pace", w.accounts && w.pacedBackup, work.account)
	add("beta's pace", true, work.beta)
	add("the domain's pace", true, work.domain)
	add("slow reads", true, work.reads)
	add("quiet hours", w.quietHours, w.quietWithin(b.total()))
	return b
}

// longestSettling allows a log that lacks a call to be tested with a later one, which has as long to show in it.
func (w *world) longestSettling() time.Duration {
	if w.webhook {
		return 2*sendTimeout + 15*time.Second
	}
	return sendTimeout + 2*settleTime + settleTime/10
}

// work is what those who are still to be sent to take of each pace.
type work struct{ lane, account, beta, domain, reads time.Duration }

func (w *world) workLeft() (left work) {
	type recipient struct{ Campaign, User string }
	open := ask[[]recipient](w, `
		SELECT coalesce(jsonb_agg(jsonb_build_object('campaign', c.name, 'user', u.id::text)), '[]') FROM drumbeat.campaigns c, users u
		WHERE NOT EXISTS (SELECT FROM drumbeat.runs WHERE campaign = c.name AND state IN ('paused', 'cancelled'))
			AND NOT EXISTS (SELECT FROM drumbeat.run_status s, drumbeat.outcomes(s.run_id) o
			WHERE s.campaign = c.name AND o.user_id = u.id::text AND o.outcome IN ('sent', 'skipped', 'failed'))`)
	if len(open) == 0 {
		return left
	}
	// The last call may have used a whole period of each.
	left = work{lane: w.paceInForce().period, account: backupPace.period, beta: w.betaPace.period}
	for _, row := range open {
		p, tries := w.byID[row.User], time.Duration(1)
		if w.refused[p.address] {
			tries = 2 * time.Duration(w.App.Settings.BatchSize) // its call is halved until it is alone
		}
		left.lane += tries * w.paceInForce().each()
		left.account += tries * backupPace.each()
		if row.Campaign == "beta" {
			left.beta += tries * w.betaPace.each()
			left.reads += tries * w.slowRead
		}
		if w.domainPace && strings.HasSuffix(p.address, slowDomain) {
			left.domain = max(left.domain, slowDomainPace.period) + tries*slowDomainPace.each() + w.platform.Tick/2
		}
	}
	return left
}

// quietWithin is what quiet hours add to work that would otherwise take so long.
func (w *world) quietWithin(work time.Duration) (added time.Duration) {
	now := w.wall.Now()
	var ends []time.Time
	for _, p := range w.people {
		local := testsite.Start.In(p.zone).Format(time.DateOnly) + " " + quietUntil
		end, _ := time.ParseInLocation("2006-01-02 15:04", local, p.zone) // it is well formed
		ends = append(ends, end)
	}
	slices.SortFunc(ends, time.Time.Compare)
	for _, end := range ends {
		// Those who were told to wait keep their time when the clock is set back.
		mayWait := end.Add(-quietFor).Before(now.Add(added+work)) || w.wall.hasReached(end.Add(-quietFor))
		if mayWait {
			added = max(added, end.Sub(now))
		}
	}
	return added
}
