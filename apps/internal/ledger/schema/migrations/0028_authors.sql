-- Audiences that engineers have written, for authors to choose.
CREATE TABLE drumbeat.segments (
    name         text PRIMARY KEY,
    description  text,
    audience_sql text NOT NULL,
    CONSTRAINT "name must be one line of 1 to 200 characters" CHECK (btrim(name) <> '' AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'),
    CONSTRAINT "description must be at most 1000 characters" CHECK (length(description) <= 1000),
    CONSTRAINT "audience_sql must be one statement of at most 1 MiB" CHECK (btrim(audience_sql) <> '' AND octet_length(audience_sql) <= 1048576)
);

ALTER TABLE drumbeat.campaigns
    ADD segment text CONSTRAINT "segment must name a row of drumbeat.segments" REFERENCES drumbeat.segments ON UPDATE CASCADE,
    DROP CONSTRAINT "give audience_sql or list, not both",
    ADD CONSTRAINT "give audience_sql or list, not both" CHECK (num_nonnulls(follows, segment) > 0 OR (coalesce(audience_sql, '') <> '') <> (coalesce(list, '') <> '')),
    ADD CONSTRAINT "with segment, leave out audience_sql, list and follows"
        CHECK (segment IS NULL OR num_nonnulls(nullif(audience_sql, ''), nullif(list, ''), follows) = 0);

-- A run copies its segment's query as its audience_sql, so nothing that sends knows of segments.
CREATE OR REPLACE FUNCTION drumbeat.definition(c drumbeat.campaigns) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT drumbeat.with_parts(
        coalesce((SELECT jsonb_strip_nulls(to_jsonb(t) - 'name') || jsonb_build_object('template_channel', t.channel)
                  FROM drumbeat.templates t WHERE t.name = c.template), '{}')
        || jsonb_strip_nulls(to_jsonb(c) - '{send_at,cron,enabled,priority,expires_at,on_unknown,created_at}'::text[]
            || jsonb_build_object('audience_sql', coalesce((SELECT audience_sql FROM drumbeat.segments WHERE name = c.segment), c.audience_sql),
                                  'text_body', nullif(c.text_body, ''), 'html_body', nullif(c.html_body, ''), 'from_address', nullif(c.from_address, ''),
                                  'first_list', CASE WHEN c.follows IS NOT NULL THEN (SELECT max(list) FROM drumbeat.followed_by(c)) END)))
$$;

-- The campaigns and templates that campaign apply has written, which are read-only in the console.
CREATE TABLE drumbeat.applied_files (
    campaign text UNIQUE REFERENCES drumbeat.campaigns (name) ON DELETE CASCADE ON UPDATE CASCADE,
    template text UNIQUE REFERENCES drumbeat.templates ON DELETE CASCADE ON UPDATE CASCADE,
    file     text NOT NULL,
    CHECK (num_nonnulls(campaign, template) = 1)
);

-- What authors have written and no operator has published. Nothing that sends reads it.
CREATE TABLE drumbeat.drafts (
    kind      text NOT NULL CHECK (kind IN ('campaign', 'template')),
    name      text NOT NULL,
    -- It is to become a row, and is no edit of one.
    is_new    boolean NOT NULL,
    -- The row as it was when the draft began.
    base      jsonb NOT NULL,
    -- The text of each field that an author has changed.
    edits     jsonb NOT NULL,
    edited_by text NOT NULL,
    edited_at timestamptz NOT NULL,
    PRIMARY KEY (kind, name),
    CONSTRAINT "name must be one line of 1 to 200 characters" CHECK (btrim(name) <> '' AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]')
);

-- The latest plan that the console has asked for, of each campaign or draft.
CREATE TABLE drumbeat.plans (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign    text NOT NULL UNIQUE,
    -- The campaign's row as it was asked about, and a hash of all that a run would take from it.
    columns     jsonb NOT NULL,
    fingerprint text NOT NULL,
    asked_by    text NOT NULL,
    asked_at    timestamptz NOT NULL,
    -- It has been queued, or is being worked on, and counts as lost from then.
    lease       timestamptz,
    -- Counts its queueings and takings, so that a ticket is used once.
    turn        integer NOT NULL DEFAULT 0,
    attempts    integer NOT NULL DEFAULT 0,
    began_at    timestamptz,
    people_read bigint NOT NULL DEFAULT 0,
    audience    bigint NOT NULL DEFAULT 0,
    counted_at  timestamptz,
    recipients  bigint NOT NULL DEFAULT 0,
    summary     jsonb,
    failure     text,
    -- NULL until its links have been checked.
    links       jsonb
);

-- Whom an author may send a test to.
CREATE TABLE drumbeat.testers (
    channel   text NOT NULL,
    -- An address or, on a channel that has none, a user ID.
    recipient text NOT NULL,
    added_by  text NOT NULL,
    added_at  timestamptz NOT NULL,
    PRIMARY KEY (channel, recipient)
);

-- A role that may change campaigns, as CI's does, now also reads segments and notes what it has applied.
DO $$
DECLARE
    writer regrole;
    writes regclass;
BEGIN
    FOR writer, writes IN SELECT DISTINCT grantee, oid FROM pg_class, aclexplode(relacl)
        WHERE oid IN ('drumbeat.batches'::regclass, 'drumbeat.campaigns'::regclass) AND privilege_type = 'UPDATE' AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON drumbeat.segments, drumbeat.applied_files TO %s', writer);
        IF writes = 'drumbeat.batches'::regclass THEN
            EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON drumbeat.drafts, drumbeat.plans, drumbeat.testers TO %s', writer);
        END IF;
    END LOOP;
END $$;
