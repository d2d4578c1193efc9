-- SECURITY DEFINER, so that a role which may read run_status needs no other right.
CREATE FUNCTION drumbeat.tally(run bigint)
RETURNS TABLE (sent bigint, skipped bigint, failed bigint, unknown bigint, pending bigint)
LANGUAGE sql STABLE STRICT ROWS 1 SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(sum(size) FILTER (WHERE state = 'sent'), 0),
           coalesce(sum(size) FILTER (WHERE state = 'skipped'), 0) + coalesce(sum(b.skipped), 0),
           coalesce(sum(size) FILTER (WHERE state = 'failed'), 0),
           coalesce(sum(size) FILTER (WHERE state = 'unknown'), 0),
           coalesce(sum(size) FILTER (WHERE state IN ('waiting', 'queued', 'sending')), 0)
    FROM drumbeat.batches b WHERE run_id = run
$$;

CREATE VIEW drumbeat.run_status AS
WITH live AS MATERIALIZED (
    SELECT r.id, r.lane, r.state, coalesce(c.priority, 0) AS priority, t.*,
           -- A run that keeps a pace of its own leaves the lane to the others.
           CASE WHEN r.seconds_each > l.seconds_each THEN 0 ELSE t.pending END AS competing
    FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id,
         drumbeat.tally(r.id) t
    WHERE r.finished_at IS NULL
), queue AS (
    -- A run ends after all of a higher priority, all of each smaller equal, and as many of each larger one.
    SELECT id,
           sum(competing) OVER (PARTITION BY lane ORDER BY priority DESC, competing)
               + competing * (count(*) OVER equals - count(*) OVER (equals ORDER BY competing)) AS ahead
    FROM live WHERE state = 'sending'
    WINDOW equals AS (PARTITION BY lane, priority)
)
SELECT r.id AS run_id, r.campaign, r.scheduled_for, r.state,
       coalesce(r.audience, 0) AS audience,
       coalesce(live.sent, r.sent) AS sent,
       coalesce(live.skipped, r.skipped) AS skipped,
       coalesce(live.failed, r.failed) AS failed,
       coalesce(live.unknown, r.unknown) AS unknown,
       coalesce(live.pending, 0) AS pending,
       r.started_at, r.finished_at,
       CASE WHEN r.state = 'sending' AND live.pending > 0 AND NOT l.probing THEN
           greatest(now(), l.held_until) + interval '1 second' * least(1e10, greatest(live.pending * r.seconds_each, CASE
               WHEN l.seconds_each > 0 THEN queue.ahead * l.seconds_each
               WHEN live.sent > 0 THEN live.pending * extract(epoch FROM now() - r.started_at) / live.sent
               ELSE 0 END))
       END AS eta,
       CASE WHEN r.state = 'sending' AND (l.probing OR l.held_until > now()) THEN 'the lane is held: ' || l.hold_reason
            ELSE r.detail
       END AS detail
FROM drumbeat.runs r
LEFT JOIN drumbeat.lanes l ON l.name = r.lane
LEFT JOIN live ON live.id = r.id
LEFT JOIN queue ON queue.id = r.id;

CREATE FUNCTION drumbeat.outcome_of(state text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN state IN ('waiting', 'queued', 'sending') THEN 'pending' ELSE state END
$$;

CREATE FUNCTION drumbeat.outcomes(run_id bigint)
RETURNS TABLE (user_id text, outcome text, reason text, at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT person.* FROM drumbeat.batches b, LATERAL (
        SELECT unnest(drumbeat.without(b.user_ids, b.skipped_ids)), drumbeat.outcome_of(b.state),
               coalesce(b.reason, 'waiting'), b.closed_at
        UNION ALL
        SELECT unnest(b.skipped_ids), 'skipped', unnest(b.skipped_reasons), b.skipped_at
    ) person
    WHERE b.run_id = outcomes.run_id
$$;

CREATE FUNCTION drumbeat.history(user_id text)
RETURNS TABLE (campaign text, run_id bigint, outcome text, reason text, at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT r.campaign, r.id,
           CASE WHEN skip IS NULL THEN drumbeat.outcome_of(b.state) ELSE 'skipped' END,
           coalesce(b.skipped_reasons[skip], b.reason, 'waiting'),
           CASE WHEN skip IS NULL THEN b.closed_at ELSE b.skipped_at END
    FROM drumbeat.batches b
    JOIN drumbeat.runs r ON r.id = b.run_id,
    array_position(b.skipped_ids, history.user_id) skip
    WHERE CASE WHEN (SELECT drumbeat.sort_key(history.user_id)) COLLATE "C" BETWEEN b.low_id AND b.high_id
               THEN history.user_id = ANY (b.user_ids) ELSE false END
    ORDER BY r.id
$$;
