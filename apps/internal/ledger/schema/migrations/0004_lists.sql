-- What `drumbeat import` writes. Deleting a list deletes its members.
CREATE TABLE drumbeat.lists (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text NOT NULL UNIQUE,
    -- The file's other columns, as a template names them.
    variables   text[] NOT NULL,
    imported_at timestamptz NOT NULL DEFAULT now(),

    CONSTRAINT "a list's name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> '' AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]')
);

CREATE TABLE drumbeat.list_members (
    list_id   bigint NOT NULL REFERENCES drumbeat.lists ON DELETE CASCADE,
    user_id   text COLLATE "C" NOT NULL,
    -- NULL for a user, whose address is read from the contacts view at send time.
    email     text,
    -- Only those that are not empty.
    variables jsonb NOT NULL,
    PRIMARY KEY (list_id, user_id)
);

-- The key of the hash in a list contact's ID. A new key would give everyone a new ID.
CREATE TABLE drumbeat.contact_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    key      bytea NOT NULL
);
-- Without an extension, random UUIDs are the one source of strong randomness.
INSERT INTO drumbeat.contact_key (key) VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));
