-- Whether a value is {"a": {"subject": "...", "translations": {...}}, ...}. What the texts say is checked when a run starts.
CREATE FUNCTION drumbeat.are_variants(value jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT CASE WHEN jsonb_typeof(value) <> 'object' THEN false ELSE (
        SELECT count(*) BETWEEN 1 AND 10 AND bool_and(CASE WHEN name !~ '^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$' OR lower(name) = 'holdout' OR jsonb_typeof(fields) <> 'object' THEN false
            ELSE drumbeat.are_translations(jsonb_build_object('en', fields - 'translations' - 'data'))
                AND drumbeat.are_translations(nullif(fields -> 'translations', 'null')) IS NOT FALSE AND drumbeat.is_data(nullif(fields -> 'data', 'null')) IS NOT FALSE END)
        FROM jsonb_each(value) AS v (name, fields)) END
$$;

ALTER TABLE drumbeat.campaigns
    ADD follows         text CONSTRAINT "follows must name a campaign, which stays while it is followed" REFERENCES drumbeat.campaigns (name) ON UPDATE CASCADE,
    ADD follow_after    interval,
    ADD follow_if       text,
    ADD local_time      time,
    ADD variants        jsonb,
    ADD test_percent    double precision,
    ADD test_wait       interval NOT NULL DEFAULT '4 hours',
    ADD winner_by       text,
    ADD holdout_percent double precision,
    ADD goal_sql        text,
    ADD goal_window     interval NOT NULL DEFAULT '7 days',
    DROP CONSTRAINT "give audience_sql or list, not both",
    DROP CONSTRAINT "give from_address and subject, or a template",
    DROP CONSTRAINT "give one of: the bodies, template or provider_template",
    ADD CONSTRAINT "give audience_sql or list, not both" CHECK (follows IS NOT NULL OR (coalesce(audience_sql, '') <> '') <> (coalesce(list, '') <> '')),
    ADD CONSTRAINT "give from_address and subject, or a template" CHECK (channel <> 'email' OR num_nonnulls(provider_template, template, variants) > 0
        OR coalesce(from_address, '') <> '' AND coalesce(subject, '') <> ''),
    ADD CONSTRAINT "give one of: the bodies, template or provider_template" CHECK (num_nonnulls(nullif(concat(text_body, html_body), ''), template, provider_template)
        BETWEEN CASE WHEN channel = 'webhook' AND data IS NOT NULL OR variants IS NOT NULL THEN 0 ELSE 1 END AND 1),
    ADD CONSTRAINT "with follows, leave out audience_sql, list, source and schedule"
        CHECK (follows IS NULL OR num_nonnulls(nullif(audience_sql, ''), nullif(list, ''), source, send_at, cron) = 0),
    ADD CONSTRAINT "follow_after and follow_if are for a campaign with follows" CHECK (follows IS NOT NULL OR num_nonnulls(follow_after, follow_if) = 0),
    ADD CONSTRAINT "follow_after must be from zero to 10 years" CHECK (follow_after BETWEEN '0' AND '10 years'),
    ADD CONSTRAINT "follow_if must be opened, clicked, not_opened or not_clicked" CHECK (follow_if IN ('opened', 'clicked', 'not_opened', 'not_clicked')),
    ADD CONSTRAINT "local_time must be a whole minute from 00:00 to 23:59" CHECK (local_time < '24:00' AND extract(second FROM local_time) = 0),
    ADD CONSTRAINT "variants must be at most 8 MiB" CHECK (octet_length(variants::text) <= 8388608),
    ADD CONSTRAINT "variants must map 1 to 10 short names to subject and bodies" CHECK (drumbeat.are_variants(variants)),
    ADD CONSTRAINT "test_percent must be above 0 and at most 100" CHECK (test_percent > 0 AND test_percent <= 100),
    ADD CONSTRAINT "test_percent and winner_by need variants, and no follows"
        CHECK (coalesce(test_percent, 100) = 100 AND winner_by IS NULL OR variants IS NOT NULL AND follows IS NULL),
    ADD CONSTRAINT "test_wait must be above zero and at most 30 days" CHECK (test_wait > '0' AND test_wait <= '30 days'),
    ADD CONSTRAINT "winner_by must be clicked, opened or, with goal_sql, goal"
        CHECK (winner_by IN ('clicked', 'opened') OR winner_by = 'goal' AND goal_sql IS NOT NULL),
    ADD CONSTRAINT "holdout_percent must be from 0 to below 100" CHECK (holdout_percent >= 0 AND holdout_percent < 100),
    ADD CONSTRAINT "goal_sql must be one statement of at most 1 MiB" CHECK (btrim(goal_sql) <> '' AND octet_length(goal_sql) <= 1048576),
    ADD CONSTRAINT "goal_window must be above zero and at most 1 year" CHECK (goal_window > '0' AND goal_window <= '1 year');
CREATE INDEX campaigns_following ON drumbeat.campaigns (follows) WHERE follows IS NOT NULL;

-- The campaigns that one follows, directly or not. It ends in a cycle too.
CREATE FUNCTION drumbeat.followed_by(step drumbeat.campaigns) RETURNS SETOF drumbeat.campaigns LANGUAGE sql STABLE ROWS 3 AS $$
    WITH RECURSIVE earlier (name) AS (SELECT step.follows UNION SELECT c.follows FROM earlier JOIN drumbeat.campaigns c USING (name))
    SELECT c.* FROM earlier JOIN drumbeat.campaigns c USING (name)
$$;

-- The lock makes two edits that would close a cycle between them take turns.
CREATE FUNCTION drumbeat.refuse_cycle() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('drumbeat.follows'), 0);
    IF EXISTS (SELECT FROM drumbeat.followed_by(NEW) WHERE id = NEW.id) THEN
        RAISE check_violation USING CONSTRAINT = 'follows must not make a cycle; follow an earlier campaign',
            MESSAGE = format('campaign "%s" cannot follow "%s", since that makes a cycle; follow an earlier campaign', NEW.name, NEW.follows);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER follows_set AFTER INSERT OR UPDATE OF follows ON drumbeat.campaigns
    FOR EACH ROW WHEN (NEW.follows IS NOT NULL) EXECUTE FUNCTION drumbeat.refuse_cycle();

-- A step reads its people as the first campaign of its sequence does, since a list's contacts are in no view.
CREATE OR REPLACE FUNCTION drumbeat.definition(c drumbeat.campaigns) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT drumbeat.with_parts(
        coalesce((SELECT jsonb_strip_nulls(to_jsonb(t) - 'name') || jsonb_build_object('template_channel', t.channel)
                  FROM drumbeat.templates t WHERE t.name = c.template), '{}')
        || jsonb_strip_nulls(to_jsonb(c) - '{send_at,cron,enabled,priority,expires_at,on_unknown,created_at}'::text[]
            || jsonb_build_object('text_body', nullif(c.text_body, ''), 'html_body', nullif(c.html_body, ''), 'from_address', nullif(c.from_address, ''),
                                  'first_list', CASE WHEN c.follows IS NOT NULL THEN (SELECT max(list) FROM drumbeat.followed_by(c)) END)))
$$;

ALTER TABLE drumbeat.runs
    -- The scheduled_for of its campaign's oldest run that was unfinished when it started, whose people are not to be queued again.
    ADD overlaps_from timestamptz,
    -- Each person gets it when their clock first shows local_time from here on. NULL stands for scheduled_for.
    ADD local_from timestamptz,
    -- It has finished, and waits for its sequence's daily report.
    ADD unreported boolean NOT NULL DEFAULT false;
CREATE INDEX runs_unreported ON drumbeat.runs (finished_at) WHERE unreported;

-- In an experiment, what all its members get. It is empty for those who wait for the winner.
ALTER TABLE drumbeat.batches ADD variant text NOT NULL DEFAULT '';
CREATE INDEX batches_in_waves ON drumbeat.batches (run_id, not_before, id) WHERE state = 'waiting' AND reason = 'local_time';
-- To once_per, whoever is held out has had their turn.
DROP INDEX drumbeat.batches_unindexed;
CREATE INDEX batches_unindexed ON drumbeat.batches (run_id, high_id, low_id)
    WHERE (state IN ('sent', 'unknown') OR reason = 'holdout') AND reach_index_id IS NULL AND called_at IS NOT NULL;
DROP INDEX drumbeat.batches_to_retry;
CREATE INDEX batches_to_retry ON drumbeat.batches (not_before)
    WHERE state IN ('waiting', 'queued') AND not_before > 'epoch' AND reason NOT IN ('quiet_hours', 'local_time', 'canary', 'test_wait');

-- Each step as the tick last saw it. The row outlives its campaign, so that one which is deleted and inserted again sends no second copy.
CREATE TABLE drumbeat.steps (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign_id  bigint REFERENCES drumbeat.campaigns ON DELETE SET NULL ON UPDATE CASCADE,
    campaign     text NOT NULL,
    followed_id  bigint,
    follow_after interval,
    active       boolean NOT NULL DEFAULT true,
    created_at   timestamptz NOT NULL
);
-- A partial index is no key, so deleting a campaign takes no lock that an insert of a follow-up would wait for.
CREATE UNIQUE INDEX steps_by_campaign ON drumbeat.steps (campaign_id) WHERE campaign_id IS NOT NULL;
CREATE INDEX steps_by_followed ON drumbeat.steps (followed_id);

-- A sent batch whose people are to get a step. The snapshot of one of the step's runs takes it, once.
CREATE TABLE drumbeat.follow_ups (
    batch_id   bigint NOT NULL REFERENCES drumbeat.batches ON DELETE CASCADE,
    step_id    bigint NOT NULL REFERENCES drumbeat.steps ON DELETE CASCADE,
    -- The batch's run, size and time.
    run_id     bigint NOT NULL,
    reached_at timestamptz NOT NULL,
    people     integer NOT NULL,
    taken      boolean NOT NULL DEFAULT false,
    PRIMARY KEY (batch_id, step_id)
);
CREATE INDEX follow_ups_in_order ON drumbeat.follow_ups (step_id, reached_at) WHERE NOT taken;
CREATE INDEX follow_ups_by_run ON drumbeat.follow_ups (run_id) WHERE NOT taken;

-- A batch becomes sent in several statements, and in those of the last release too.
CREATE FUNCTION drumbeat.add_follow_ups() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO drumbeat.follow_ups (batch_id, step_id, run_id, reached_at, people)
    SELECT NEW.id, id, NEW.run_id, greatest(NEW.called_at, NEW.closed_at), NEW.size FROM drumbeat.steps
    WHERE followed_id = (SELECT campaign_id FROM drumbeat.runs WHERE id = NEW.run_id) AND campaign_id IS NOT NULL
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER batch_sent AFTER UPDATE OF state ON drumbeat.batches
    FOR EACH ROW WHEN (NEW.state = 'sent' AND OLD.state <> 'sent' AND NEW.size > 0) EXECUTE FUNCTION drumbeat.add_follow_ups();
-- A row that pruning makes has no call.
CREATE TRIGGER part_sent AFTER INSERT ON drumbeat.batches
    FOR EACH ROW WHEN (NEW.state = 'sent' AND NEW.call_id IS NOT NULL) EXECUTE FUNCTION drumbeat.add_follow_ups();

-- An interval with no days or months in it, which would differ in length by the session's time zone and by the date.
CREATE FUNCTION drumbeat.exactly(span interval) RETURNS interval LANGUAGE sql IMMUTABLE AS $$
    SELECT make_interval(secs => coalesce(extract(epoch FROM span), 0)::float8)
$$;

-- A run that has variants, a holdout or a goal.
CREATE TABLE drumbeat.experiments (
    run_id        bigint PRIMARY KEY REFERENCES drumbeat.runs ON DELETE CASCADE,
    -- In order, with any holdout last.
    variants      text[] NOT NULL,
    -- A variant is still to be chosen, and with holds_rest some people wait for it. tested_at is when the test had gone out.
    undecided     boolean NOT NULL,
    holds_rest    boolean NOT NULL,
    tested_at     timestamptz,
    -- It has been paused because nothing was counted, so a resume goes on even so.
    asked         boolean NOT NULL DEFAULT false,
    -- NULL if the difference was within chance.
    winner        text,
    verdict       text,
    -- By variant. The last reading of goal_sql began at goal_read_at, and if it failed, goal_error says why.
    converted     jsonb NOT NULL DEFAULT '{}',
    goal_read_at  timestamptz,
    goal_due_at   timestamptz,
    -- A reading has been asked for or is under way, and counts as lost from then.
    goal_lease    timestamptz,
    -- Counts the askings and takings of a reading, so that a ticket is used once.
    goal_turn     integer NOT NULL DEFAULT 0,
    goal_failures integer NOT NULL DEFAULT 0,
    goal_error    text,
    -- Slack has had the final count.
    goal_told     boolean NOT NULL DEFAULT false
);
CREATE INDEX experiments_undecided ON drumbeat.experiments (run_id) WHERE undecided;
CREATE INDEX experiments_to_read ON drumbeat.experiments (goal_due_at) WHERE goal_due_at IS NOT NULL;

CREATE FUNCTION drumbeat.read_goal_again() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE drumbeat.experiments SET goal_due_at = CASE WHEN NEW.goal_sql IS NOT NULL THEN 'epoch'::timestamptz END,
        goal_read_at = NULL, goal_lease = NULL, goal_turn = goal_turn + 1, goal_failures = 0, goal_error = NULL
    WHERE run_id IN (SELECT id FROM drumbeat.runs WHERE campaign_id = NEW.id AND NOT pruned);
    RETURN NULL;
END $$;
CREATE TRIGGER goal_changed AFTER UPDATE OF goal_sql, goal_window ON drumbeat.campaigns
    FOR EACH ROW WHEN ((OLD.goal_sql, OLD.goal_window) IS DISTINCT FROM (NEW.goal_sql, NEW.goal_window)) EXECUTE FUNCTION drumbeat.read_goal_again();

-- The opens and clicks in fate_counts, by variant.
CREATE TABLE drumbeat.variant_counts (
    run_id  bigint NOT NULL REFERENCES drumbeat.runs ON DELETE CASCADE,
    variant text NOT NULL,
    fate    smallint NOT NULL,
    slot    smallint NOT NULL,
    people  bigint NOT NULL,
    PRIMARY KEY (run_id, variant, fate, slot)
) WITH (fillfactor = 50);

-- Its plan is kept, as that of run_of_call is.
CREATE FUNCTION drumbeat.variant_of_call(id text) RETURNS text LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT variant FROM drumbeat.batches WHERE call_id = variant_of_call.id LIMIT 1);
END $$;

-- Someone who is skipped for a reason of their own counts in no variant, nor in the holdout, so that like is compared with like.
CREATE VIEW drumbeat.run_variants AS
SELECT x.run_id, v.variant, v.people, v.sent, e.opened, e.clicked, coalesce((x.converted ->> v.variant)::bigint, 0) AS converted,
    v.variant IS NOT DISTINCT FROM x.winner AS winner
FROM drumbeat.experiments x, LATERAL (
    SELECT variant, coalesce(people, 0) AS people, coalesce(sent, 0) AS sent FROM unnest(x.variants) variant LEFT JOIN (
        SELECT variant, sum(size) FILTER (WHERE state <> 'skipped' OR reason = 'holdout') AS people, sum(size) FILTER (WHERE state = 'sent') AS sent
        FROM drumbeat.batches WHERE run_id = x.run_id GROUP BY variant) counted USING (variant)) v, LATERAL (
    SELECT coalesce(sum(people) FILTER (WHERE fate = 6), 0)::bigint AS opened, coalesce(sum(people) FILTER (WHERE fate = 7), 0)::bigint AS clicked
    FROM drumbeat.variant_counts WHERE run_id = x.run_id AND variant = v.variant) e;

-- One of the redirects on its way has set a cookie, without which they may never end.
ALTER TABLE drumbeat.pages ADD set_cookie boolean NOT NULL DEFAULT false;

DO $$
DECLARE
    writer regrole;
BEGIN
    FOR writer IN SELECT DISTINCT grantee FROM pg_class, aclexplode(relacl)
        WHERE oid = 'drumbeat.batches'::regclass AND privilege_type = 'UPDATE' AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON drumbeat.steps, drumbeat.follow_ups, drumbeat.experiments, drumbeat.variant_counts,
            drumbeat.run_variants TO %s', writer);
    END LOOP;
END $$;

-- What the batches say of each unfinished run at a moment, in one pass. It is a function
-- so that the planner cannot compile it, and is SECURITY DEFINER for the same reason as tally.
CREATE OR REPLACE FUNCTION drumbeat.progress(at timestamptz, with_paused boolean) RETURNS TABLE (
    run_id bigint, sent bigint, skipped bigint, failed bigint, unknown bigint, pending bigint,
    -- Its campaign's pace as it is now, and when that allows a call.
    own_each double precision, own_ready_at timestamptz,
    -- Pending people: who may be called now but for the lane's pace and its own, and who are kept waiting by each rule. A local time counts as quiet hours.
    due bigint, in_quiet_hours bigint, at_paced_domains bigint, to_retry bigint,
    -- Batches.
    open bigint, queued bigint, in_flight bigint, largest integer, next_retry bigint,
    -- How many message groups it has been sent through, which is the lane's concurrency.
    senders integer,
    first_call_at timestamptz,
    -- When anyone last got an outcome, or the calls in flight began.
    moved_at timestamptz,
    -- When the first of the pending is or was due.
    due_at timestamptz,
    first_morning timestamptz, last_morning timestamptz,
    -- When those who are kept waiting, by anything but a canary or a test, would have been sent to at the paces.
    waits_end timestamptz)
LANGUAGE sql STABLE ROWS 100 SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET enable_seqscan = off AS $$
    WITH run AS MATERIALIZED (
        SELECT r.id, r.paced_at, r.paced_size, l.seconds_each, l.domain_calls, coalesce(drumbeat.seconds_each(c.pace), 0) AS own_each
        FROM drumbeat.runs r JOIN drumbeat.lanes l ON l.name = r.lane LEFT JOIN drumbeat.campaigns c ON c.id = r.campaign_id
        WHERE r.finished_at IS NULL AND (with_paused OR r.state <> 'paused')
    ), alike AS (
        SELECT r.id, r.own_each, r.paced_at + drumbeat.seconds(r.paced_size * r.own_each) AS own_ready_at,
            greatest(r.own_each, r.seconds_each) AS each, b.*, r.domain_calls -> b.domain AS call,
            (SELECT CASE WHEN domain_paces IS NULL THEN (r.domain_calls -> b.domain ->> 'seconds_each')::float8
                ELSE drumbeat.seconds_each(domain_paces ->> b.domain) END FROM drumbeat.installation WHERE b.domain <> '') AS domain_each
        FROM run r LEFT JOIN LATERAL (
            SELECT state, domain, CASE WHEN is_open THEN not_before END AS not_before, is_open,
                CASE WHEN NOT is_open THEN NULL WHEN reason IN ('quiet_hours', 'local_time') THEN 'hour' WHEN reason IN ('canary', 'test_wait') THEN 'sample'
                    WHEN reason <> 'domain_pace' AND state <> 'sending' AND (attempts > 0 OR deferred) THEN 'retry' END AS waits_for,
                sum(size) AS people, sum(skipped) AS skips, count(*) AS batches, max(size) AS largest, min(id) AS first_id, max(queue_group) AS last_group,
                min(called_at) AS called_at, max(greatest(closed_at, skipped_at, CASE WHEN state = 'sending' THEN called_at END)) AS moved_at
            FROM drumbeat.batches, LATERAL (SELECT state IN ('waiting', 'queued', 'sending') AS is_open) o
            WHERE run_id = r.id GROUP BY 1, 2, 3, 4, 5) b ON true
    ), timed AS (
        SELECT *, greatest(not_before, (call ->> 'at')::timestamptz + drumbeat.seconds((call ->> 'size')::int * domain_each)) AS ready_at,
            sum(people) FILTER (WHERE is_open AND waits_for IS DISTINCT FROM 'sample') OVER (PARTITION BY id ORDER BY not_before DESC) AS from_then,
            sum(people) FILTER (WHERE is_open) OVER (PARTITION BY id, domain ORDER BY not_before DESC) AS at_domain
        FROM alike)
    SELECT id, coalesce(sum(people) FILTER (WHERE state = 'sent'), 0), coalesce(sum(people) FILTER (WHERE state = 'skipped'), 0) + coalesce(sum(skips), 0),
        coalesce(sum(people) FILTER (WHERE state = 'failed'), 0), coalesce(sum(people) FILTER (WHERE state = 'unknown'), 0),
        coalesce(sum(people) FILTER (WHERE is_open), 0), max(own_each), max(own_ready_at),
        coalesce(sum(people) FILTER (WHERE is_open AND ready_at <= at), 0),
        coalesce(sum(people) FILTER (WHERE waits_for = 'hour' AND not_before > at), 0),
        coalesce(sum(people) FILTER (WHERE is_open AND domain_each > 0 AND not_before <= at), 0),
        coalesce(sum(people) FILTER (WHERE waits_for = 'retry'), 0),
        coalesce(sum(batches) FILTER (WHERE is_open), 0), coalesce(sum(batches) FILTER (WHERE state = 'queued' AND not_before <= at), 0),
        coalesce(sum(batches) FILTER (WHERE state = 'sending'), 0), coalesce(max(largest), 0), min(first_id) FILTER (WHERE waits_for = 'retry'),
        coalesce(max(last_group), 0) + 1, min(called_at), max(moved_at), min(ready_at) FILTER (WHERE is_open),
        min(not_before) FILTER (WHERE waits_for = 'hour' AND not_before > at),
        max(not_before) FILTER (WHERE waits_for = 'hour' AND not_before > at),
        max(greatest(not_before, at) + drumbeat.seconds(greatest(from_then * each, at_domain * domain_each)))
            FILTER (WHERE is_open AND waits_for IS DISTINCT FROM 'sample')
    FROM timed GROUP BY id
$$;

CREATE OR REPLACE VIEW drumbeat.run_status AS
WITH lane AS MATERIALIZED (
    SELECT l.name, l.seconds_each, l.next_call_at, l.accounts AS healths, at, l.held_until AS lane_held_until, l.hold_reason,
        (SELECT detail FROM drumbeat.stalls WHERE lane = l.name AND run_id = 0 AND shown_until > at) AS stall,
        -- The ledger's TickOverdue has the same three minutes.
        CASE WHEN i.last_tick_at IS NULL THEN 'no tick has come yet'
            WHEN i.last_tick_at < at - interval '3 minutes' THEN 'no tick has come since ' || drumbeat.moment(i.last_tick_at)
        END || '; is drumbeat serve or the scheduler running?' AS no_tick
    -- Without the LIMIT the planner expects hundreds of installations, and spends seconds compiling the query.
    FROM drumbeat.lanes l, (SELECT * FROM drumbeat.installation LIMIT 1) i, LATERAL (SELECT now() + i.clock_offset AS at) clock
), measured AS (
    SELECT r.id, r.campaign, r.scheduled_for, r.state, r.audience, r.started_at, r.detail, r.advice, r.awaits, r.canary, r.lane, l.*, p.*,
        coalesce(c.priority, 0) AS priority, btrim(c.pace) AS pace, c.quiet_hours, c.timezone, c.local_time,
        greatest(l.lane_held_until, a.held_until) AS held_until, a.faults, a.seconds_each AS account_each, a.account,
        -- Only a provider that throttles says when the hold will end.
        l.lane_held_until > at OR a.probing AS held_indefinitely,
        CASE WHEN l.lane_held_until > at THEN 'the lane is held: ' || l.hold_reason
            WHEN a.held THEN concat_ws('; ', CASE WHEN named = '{default}' AND r.passed_over = '{}' THEN 'the lane' ELSE 'the account ' || a.account END
                || ' is held: ' || a.reason, (SELECT string_agg(format('the account %s cannot send it: %s', key, value), '; ') FROM jsonb_each_text(r.passed_over)))
        END AS hold,
        CASE WHEN a.account <> named[1] THEN format('it goes through the account %s, while %s is held: %s', a.account, named[1], l.healths -> named[1] ->> 'reason') END AS failover,
        canary_ends, x.tested_at, CASE WHEN x.holds_rest THEN coalesce(x.tested_at, canary_ends, at) + c.test_wait END AS test_ends,
        -- What a person really takes of the lane's time, which the provider or the screening may make more than the pace.
        CASE WHEN r.call_time > '0' THEN
                extract(epoch FROM r.screen_time + r.call_time)::float8 * p.open / nullif(p.pending, 0) / max(p.senders) OVER (PARTITION BY r.lane)
            WHEN l.seconds_each = 0 THEN extract(epoch FROM p.moved_at - p.first_call_at) / nullif(p.sent, 0) END AS timed_each
    FROM drumbeat.progress(now() + (SELECT clock_offset FROM drumbeat.installation), with_paused => true) p,
        -- OFFSET 0 keeps these look-ups by key, whatever number of runs the planner expects.
        LATERAL (SELECT * FROM drumbeat.runs WHERE id = p.run_id OFFSET 0) r JOIN lane l ON l.name = r.lane
        LEFT JOIN LATERAL (SELECT * FROM drumbeat.campaigns WHERE id = r.campaign_id OFFSET 0) c ON true
        LEFT JOIN LATERAL (SELECT * FROM drumbeat.experiments WHERE run_id = r.id AND undecided OFFSET 0) x ON true,
        LATERAL (SELECT CASE r.canary WHEN 'sending' THEN at WHEN 'waiting' THEN r.canary_sent_at END + c.canary_wait AS canary_ends) canary,
        LATERAL (SELECT drumbeat.accounts_of_run(r.campaign_id, r.passed_over) AS named OFFSET 0) n, drumbeat.account_in_use(l.healths, named, at) a
), paced AS (
    SELECT *, greatest(nullif(seconds_each, 0), coalesce(timed_each, CASE WHEN seconds_each = 0 THEN avg(timed_each) OVER (PARTITION BY lane) END)) AS lane_each
    FROM measured
), competing AS (
    -- The seconds that it wants of the lane now. A run that keeps a pace of its own leaves the lane to the others.
    SELECT *, pending * greatest(lane_each, nullif(own_each, 0), nullif(account_each, 0)) AS work,
        CASE WHEN state = 'sending' AND awaits IS NULL AND NOT held_indefinitely AND greatest(own_each, account_each) <= coalesce(lane_each, 0)
            THEN due * coalesce(lane_each, 1e-9) ELSE 0 END AS wants
    FROM paced
), queue AS (
    -- A run ends after all of a higher priority, all of each smaller equal, and as many of each larger one.
    SELECT *, sum(wants) OVER (PARTITION BY lane ORDER BY priority DESC, wants) + wants * (count(*) OVER equals - count(*) OVER (equals ORDER BY wants)) AS ahead,
        CASE WHEN first_value(priority) OVER leaders > priority AND first_value(wants) OVER leaders > 0 THEN first_value(campaign) OVER leaders END AS behind,
        -- What leaves it with no ETA.
        CASE WHEN state NOT IN ('extracting', 'sending') THEN NULL
            WHEN no_tick IS NOT NULL THEN no_tick
            WHEN state = 'sending' AND held_indefinitely THEN hold
            WHEN state = 'sending' AND awaits IS NULL AND due > 0 THEN stall
            ELSE (SELECT s.detail FROM drumbeat.stalls s WHERE s.lane = competing.lane AND s.run_id = competing.id AND s.shown_until > at) END AS stopped
    FROM competing
    WINDOW equals AS (PARTITION BY lane, priority), leaders AS (PARTITION BY lane ORDER BY wants > 0 DESC, priority DESC, id)
)
SELECT id AS run_id, campaign, scheduled_for, state, coalesce(audience, 0) AS audience, sent, skipped, failed, unknown, 0::bigint AS pending,
    started_at, finished_at, NULL::timestamptz AS eta, detail
FROM drumbeat.runs WHERE finished_at IS NOT NULL
UNION ALL
SELECT id, campaign, scheduled_for, state, coalesce(audience, 0), sent, skipped, failed, unknown, pending, started_at, NULL,
    CASE WHEN state = 'sending' AND pending > 0 AND stopped IS NULL AND awaits IS NULL AND NOT failing AND work IS NOT NULL THEN
        greatest(ends, waits_end) + CASE WHEN quiet_hours IS NOT NULL AND (in_quiet_hours = 0 OR due = 0 AND first_morning = last_morning)
            THEN drumbeat.nights(begins, extract(epoch FROM greatest(ends, waits_end) - begins), quiet_hours, timezone, last_morning) ELSE '0' END
    END,
    CASE WHEN stopped IS NOT NULL THEN stopped
        WHEN state <> 'sending' THEN detail
        WHEN hold IS NOT NULL THEN hold
        ELSE nullif(concat_ws('; ', detail, failover,
            CASE WHEN canary = 'sending' THEN 'the canary is going out'
                WHEN canary = 'waiting' AND pending > 0 THEN 'the canary is out, and the rest wait until ' || drumbeat.moment(canary_ends) END,
            CASE WHEN test_ends IS NULL THEN NULL WHEN tested_at IS NULL THEN 'the test of its variants is going out'
                WHEN test_ends > at THEN 'the test is out, and the rest wait for its winner until ' || drumbeat.moment(test_ends)
                ELSE 'the test is over, and the rest wait while its results are counted' END,
            CASE WHEN to_retry > 0 THEN (
                SELECT format('%s to be tried again from %s, after: %s', to_char(to_retry, 'FM999,999,999,999'), drumbeat.moment(not_before), reason)
                FROM drumbeat.batches b WHERE b.id = next_retry) END,
            CASE WHEN in_quiet_hours > 0 THEN
                format(CASE WHEN local_time IS NULL THEN '%s in quiet hours, which first end at %s' ELSE '%s waiting for their local time, which next comes at %s' END,
                    to_char(in_quiet_hours, 'FM999,999,999,999'), drumbeat.moment(first_morning)) END,
            CASE WHEN at_paced_domains > 0 THEN to_char(at_paced_domains, 'FM999,999,999,999') || ' waiting for their domain''s pace' END,
            CASE WHEN due = 0 OR awaits IS NOT NULL THEN NULL
                WHEN own_each > seconds_each AND own_ready_at > at THEN format('it waits for its own pace of %s, until %s', pace, drumbeat.moment(own_ready_at))
                WHEN account_each > seconds_each THEN format('it keeps to the pace of the account %s', account)
                WHEN behind IS NOT NULL THEN format('it waits behind the campaign "%s", which has a higher priority', behind)
                WHEN next_call_at > at + interval '1 minute' THEN 'it waits for the lane''s pace, until ' || drumbeat.moment(next_call_at) END,
            CASE WHEN pending > 0 AND work IS NULL THEN 'the pace is off, and no call has been timed yet' END,
            CASE WHEN pending = 0 AND unknown > 0 THEN 'those who are unknown are being settled' END,
            advice), '')
    END
FROM queue,
    -- One failed call among good ones is no outage.
    LATERAL (SELECT to_retry > 0 AND (faults > 1 OR faults > 0 AND due <= to_retry) AS failing,
        greatest(at, held_until, canary_ends, test_ends, CASE WHEN canary IS NULL AND test_ends IS NULL THEN due_at END) AS begins) b,
    LATERAL (SELECT greatest(greatest(begins, own_ready_at) + drumbeat.seconds(work), greatest(at, held_until, next_call_at) + drumbeat.seconds(ahead)) AS ends) e;
