-- A single message. Its states are those of a batch, with pending for both waiting and queued.
CREATE TABLE drumbeat.notifications (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_id     text COLLATE "C" NOT NULL UNIQUE,
    -- A keyed hash of the request, which tells a repeat from a conflict after data has gone.
    fingerprint  uuid NOT NULL,
    user_id      text COLLATE "C" NOT NULL,
    template     text NOT NULL,
    channel      text NOT NULL,
    data         jsonb,
    state        text NOT NULL CHECK (state IN ('pending', 'sending', 'sent', 'skipped', 'failed', 'unknown')),
    reason       text,
    revision     integer NOT NULL DEFAULT 0,
    -- Counts the times that it was put in a queue. Any of those messages may send it.
    generation   integer NOT NULL DEFAULT 1,
    attempts     integer NOT NULL DEFAULT 0,
    not_before   timestamptz NOT NULL DEFAULT 'epoch',
    -- When the sweep is to look at it. NULL once its outcome is final.
    due_at       timestamptz,
    -- On one that is pending, this is a call in doubt.
    call_id      text,
    call_account text,
    called_at    timestamptz,
    created_at   timestamptz NOT NULL,
    expires_at   timestamptz NOT NULL,
    closed_at    timestamptz,

    CONSTRAINT final_has_no_data CHECK (due_at IS NOT NULL OR data IS NULL)
);
CREATE INDEX notifications_open ON drumbeat.notifications (channel, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX notifications_by_user ON drumbeat.notifications (user_id);
CREATE INDEX notifications_by_age ON drumbeat.notifications (created_at);

CREATE TABLE drumbeat.keys (
    id          text PRIMARY KEY,
    name        text NOT NULL,
    secret_hash bytea NOT NULL,
    role        text NOT NULL,
    rate        text NOT NULL,
    created_at  timestamptz NOT NULL,
    revoked_at  timestamptz,

    CONSTRAINT "a key's name must be one line of 1 to 100 characters"
        CHECK (btrim(name) <> '' AND length(name) <= 100 AND name !~ '[\x01-\x1f\x7f]')
);

-- When each rate limit's bucket is full again. A crash empties this, which only forgives a burst.
CREATE UNLOGGED TABLE drumbeat.buckets (
    name    text PRIMARY KEY,
    full_at timestamptz NOT NULL
) WITH (fillfactor = 20);
