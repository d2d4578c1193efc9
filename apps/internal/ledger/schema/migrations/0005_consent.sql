-- A pseudonym is 16 bytes of a keyed hash of a user ID or a mailbox. It outlives `drumbeat forget`,
-- which removes the ID or address beside it, so that a person who is forgotten stays opted out.

CREATE TABLE drumbeat.suppressions (
    mailbox    uuid NOT NULL,
    reason     text NOT NULL CHECK (reason IN ('bounce', 'manual', 'complaint', 'unsubscribe')),
    address    text,
    -- Who was being mailed, if known, so that forget finds an address that they no longer have.
    person     uuid,
    -- webhook, command, import or sync.
    source     text NOT NULL,
    detail     text,
    created_at timestamptz NOT NULL,
    added_by   xid8 NOT NULL DEFAULT pg_current_xact_id(),
    PRIMARY KEY (mailbox, reason)
);
CREATE INDEX suppressions_by_person ON drumbeat.suppressions (person) WHERE person IS NOT NULL;

-- What people chose. Each choice has a row for the person and one for their mailbox.
-- An empty channel or topic stands for all, and the narrowest row of a pseudonym decides.
CREATE TABLE drumbeat.choices (
    pseudonym  uuid NOT NULL,
    channel    text NOT NULL,
    topic      text NOT NULL,
    wanted     boolean NOT NULL,
    -- NULL in a mailbox's row.
    user_id    text,
    changed_at timestamptz NOT NULL,
    added_by   xid8 NOT NULL DEFAULT pg_current_xact_id(),
    PRIMARY KEY (pseudonym, channel, topic)
);
CREATE INDEX suppressions_by_transaction ON drumbeat.suppressions (added_by);
CREATE INDEX choices_by_transaction ON drumbeat.choices (added_by);

-- These run for every batch, on plans that are kept. One made while a table was empty would scan it after an import.
CREATE FUNCTION drumbeat.refusals(asked uuid[], on_channel text, on_topic text, OUT suppressed uuid[], OUT unsubscribed uuid[])
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    SELECT array_agg(mailbox) FILTER (WHERE reason <> 'unsubscribe'), array_agg(mailbox) FILTER (WHERE reason = 'unsubscribe')
    INTO suppressed, unsubscribed
    FROM drumbeat.suppressions WHERE mailbox = ANY (asked) AND (on_topic <> 'service' OR reason IN ('bounce', 'manual'));
    IF on_topic <> 'service' THEN
        unsubscribed := unsubscribed || ARRAY(
            WITH theirs AS MATERIALIZED (SELECT pseudonym, channel, topic, wanted FROM drumbeat.choices WHERE pseudonym = ANY (asked))
            SELECT pseudonym FROM (
                SELECT DISTINCT ON (pseudonym) pseudonym, wanted FROM theirs WHERE channel IN ('', on_channel) AND topic IN ('', on_topic)
                ORDER BY pseudonym, topic = '', channel = '') narrowest
            WHERE NOT wanted);
    END IF;
END $$;

-- The pseudonyms in rows that a snapshot could not see. The upper bound keeps out rows from another server's dump.
CREATE FUNCTION drumbeat.pseudonyms_since(seen pg_snapshot, most integer) RETURNS SETOF uuid
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    low   xid8   := pg_snapshot_xmax(seen);
    high  xid8   := pg_snapshot_xmax(pg_current_snapshot());
    going xid8[] := ARRAY(SELECT pg_snapshot_xip(seen));
BEGIN
    RETURN QUERY
        SELECT mailbox FROM drumbeat.suppressions WHERE added_by >= low AND added_by < high OR added_by = ANY (going)
        UNION ALL
        SELECT pseudonym FROM drumbeat.choices WHERE added_by >= low AND added_by < high OR added_by = ANY (going)
        LIMIT most;
END $$;

CREATE VIEW drumbeat.preferences AS
SELECT user_id, nullif(channel, '') AS channel, nullif(topic, '') AS topic, wanted, changed_at
FROM drumbeat.choices WHERE user_id IS NOT NULL;

-- What users write, to say how the preference page shows a topic.
CREATE TABLE drumbeat.topics (
    name     text PRIMARY KEY,
    title    text,
    title_ko text,
    listed   boolean NOT NULL DEFAULT true,

    CONSTRAINT "name must be in lower case, with no space around it" CHECK (name = lower(btrim(name))),
    CONSTRAINT "a title must be 1 to 200 characters" CHECK (length(title) BETWEEN 1 AND 200 AND length(title_ko) BETWEEN 1 AND 200)
);

-- The topics that have gone out, which are those that the page offers.
CREATE TABLE drumbeat.sent_topics (
    topic   text NOT NULL,
    channel text NOT NULL,
    PRIMARY KEY (topic, channel)
);
INSERT INTO drumbeat.sent_topics
SELECT DISTINCT topic, lane FROM drumbeat.runs, lower(btrim(definition ->> 'topic')) topic WHERE sent > 0 AND topic <> 'service';

-- Every key that has signed a link, so that links outlive a change of DRUMBEAT_SECRET.
CREATE TABLE drumbeat.link_keys (
    key           bytea PRIMARY KEY,
    first_used_at timestamptz NOT NULL
);
