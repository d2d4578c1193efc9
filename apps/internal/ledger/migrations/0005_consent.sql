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
    PRIMARY KEY (pseudonym, channel, topic)
);

CREATE VIEW drumbeat.preferences AS
SELECT user_id, nullif(channel, '') AS channel, nullif(topic, '') AS topic, wanted, changed_at
FROM drumbeat.choices WHERE user_id IS NOT NULL;

-- What users write, to say how the preference page shows a topic.
CREATE TABLE drumbeat.topics (
    name     text PRIMARY KEY,
    title    text,
    title_ko text,
    listed   boolean NOT NULL DEFAULT true,

    CONSTRAINT "a title must be 1 to 200 characters" CHECK (length(title) BETWEEN 1 AND 200 AND length(title_ko) BETWEEN 1 AND 200)
);

-- The topics that have gone out, which are those that the page offers.
CREATE TABLE drumbeat.sent_topics (
    topic   text NOT NULL,
    channel text NOT NULL,
    PRIMARY KEY (topic, channel)
);
INSERT INTO drumbeat.sent_topics
SELECT DISTINCT definition ->> 'topic', lane FROM drumbeat.runs WHERE sent > 0 AND definition ->> 'topic' <> 'service';

-- Every key that has signed a link, so that links outlive a change of DRUMBEAT_SECRET.
CREATE TABLE drumbeat.link_keys (
    key           bytea PRIMARY KEY,
    first_used_at timestamptz NOT NULL
);
