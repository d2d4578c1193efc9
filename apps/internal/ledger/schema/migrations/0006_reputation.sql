ALTER TABLE drumbeat.campaigns
    ADD quiet_hours           text,
    ADD canary                integer,
    ADD canary_wait           interval NOT NULL DEFAULT '1 hour',
    ADD max_bounce_percent    double precision NOT NULL DEFAULT 5,
    ADD max_complaint_percent double precision NOT NULL DEFAULT 0.3,
    ADD track_opens           boolean,
    ADD track_clicks          boolean,

    ADD CONSTRAINT "quiet_hours must be two times of day, such as 21:00-08:00"
        CHECK (quiet_hours ~ '^ {0,9}([01]?[0-9]|2[0-3]):[0-5][0-9] {0,9}[-–~] {0,9}(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00) {0,9}$'),
    ADD CONSTRAINT "canary must be a number of people, above zero" CHECK (canary > 0),
    ADD CONSTRAINT "canary_wait must be above zero and at most 30 days" CHECK (canary_wait > '0' AND canary_wait <= '30 days'),
    ADD CONSTRAINT "max_bounce_percent must be from 0 to 100" CHECK (max_bounce_percent BETWEEN 0 AND 100),
    ADD CONSTRAINT "max_complaint_percent must be from 0 to 100" CHECK (max_complaint_percent BETWEEN 0 AND 100);

-- A run now copies timezone too, for contacts who have none of their own.
CREATE OR REPLACE FUNCTION drumbeat.definition(c drumbeat.campaigns) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT jsonb_strip_nulls(to_jsonb(t) - 'name') FROM drumbeat.templates t WHERE t.name = c.template), '{}')
        || jsonb_strip_nulls(to_jsonb(c) - '{send_at,cron,enabled,priority,expires_at,on_unknown,created_at}'::text[]
            || jsonb_build_object('text_body', nullif(c.text_body, ''), 'html_body', nullif(c.html_body, ''),
                                  'from_address', nullif(c.from_address, '')))
$$;

ALTER TABLE drumbeat.runs
    -- NULL without a canary, and once it has passed.
    ADD canary         text CHECK (canary IN ('sending', 'waiting', 'held')),
    ADD canary_sent_at timestamptz,
    -- The brake has paused it, and has yet to see it resumed.
    ADD braked         boolean NOT NULL DEFAULT false,
    -- The counts when it was resumed after the brake, which a person has accepted.
    ADD accepted_sent       bigint NOT NULL DEFAULT 0,
    ADD accepted_bounced    bigint NOT NULL DEFAULT 0,
    ADD accepted_complained bigint NOT NULL DEFAULT 0;

-- The last call to each domain that has a pace: {"naver.com": {"at": "...", "size": 100, "seconds_each": 0.1}}.
ALTER TABLE drumbeat.lanes ADD domain_calls jsonb NOT NULL DEFAULT '{}';

-- Set when all its members were at one domain that has a pace, and wait for its turn.
ALTER TABLE drumbeat.batches ADD domain text NOT NULL DEFAULT '';
DROP INDEX drumbeat.batches_waiting;
CREATE INDEX batches_waiting ON drumbeat.batches (run_id, domain, id) WHERE state = 'waiting';
CREATE INDEX batches_quiet ON drumbeat.batches (run_id, not_before, id) WHERE state = 'waiting' AND reason = 'quiet_hours';
CREATE INDEX batches_by_call ON drumbeat.batches (call_id) WHERE call_id IS NOT NULL;

-- Its plan is kept, and one that was made while there were few batches would scan them all.
CREATE FUNCTION drumbeat.run_of_call(id text) RETURNS bigint
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT run_id FROM drumbeat.batches WHERE call_id = run_of_call.id LIMIT 1);
END $$;

-- What became of a run's messages, for about 50 people to a row. A mark is 60 bits of
-- a pseudonym and then 3 of a fate, so the same news of the same person is stored once.
CREATE TABLE drumbeat.fates (
    run_id bigint NOT NULL REFERENCES drumbeat.runs ON DELETE CASCADE,
    shard  integer NOT NULL,
    marks  bigint[] NOT NULL,
    PRIMARY KEY (run_id, shard)
) WITH (fillfactor = 80);

CREATE FUNCTION drumbeat.shard_of(mark bigint, audience bigint) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT ((mark >> 3) % (1 + audience / 50))::integer $$;

-- A count is spread over slots, so that events need not queue for one row's lock.
CREATE TABLE drumbeat.fate_counts (
    run_id bigint NOT NULL REFERENCES drumbeat.runs ON DELETE CASCADE,
    fate   smallint NOT NULL,
    slot   smallint NOT NULL,
    people bigint NOT NULL,
    PRIMARY KEY (run_id, fate, slot)
) WITH (fillfactor = 50);

-- 8 bytes of each signature that a webhook has taken, by when it was made, for as long as it would be believed.
CREATE TABLE drumbeat.signatures (
    made_at timestamptz NOT NULL,
    shard   smallint NOT NULL,
    seen    bigint[] NOT NULL,
    PRIMARY KEY (made_at, shard)
) WITH (fillfactor = 80);

CREATE VIEW drumbeat.run_delivery AS
SELECT r.id AS run_id, counts.* FROM drumbeat.runs r, LATERAL (
    SELECT coalesce(sum(people) FILTER (WHERE fate = 1), 0)::bigint AS delivered,
           coalesce(sum(people) FILTER (WHERE fate = 2), 0)::bigint AS bounced,
           coalesce(sum(people) FILTER (WHERE fate = 3), 0)::bigint AS undelivered,
           coalesce(sum(people) FILTER (WHERE fate = 4), 0)::bigint AS complained,
           coalesce(sum(people) FILTER (WHERE fate = 5), 0)::bigint AS unsubscribed,
           coalesce(sum(people) FILTER (WHERE fate = 6), 0)::bigint AS opened,
           coalesce(sum(people) FILTER (WHERE fate = 7), 0)::bigint AS clicked
    FROM drumbeat.fate_counts WHERE run_id = r.id) counts;

-- The ETA and the detail allow for a canary, and the ETA for those who are known to wait for quiet hours or a domain.
CREATE OR REPLACE VIEW drumbeat.run_status AS
WITH live AS MATERIALIZED (
    SELECT r.id, r.lane, r.state, coalesce(c.priority, 0) AS priority, t.*,
           -- A run that keeps a pace of its own leaves the lane to the others.
           CASE WHEN r.seconds_each > l.seconds_each THEN 0 ELSE t.pending END AS competing,
           CASE r.canary WHEN 'sending' THEN now() WHEN 'waiting' THEN r.canary_sent_at END + c.canary_wait AS canary_ends,
           (SELECT max(not_before) FROM drumbeat.batches WHERE run_id = r.id AND state = 'waiting' AND reason = 'quiet_hours') AS quiet_ends,
           (SELECT max(now() + interval '1 second' * least(1e10, (call ->> 'seconds_each')::float8 * (
                SELECT coalesce(sum(size), 0) FROM drumbeat.batches WHERE run_id = r.id AND domain = paced AND state = 'waiting')))
            FROM jsonb_each(l.domain_calls) AS d (paced, call)) AS domains_end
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
       CASE WHEN r.state = 'sending' AND live.pending > 0 AND NOT l.probing THEN greatest(live.quiet_ends, live.domains_end,
           greatest(now(), l.held_until, live.canary_ends) + interval '1 second' * least(1e10, greatest(live.pending * r.seconds_each, CASE
               WHEN l.seconds_each > 0 THEN queue.ahead * l.seconds_each
               WHEN live.sent > 0 AND r.canary IS NULL THEN live.pending * extract(epoch FROM now() - r.started_at) / live.sent
               ELSE 0 END)))
       END AS eta,
       CASE WHEN r.state = 'sending' AND (l.probing OR l.held_until > now()) THEN 'the lane is held: ' || l.hold_reason
            WHEN r.state = 'sending' AND r.canary = 'sending' THEN 'the canary is going out'
            WHEN r.state = 'sending' AND r.canary = 'waiting' AND live.pending > 0 THEN
                'the canary is out, and the rest wait until ' || to_char(live.canary_ends AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"')
            ELSE r.detail
       END AS detail
FROM drumbeat.runs r
LEFT JOIN drumbeat.lanes l ON l.name = r.lane
LEFT JOIN live ON live.id = r.id
LEFT JOIN queue ON queue.id = r.id;
