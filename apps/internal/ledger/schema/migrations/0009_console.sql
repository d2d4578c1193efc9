-- Who is signed in to the console. Only the browser has the token itself.
CREATE TABLE drumbeat.sessions (
    token_hash bytea PRIMARY KEY,
    key_id     text NOT NULL REFERENCES drumbeat.keys ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

-- What was done in the console. A row outlives its key, its campaign and its run, and names no recipient.
CREATE TABLE drumbeat.actions (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at       timestamptz NOT NULL,
    key_id   text NOT NULL,
    key_name text NOT NULL,
    action   text NOT NULL,
    campaign text NOT NULL,
    run_id   bigint,
    detail   text NOT NULL
);
CREATE INDEX actions_by_campaign ON drumbeat.actions (campaign, id);
