CREATE TABLE drumbeat.installation (
    singleton     boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    events_secret text NOT NULL,
    -- DRUMBEAT_DEPLOYMENT, so that a copy under another name sends nothing.
    deployment    text,
    last_tick_at  timestamptz
);
INSERT INTO drumbeat.installation (events_secret)
VALUES ('whsec_' || encode(sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())), 'base64'));

-- The pace and the holds are here so that they bind every process.
CREATE TABLE drumbeat.lanes (
    name         text PRIMARY KEY,
    next_call_at timestamptz NOT NULL DEFAULT 'epoch',
    -- The pace, for the ETA; 0 when it is off.
    seconds_each double precision NOT NULL DEFAULT 0,
    held_until   timestamptz NOT NULL DEFAULT 'epoch',
    hold_reason  text NOT NULL DEFAULT '',
    -- A probing lane stays held after held_until, but for a try with one recipient.
    probing      boolean NOT NULL DEFAULT false,
    opened_at    timestamptz NOT NULL DEFAULT 'epoch',
    -- Batches in a row that ended failed or unknown through the provider's fault.
    faults       integer NOT NULL DEFAULT 0,
    call_limit   integer NOT NULL DEFAULT 0,
    limited_at   timestamptz NOT NULL DEFAULT 'epoch',
    -- Counts releases, so that runs take turns.
    turns        bigint NOT NULL DEFAULT 0
);
INSERT INTO drumbeat.lanes (name) VALUES ('email');

CREATE TABLE drumbeat.runs (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    campaign_id       bigint REFERENCES drumbeat.campaigns ON DELETE SET NULL ON UPDATE CASCADE,
    campaign          text NOT NULL,
    lane              text NOT NULL,
    scheduled_for     timestamptz NOT NULL,
    state             text NOT NULL
        CHECK (state IN ('extracting', 'sending', 'paused', 'done', 'failed', 'cancelled', 'missed')),
    detail            text,
    -- Paused by enabled = false, and so resumed by enabled = true.
    disabled          boolean NOT NULL DEFAULT false,
    definition        jsonb,
    -- Counts the changes of definition.
    revision          integer NOT NULL DEFAULT 0,
    snapshot_attempts integer NOT NULL DEFAULT 0,
    -- When to ask for the snapshot, or to ask again.
    snapshot_due_at   timestamptz NOT NULL DEFAULT 'epoch',
    last_turn         bigint NOT NULL DEFAULT 0,
    -- The last call under the campaign's own pace, and that pace, for the ETA.
    paced_at          timestamptz NOT NULL DEFAULT 'epoch',
    paced_size        integer NOT NULL DEFAULT 0,
    seconds_each      double precision NOT NULL DEFAULT 0,
    -- When a person last started, resumed or redrove it.
    steered_at        timestamptz NOT NULL DEFAULT 'epoch',
    -- Since when another copy of the ledger may have been sending it. Cleared by a resume.
    doubted_since     timestamptz,
    -- NULL until the snapshot is stored.
    audience          bigint,
    -- The totals of a finished run. Those of any other are summed from its batches.
    sent              bigint NOT NULL DEFAULT 0,
    skipped           bigint NOT NULL DEFAULT 0,
    failed            bigint NOT NULL DEFAULT 0,
    unknown           bigint NOT NULL DEFAULT 0,
    started_at        timestamptz,
    finished_at       timestamptz,
    -- It has files in the results bucket.
    has_results       boolean NOT NULL DEFAULT false,
    -- Its user IDs have been deleted, and only their counts kept.
    pruned            boolean NOT NULL DEFAULT false,
    -- Starts each occurrence once, however many ticks see it.
    UNIQUE (campaign_id, scheduled_for)
);
CREATE INDEX runs_unfinished ON drumbeat.runs (campaign_id) WHERE finished_at IS NULL;
CREATE INDEX runs_by_name ON drumbeat.runs (campaign);
CREATE INDEX runs_to_prune ON drumbeat.runs (finished_at) WHERE audience IS NOT NULL AND NOT pruned;

-- Whether a campaign's run may start a call. It reads the rows themselves, so
-- that a change to them stops the next call and not only the next tick.
CREATE FUNCTION drumbeat.may_send(campaign bigint, at timestamptz, deployed_as text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM drumbeat.campaigns c, drumbeat.installation i
        WHERE c.id = campaign AND c.enabled AND (c.expires_at IS NULL OR c.expires_at > at)
            AND i.deployment = deployed_as AND i.last_tick_at >= at - interval '1 hour');
END $$;

-- Orders IDs that are whole numbers as numbers. The ledger's sortKey is the same.
CREATE FUNCTION drumbeat.sort_key(id text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT CASE WHEN id ~ '^[0123456789]{1,19}$' THEN lpad(id, 19, '0') ELSE id END
$$;
CREATE TYPE drumbeat.id_range AS RANGE (subtype = text, collation = "C");

-- A batch's members are user_ids without skipped_ids, and all share its state.
-- Those whose fate differs are split off into another row.
CREATE TABLE drumbeat.batches (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id          bigint NOT NULL REFERENCES drumbeat.runs ON DELETE CASCADE,
    state           text NOT NULL
        CHECK (state IN ('waiting', 'queued', 'sending', 'sent', 'skipped', 'failed', 'unknown')),
    -- The outcome's reason, or while the batch is open its last error.
    reason          text,
    -- How many members there are.
    size            integer NOT NULL CHECK (size >= 0),
    skipped         integer NOT NULL DEFAULT 0,
    -- Counts releases. A message of an earlier generation is stale.
    generation      integer NOT NULL DEFAULT 0,
    -- Counts a sender's changes, so that two holding one message cannot both act.
    revision        integer NOT NULL DEFAULT 0,
    queue_group     integer NOT NULL DEFAULT 0,
    attempts        integer NOT NULL DEFAULT 0,
    -- This many leading members include an address that the provider refuses.
    suspects        integer NOT NULL DEFAULT 0,
    not_before      timestamptz NOT NULL DEFAULT 'epoch',
    -- When a step that should have moved the batch on counts as lost. NULL when
    -- the batch is waiting or closed.
    due_at          timestamptz,
    -- The call in flight, or the one that closed the batch. On a waiting or
    -- queued batch it is a call in doubt, to be looked up before another is made.
    call_id         text,
    call_account    text,
    called_at       timestamptz,
    closed_at       timestamptz,
    skipped_at      timestamptz,
    -- Bounds of user_ids by sort_key, so that a search for one person opens few arrays.
    low_id          text COLLATE "C" NOT NULL,
    high_id         text COLLATE "C" NOT NULL,
    user_ids        text[] NOT NULL,
    -- The members in the call, when it is not all of them.
    claimed_ids     text[],
    skipped_ids     text[] NOT NULL DEFAULT '{}',
    skipped_reasons text[] NOT NULL DEFAULT '{}'
);
CREATE INDEX batches_by_run ON drumbeat.batches (run_id);
CREATE INDEX batches_waiting ON drumbeat.batches (run_id, id) WHERE state = 'waiting';
CREATE INDEX batches_due ON drumbeat.batches (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX batches_accepted ON drumbeat.batches (called_at) WHERE state = 'sent' AND call_id IS NOT NULL;
CREATE INDEX batches_reached ON drumbeat.batches USING spgist (drumbeat.id_range(low_id, high_id, '[]'))
    WHERE state IN ('sent', 'unknown');

DO $$
BEGIN
    ALTER TABLE drumbeat.batches ALTER COLUMN user_ids SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- a server built without lz4 keeps its slower default
END $$;

CREATE FUNCTION drumbeat.without(ids text[], others text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF cardinality(others) = 0 THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(SELECT id FROM unnest(ids) WITH ORDINALITY AS t (id, place)
                 WHERE id NOT IN (SELECT unnest(others)) ORDER BY place);
END $$;

-- What happened to a run, or with no run to its whole lane. Accepted calls are not here: the batches have them.
CREATE TABLE drumbeat.timeline (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    lane     text NOT NULL,
    run_id   bigint REFERENCES drumbeat.runs ON DELETE CASCADE,
    step     text NOT NULL,
    began_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    detail   text NOT NULL
);
CREATE INDEX timeline_by_run ON drumbeat.timeline (run_id, ended_at);

CREATE TABLE drumbeat.dead_letters (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- The same for every delivery of one dead letter.
    key           text NOT NULL UNIQUE,
    queue         text NOT NULL,
    kind          text NOT NULL CHECK (kind IN ('failed', 'retried', 'stale', 'unreadable')),
    run_id        bigint REFERENCES drumbeat.runs ON DELETE CASCADE,
    batch_id      bigint,
    receive_count integer NOT NULL,
    error         text,
    -- Kept only when it could not be read; otherwise the batch has it all.
    body          text,
    -- Slack has heard of it, by an alert or in a count.
    told          boolean NOT NULL,
    received_at   timestamptz NOT NULL,
    closed_at     timestamptz
);
CREATE INDEX dead_letters_by_run ON drumbeat.dead_letters (run_id);
CREATE INDEX dead_letters_recent ON drumbeat.dead_letters (received_at);
CREATE INDEX dead_letters_untold ON drumbeat.dead_letters (id) WHERE NOT told;
CREATE INDEX dead_letters_open ON drumbeat.dead_letters (id) WHERE closed_at IS NULL;

CREATE TABLE drumbeat.outbox (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    destination text NOT NULL,
    payload     text NOT NULL,
    attempts    integer NOT NULL DEFAULT 0,
    failing     boolean NOT NULL DEFAULT false,
    not_before  timestamptz NOT NULL DEFAULT 'epoch'
);
CREATE INDEX outbox_due ON drumbeat.outbox (destination, not_before, id);
CREATE INDEX outbox_failing ON drumbeat.outbox (destination) WHERE failing;

CREATE TABLE drumbeat.incidents (
    key       text PRIMARY KEY,
    seen_at   timestamptz NOT NULL,
    sightings bigint NOT NULL DEFAULT 1
);

CREATE TABLE drumbeat.blocked_domains (
    domain text PRIMARY KEY,
    CONSTRAINT "domain must be one domain, such as example.com"
        CHECK (domain ~ '^\s*(@|\*?\.)?[^\s@/,;:*.][^\s@/,;:*]*\s*$' AND length(domain) <= 260)
);

-- The Redis set as it was last seen, which stays in force if the set vanishes.
CREATE TABLE drumbeat.redis_blocklist (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    domains   text[] NOT NULL DEFAULT '{}',
    vanished  boolean NOT NULL DEFAULT false
);
INSERT INTO drumbeat.redis_blocklist DEFAULT VALUES;
