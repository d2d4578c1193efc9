// Package clause holds the SQL that the ledger and its reports must agree on.
package clause

import (
	"encoding/binary"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// OtherAudience holds when a run, r, has stored an audience that its campaign, c, no longer names, or without the canary that c now asks for.
const OtherAudience = `(r.audience IS NOT NULL AND
	(r.definition ->> 'audience_sql', r.definition ->> 'list')
		IS DISTINCT FROM (coalesce((SELECT audience_sql FROM drumbeat.segments WHERE name = c.segment), c.audience_sql), c.list)
	OR r.audience IS NOT NULL AND c.canary IS NOT NULL AND NOT r.definition ? 'canary')`

// Pauses is why a run, r, is paused, as a ledger.Pauses. During an upgrade the last release still pauses and resumes
// runs, and writes only their detail. So the column pauses is believed only while it agrees with the detail.
const Pauses = `CASE WHEN r.state <> 'paused' THEN '[]'
	WHEN r.detail = (SELECT string_agg(pause ->> 'detail', '; also, ') FROM jsonb_array_elements(r.pauses) pause) THEN r.pauses
	ELSE jsonb_build_array(jsonb_build_object('detail', r.detail, 'cause',
		CASE WHEN r.disabled THEN 'disabled' WHEN r.detail = 'its digest waits for approval' THEN 'approval' ELSE 'unrecorded' END)) END`

// SingleStatusColumns fill a ledger.SingleStatus from drumbeat.notifications.
const SingleStatusColumns = `event_id, user_id, template, channel, drumbeat.outcome_of(state),
	coalesce(reason, CASE WHEN due_at = 'infinity' AND send_at > created_at THEN 'scheduled' ELSE 'waiting' END), due_at IS NULL,
	created_at, expires_at, CASE WHEN due_at IS NULL THEN closed_at END, send_at, coalesce(tried, '[]'), id, fingerprint,
	CASE WHEN state IN ('sent', 'unknown') THEN drumbeat.account_name(account) ELSE '' END, fallback`

// DeliveryColumns fill a tally.Delivery from drumbeat.run_delivery.
const DeliveryColumns = `delivered, bounced, undelivered, complained, unsubscribed, opened, clicked`

// Reasons counts the people of run $1 by outcome and reason, as rows of tally.Reason. It leaves out the skipped unless $2.
const Reasons = `
	SELECT outcome, coalesce(reason, ''), sum(people)::bigint FROM (
		SELECT drumbeat.outcome_of(state) AS outcome, reason, sum(size) AS people FROM drumbeat.batches
		WHERE run_id = $1 AND (size > 0 AND (state IN ('sent', 'failed', 'unknown') OR state = 'skipped' AND $2)
			OR state IN ('waiting', 'queued') AND reason IN ('quiet_hours', 'local_time', 'domain_pace', 'canary', 'test_wait'))
		GROUP BY state, reason
		UNION ALL
		SELECT 'skipped', reason, count(*) FROM (
			SELECT unnest(skipped_reasons) AS reason FROM drumbeat.batches WHERE run_id = $1 AND skipped > 0 AND $2) skips GROUP BY reason
	) counts GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2`

// AllCodes gives the status codes of the undelivered of run $1, as rows of tally.Code, and Codes the commonest.
const (
	AllCodes = `SELECT code, sum(people)::bigint FROM drumbeat.code_counts WHERE run_id = $1 GROUP BY 1 ORDER BY 2 DESC, 1`
	Codes    = AllCodes + ` LIMIT 5`
)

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

// A longer list would pass the 102 KB at which Gmail clips a message.
const mostInDigest = "100"

// RunNews is the IDs of the news in the digest of a run, r.
const RunNews = `SELECT news_id FROM drumbeat.digest_pages JOIN drumbeat.news n ON n.id = news_id WHERE run_id = r.id AND NOT withdrawn`

// listPagesSQL matches the lists that a blog grows by itself: of a tag, a category, an author or a date, and further pages.
const listPagesSQL = `'/(tags?|category|categories|authors?)(/[^/]+)?/?$|/(19|20)\d\d/(\d\d/){0,2}$|/page/\d+/$'`

// NextNews is the IDs of the news for the next digest of a campaign, c. A run that ended before it reached anyone has used none.
const NextNews = `
	SELECT n.id FROM drumbeat.news n JOIN drumbeat.sources s ON s.name = n.source
	WHERE n.source = c.source AND n.found_at >= c.created_at AND NOT n.withdrawn AND (n.url ~ s.only_pattern) IS NOT FALSE
		AND (n.url ~ coalesce(s.skip_pattern, CASE WHEN n.as_listed IS NULL THEN ` + listPagesSQL + ` END)) IS NOT TRUE AND NOT EXISTS (
			SELECT FROM drumbeat.digest_pages d JOIN drumbeat.runs used ON used.id = d.run_id
			WHERE d.news_id = n.id AND (used.campaign_id = c.id OR used.campaign = c.name)
				AND NOT (used.state IN ('failed', 'cancelled') AND used.finished_at IS NOT NULL AND used.sent + used.unknown = 0))
	ORDER BY n.id LIMIT ` + mostInDigest

const listSQL = `SELECT jsonb_strip_nulls(jsonb_build_object('digest',
	jsonb_agg(jsonb_build_object('url', url, 'title', title, 'summary', summary) ORDER BY found_at DESC, id))) FROM drumbeat.news`

// These are what a digest adds to a definition: that of a run, r; or failing that the next of its campaign, c.
const (
	Digest        = `(` + listSQL + ` WHERE id IN (` + RunNews + `))`
	PreviewDigest = `CASE WHEN c.source IS NULL THEN '{}' ELSE (` + listSQL + ` WHERE id IN (` + NextNews + `)) || ` + Digest + ` END`
)
