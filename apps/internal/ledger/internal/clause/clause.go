// Package clause holds the SQL that the ledger and its reports must agree on.
package clause

import (
	"encoding/binary"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// OtherAudience holds when a run, r, has stored an audience that its campaign, c, no longer names, or without the canary that c now asks for.
const OtherAudience = `(r.audience IS NOT NULL AND
	(r.definition ->> 'audience_sql', r.definition ->> 'list') IS DISTINCT FROM (c.audience_sql, c.list)
	OR r.audience IS NOT NULL AND c.canary IS NOT NULL AND NOT r.definition ? 'canary')`

// Pauses is why a run, r, is paused, as a ledger.Pauses. During an upgrade the last release still pauses and resumes
// runs, and writes only their detail. So the column pauses is believed only while it agrees with the detail.
const Pauses = `CASE WHEN r.state <> 'paused' THEN '[]'
	WHEN r.detail = (SELECT string_agg(pause ->> 'detail', '; also, ') FROM jsonb_array_elements(r.pauses) pause) THEN r.pauses
	ELSE jsonb_build_array(jsonb_build_object('detail', r.detail, 'cause',
		CASE WHEN r.disabled THEN 'disabled' WHEN r.detail = 'its digest waits for approval' THEN 'approval' ELSE 'unrecorded' END)) END`

// SingleStatusColumns fill a ledger.SingleStatus from drumbeat.notifications.
const SingleStatusColumns = `event_id, user_id, template, channel, drumbeat.outcome_of(state), coalesce(reason, 'waiting'), due_at IS NULL,
	created_at, expires_at, CASE WHEN due_at IS NULL THEN closed_at END, id, fingerprint`

// DeliveryColumns fill a tally.Delivery from drumbeat.run_delivery.
const DeliveryColumns = `delivered, bounced, undelivered, complained, unsubscribed, opened, clicked`

// Reasons counts the people of run $1 by outcome and reason, as rows of tally.Reason. It leaves out the skipped unless $2.
const Reasons = `
	SELECT outcome, coalesce(reason, ''), sum(people)::bigint FROM (
		SELECT drumbeat.outcome_of(state) AS outcome, reason, sum(size) AS people FROM drumbeat.batches
		WHERE run_id = $1 AND (size > 0 AND (state IN ('sent', 'failed', 'unknown') OR state = 'skipped' AND $2)
			OR state IN ('waiting', 'queued') AND reason IN ('quiet_hours', 'domain_pace', 'canary'))
		GROUP BY state, reason
		UNION ALL
		SELECT 'skipped', reason, count(*) FROM (
			SELECT unnest(skipped_reasons) AS reason FROM drumbeat.batches WHERE run_id = $1 AND skipped > 0 AND $2) skips GROUP BY reason
	) counts GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2`

// Mark is how drumbeat.fates stores one person's delivery event: 60 bits of the pseudonym, then 3 of the event.
func Mark(who message.Pseudonym, kind message.EventKind) int64 {
	return int64(binary.BigEndian.Uint64(who[:])>>4<<3) | int64(kind)
}

// MarksOfPeople matches the rows, f, that could have a mark of those in $1, which are BareMarks.
const MarksOfPeople = `(f.run_id, f.shard) IN (
	SELECT r.id, drumbeat.shard_of(who, r.audience) FROM drumbeat.runs r, unnest($1::bigint[]) who WHERE NOT r.pruned AND r.audience > 0)`

// BareMarks returns people's marks without an event.
func BareMarks(pseudonyms []message.Pseudonym) (marks []int64) {
	for _, who := range pseudonyms {
		marks = append(marks, Mark(who, 0))
	}
	return marks
}
