package clause

// ResumeTerms is a digest of what a resume of a run, r, of a campaign, c, would lift and send.
const ResumeTerms = `md5(concat(` + Pauses + `, CASE WHEN c.id IS NOT NULL THEN drumbeat.definition(c) END, ` + Digest + `))`

// LaterRun is the latest run after r, of the same campaign, that has mailed anyone or still may, or else 0.
// It is 0 for a step and with once_per, whose later runs are for other people.
const LaterRun = `(SELECT coalesce(max(id), 0) FROM drumbeat.runs later
	WHERE later.campaign_id = r.campaign_id AND later.id > r.id AND (later.sent + later.unknown > 0 OR later.finished_at IS NULL)
		AND (r.definition ?| '{once_per,follows}') IS NOT TRUE)`

// LeftUnknown is the step of the timeline at which somebody decided to send the unknown nothing more.
const LeftUnknown = "left the unknown"

// Undecided holds for a batch, b, that is unknown, is no longer looked for, and has not been left since.
const Undecided = `(b.state = 'unknown' AND b.due_at IS NULL AND NOT EXISTS (
	SELECT FROM drumbeat.timeline WHERE run_id = b.run_id AND step = '` + LeftUnknown + `' AND ended_at >= coalesce(b.closed_at, '-infinity')))`

// AwaitsWinner holds for a batch, b, whose people are to get the variant that wins.
const AwaitsWinner = `(b.state = 'waiting' AND b.reason = 'test_wait' AND b.variant = '')`
