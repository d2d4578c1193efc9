-- Drumbeat's whole schema, for reading. To install it, run: drumbeat migrate
-- Generated from the migrations by "make generate"; do not edit.
-- The migrations also hold the comments, first rows, grants and column compression.

CREATE SCHEMA drumbeat;
SET check_function_bodies = off; -- a function may call one that comes later

--
-- Types
--

CREATE TYPE drumbeat.id_range AS RANGE (subtype = text, collation = "C");

--
-- Functions that tables use
--

CREATE OR REPLACE FUNCTION drumbeat.are_translations(value jsonb)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN jsonb_typeof(value) <> 'object' THEN false ELSE NOT EXISTS (
        SELECT FROM jsonb_each(value) AS t (locale, fields)
        WHERE CASE WHEN locale !~ '^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*$' OR jsonb_typeof(fields) <> 'object' THEN true
              ELSE EXISTS (SELECT FROM jsonb_each(fields) AS f (name, text)
                  WHERE name NOT IN ('subject', 'text_body', 'html_body', 'provider_template', 'from_address', 'reply_to')
                      OR jsonb_typeof(text) NOT IN ('string', 'null')) END) END
$function$;

CREATE OR REPLACE FUNCTION drumbeat.is_data(value jsonb)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN jsonb_typeof(value) <> 'object' OR octet_length(value::text) > 65536 THEN false
        ELSE NOT EXISTS (SELECT FROM jsonb_each(value) AS f (name, field) WHERE jsonb_typeof(field) IN ('object', 'array')) END
$function$;

--
-- Tables
--

CREATE TABLE drumbeat.migrations (
    version    integer NOT NULL,
    applied_at timestamp with time zone NOT NULL DEFAULT now(),

    CONSTRAINT migrations_pkey
        PRIMARY KEY (version)
);

CREATE TABLE drumbeat.templates (
    name         text NOT NULL,
    channel      text NOT NULL DEFAULT 'email'::text,
    topic        text,
    from_address text,
    subject      text,
    text_body    text,
    html_body    text,
    translations jsonb,
    data         jsonb,

    CONSTRAINT templates_pkey
        PRIMARY KEY (name),
    CONSTRAINT "channel must be email, push, sms or webhook"
        CHECK (channel = ANY (ARRAY['email'::text, 'push'::text, 'sms'::text, 'webhook'::text])),
    CONSTRAINT "data is for the channels push and webhook"
        CHECK (data IS NULL OR (channel = ANY (ARRAY['push'::text, 'webhook'::text]))),
    CONSTRAINT "data must be a flat JSON object of at most 64 KiB"
        CHECK (drumbeat.is_data(data)),
    CONSTRAINT "from_address must be one line of at most 500 characters"
        CHECK (length(from_address) <= 500 AND from_address !~ '[\r\n]'::text),
    CONSTRAINT "give subject, and text_body or html_body"
        CHECK (channel <> 'email'::text OR COALESCE(subject, ''::text) <> ''::text AND concat(text_body, html_body) <> ''::text),
    CONSTRAINT "html_body must be at most 2 MiB"
        CHECK (octet_length(html_body) <= 2097152),
    CONSTRAINT "name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'::text),
    CONSTRAINT "push and sms take text_body, and no html_body"
        CHECK ((channel <> ALL (ARRAY['push'::text, 'sms'::text])) OR COALESCE(text_body, ''::text) <> ''::text AND COALESCE(html_body, ''::text) = ''::text),
    CONSTRAINT "subject must be one line of at most 998 characters"
        CHECK (length(subject) <= 998 AND subject !~ '[\r\n]'::text),
    CONSTRAINT "text_body must be at most 2 MiB"
        CHECK (octet_length(text_body) <= 2097152),
    CONSTRAINT "translations must be at most 8 MiB"
        CHECK (octet_length(translations::text) <= 8388608),
    CONSTRAINT "translations must map a locale to its subject and bodies"
        CHECK (drumbeat.are_translations(translations))
);

CREATE TABLE drumbeat.sources (
    name         text NOT NULL,
    url          text NOT NULL,
    only_pattern text,
    skip_pattern text,
    check_every  interval NOT NULL DEFAULT '00:15:00'::interval,
    max_pages    integer NOT NULL DEFAULT 1000,
    max_depth    integer NOT NULL DEFAULT 5,
    enabled      boolean NOT NULL DEFAULT true,

    CONSTRAINT sources_pkey
        PRIMARY KEY (name),
    CONSTRAINT "check_every must be from 1 second to 7 days"
        CHECK (check_every >= '00:00:01'::interval AND check_every <= '7 days'::interval),
    CONSTRAINT "max_depth must be from 1 to 1000"
        CHECK (max_depth >= 1 AND max_depth <= 1000),
    CONSTRAINT "max_pages must be from 1 to 100,000"
        CHECK (max_pages >= 1 AND max_pages <= 100000),
    CONSTRAINT "name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'::text),
    CONSTRAINT "only_pattern and skip_pattern must be 1 to 500 characters"
        CHECK (
        CASE
            WHEN length(only_pattern) < 1 OR length(only_pattern) > 500 OR length(skip_pattern) < 1 OR length(skip_pattern) > 500 THEN false
            ELSE num_nulls(''::text ~ only_pattern, ''::text ~ skip_pattern) >= 0
        END),
    CONSTRAINT "url must be at most 2048 characters"
        CHECK (length(url) <= 2048),
    CONSTRAINT "url must start with https:// or http://"
        CHECK (url ~* '^\s*https?://[^\s/]'::text)
);

CREATE TABLE drumbeat.campaigns (
    id                    bigint NOT NULL GENERATED BY DEFAULT AS IDENTITY,
    name                  text NOT NULL,
    audience_sql          text,
    list                  text,
    topic                 text NOT NULL,
    channel               text NOT NULL DEFAULT 'email'::text,
    from_address          text,
    reply_to              text,
    subject               text,
    text_body             text,
    html_body             text,
    provider_template     text,
    provider_variables    text[],
    template              text,
    translations          jsonb,
    send_at               timestamp with time zone,
    cron                  text,
    timezone              text NOT NULL DEFAULT 'UTC'::text,
    enabled               boolean NOT NULL DEFAULT true,
    priority              integer NOT NULL DEFAULT 0,
    pace                  text,
    max_audience          bigint,
    expires_at            timestamp with time zone,
    once_per              interval,
    only_if               text,
    on_unknown            text NOT NULL DEFAULT 'hold'::text,
    created_at            timestamp with time zone NOT NULL DEFAULT now(),
    quiet_hours           text,
    canary                integer,
    canary_wait           interval NOT NULL DEFAULT '01:00:00'::interval,
    max_bounce_percent    double precision NOT NULL DEFAULT 5,
    max_complaint_percent double precision NOT NULL DEFAULT 0.3,
    track_opens           boolean,
    track_clicks          boolean,
    data                  jsonb,
    source                text,
    needs_approval        boolean NOT NULL DEFAULT false,
    check_links           boolean NOT NULL DEFAULT false,
    check_links_every     interval NOT NULL DEFAULT '00:30:00'::interval,

    CONSTRAINT campaigns_pkey
        PRIMARY KEY (id),
    CONSTRAINT campaigns_name_key
        UNIQUE (name),
    CONSTRAINT "source must name a row of drumbeat.sources"
        FOREIGN KEY (source) REFERENCES drumbeat.sources(name) ON UPDATE CASCADE,
    CONSTRAINT "template must name a row of drumbeat.templates"
        FOREIGN KEY (template) REFERENCES drumbeat.templates(name) ON UPDATE CASCADE,
    CONSTRAINT "audience_sql must be at most 1 MiB"
        CHECK (octet_length(audience_sql) <= 1048576),
    CONSTRAINT "canary must be a number of people, above zero"
        CHECK (canary > 0),
    CONSTRAINT "canary_wait must be above zero and at most 30 days"
        CHECK (canary_wait > '00:00:00'::interval AND canary_wait <= '30 days'::interval),
    CONSTRAINT "channel must be email, push, sms or webhook"
        CHECK (channel = ANY (ARRAY['email'::text, 'push'::text, 'sms'::text, 'webhook'::text])),
    CONSTRAINT "check_links_every must be from 1 second to 1 year"
        CHECK (check_links_every >= '00:00:01'::interval AND check_links_every <= '1 year'::interval),
    CONSTRAINT "cron and timezone must be at most 500 characters"
        CHECK (length(cron) <= 500 AND length(timezone) <= 500),
    CONSTRAINT "data is for the channels push and webhook"
        CHECK (data IS NULL OR (channel = ANY (ARRAY['push'::text, 'webhook'::text]))),
    CONSTRAINT "data must be a flat JSON object of at most 64 KiB"
        CHECK (drumbeat.is_data(data)),
    CONSTRAINT "expires_at must be a time between the years 1970 and 9999"
        CHECK (expires_at >= '1970-01-01 00:00:00+00'::timestamp with time zone AND expires_at <= '9999-01-01 00:00:00+00'::timestamp with time zone),
    CONSTRAINT "from_address must be one line of at most 500 characters"
        CHECK (length(from_address) <= 500 AND from_address !~ '[\r\n]'::text),
    CONSTRAINT "give audience_sql or list, not both"
        CHECK ((COALESCE(audience_sql, ''::text) <> ''::text) <> (COALESCE(list, ''::text) <> ''::text)),
    CONSTRAINT "give from_address and subject, or a template"
        CHECK (channel <> 'email'::text OR provider_template IS NOT NULL OR template IS NOT NULL OR COALESCE(from_address, ''::text) <> ''::text AND COALESCE(subject, ''::text) <> ''::text),
    CONSTRAINT "give one of: the bodies, template or provider_template"
        CHECK (num_nonnulls(NULLIF(concat(text_body, html_body), ''::text), template, provider_template) = 1 OR num_nonnulls(NULLIF(concat(text_body, html_body), ''::text), template, provider_template) =
        CASE
            WHEN channel = 'webhook'::text AND data IS NOT NULL THEN 0
            ELSE 1
        END),
    CONSTRAINT "give send_at or cron, not both"
        CHECK (send_at IS NULL OR cron IS NULL),
    CONSTRAINT "html_body must be at most 2 MiB"
        CHECK (octet_length(html_body) <= 2097152),
    CONSTRAINT "list must be at most 200 characters"
        CHECK (length(list) <= 200),
    CONSTRAINT "max_audience must not be negative"
        CHECK (max_audience >= 0),
    CONSTRAINT "max_bounce_percent must be from 0 to 100"
        CHECK (max_bounce_percent >= 0::double precision AND max_bounce_percent <= 100::double precision),
    CONSTRAINT "max_complaint_percent must be from 0 to 100"
        CHECK (max_complaint_percent >= 0::double precision AND max_complaint_percent <= 100::double precision),
    CONSTRAINT "name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'::text),
    CONSTRAINT "needs_approval is for a campaign with a source"
        CHECK (NOT needs_approval OR source IS NOT NULL),
    CONSTRAINT "on_unknown must be hold, resend or assume_sent"
        CHECK (on_unknown = ANY (ARRAY['hold'::text, 'resend'::text, 'assume_sent'::text])),
    CONSTRAINT "once_per must be above zero and at most 1000 years"
        CHECK (once_per > '00:00:00'::interval AND once_per <= '1000 years'::interval),
    CONSTRAINT "only_if must be at most 1 MiB"
        CHECK (octet_length(only_if) <= 1048576),
    CONSTRAINT "pace must be recipients/period, such as 50000/24h"
        CHECK (length(pace) <= 40 AND pace ~* '^\s*(off|0*[1-9]\d* */ *(ms|[smhd]|(\d*\.?\d+(ms|[smh]))+|\d*\.?\d+d))\s*$'::text),
    CONSTRAINT "provider_template must be 1 to 200 characters"
        CHECK (length(provider_template) >= 1 AND length(provider_template) <= 200),
    CONSTRAINT "provider_variables must list up to 100 names, for a template"
        CHECK (provider_variables IS NULL OR provider_template IS NOT NULL AND cardinality(provider_variables) <= 100 AND array_position(provider_variables, NULL::text) IS NULL),
    CONSTRAINT "push and sms take no html_body or provider_template"
        CHECK ((channel <> ALL (ARRAY['push'::text, 'sms'::text])) OR concat(html_body, provider_template) = ''::text),
    CONSTRAINT "quiet_hours must be two times of day, such as 21:00-08:00"
        CHECK (quiet_hours ~ '^ {0,9}([01]?[0-9]|2[0-3]):[0-5][0-9] {0,9}[-–~] {0,9}(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00) {0,9}$'::text),
    CONSTRAINT "reply_to must be one line of at most 500 characters"
        CHECK (length(reply_to) <= 500 AND reply_to !~ '[\r\n]'::text),
    CONSTRAINT "send_at must be a time between the years 1970 and 9999"
        CHECK (send_at >= '1970-01-01 00:00:00+00'::timestamp with time zone AND send_at <= '9999-01-01 00:00:00+00'::timestamp with time zone),
    CONSTRAINT "source cannot go with provider_template"
        CHECK (source IS NULL OR provider_template IS NULL),
    CONSTRAINT "subject must be one line of at most 998 characters"
        CHECK (length(subject) <= 998 AND subject !~ '[\r\n]'::text),
    CONSTRAINT "text_body must be at most 2 MiB"
        CHECK (octet_length(text_body) <= 2097152),
    CONSTRAINT "topic must be one line of 1 to 200 characters"
        CHECK (btrim(topic) <> ''::text AND length(topic) <= 200 AND topic !~ '[\x01-\x1f\x7f]'::text),
    CONSTRAINT "translations must be at most 8 MiB"
        CHECK (octet_length(translations::text) <= 8388608),
    CONSTRAINT "translations must map a locale to its subject and bodies"
        CHECK (drumbeat.are_translations(translations)),
    CONSTRAINT "with template, leave out subject and translations"
        CHECK (template IS NULL OR num_nonnulls(subject, translations) = 0)
);

CREATE TABLE drumbeat.schedules (
    campaign_id bigint NOT NULL,
    since       timestamp with time zone NOT NULL,
    due_at      timestamp with time zone,

    CONSTRAINT schedules_pkey
        PRIMARY KEY (campaign_id),
    CONSTRAINT schedules_campaign_id_fkey
        FOREIGN KEY (campaign_id) REFERENCES drumbeat.campaigns(id) ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE INDEX schedules_due ON drumbeat.schedules USING btree (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE drumbeat.installation (
    singleton     boolean NOT NULL DEFAULT true,
    events_secret text NOT NULL,
    deployment    text,
    last_tick_at  timestamp with time zone,

    CONSTRAINT installation_pkey
        PRIMARY KEY (singleton),
    CONSTRAINT installation_singleton_check
        CHECK (singleton)
);

CREATE TABLE drumbeat.lanes (
    name         text NOT NULL,
    next_call_at timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    seconds_each double precision NOT NULL DEFAULT 0,
    held_until   timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    hold_reason  text NOT NULL DEFAULT ''::text,
    probing      boolean NOT NULL DEFAULT false,
    opened_at    timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    faults       integer NOT NULL DEFAULT 0,
    call_limit   integer NOT NULL DEFAULT 0,
    limited_at   timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    turns        bigint NOT NULL DEFAULT 0,
    domain_calls jsonb NOT NULL DEFAULT '{}'::jsonb,

    CONSTRAINT lanes_pkey
        PRIMARY KEY (name)
);

CREATE TABLE drumbeat.runs (
    id                  bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    campaign_id         bigint,
    campaign            text NOT NULL,
    lane                text NOT NULL,
    scheduled_for       timestamp with time zone NOT NULL,
    state               text NOT NULL,
    detail              text,
    disabled            boolean NOT NULL DEFAULT false,
    definition          jsonb,
    revision            integer NOT NULL DEFAULT 0,
    snapshot_attempts   integer NOT NULL DEFAULT 0,
    snapshot_due_at     timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    last_turn           bigint NOT NULL DEFAULT 0,
    paced_at            timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    paced_size          integer NOT NULL DEFAULT 0,
    seconds_each        double precision NOT NULL DEFAULT 0,
    steered_at          timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    doubted_since       timestamp with time zone,
    audience            bigint,
    sent                bigint NOT NULL DEFAULT 0,
    skipped             bigint NOT NULL DEFAULT 0,
    failed              bigint NOT NULL DEFAULT 0,
    unknown             bigint NOT NULL DEFAULT 0,
    started_at          timestamp with time zone,
    finished_at         timestamp with time zone,
    has_results         boolean NOT NULL DEFAULT false,
    pruned              boolean NOT NULL DEFAULT false,
    canary              text,
    canary_sent_at      timestamp with time zone,
    braked              boolean NOT NULL DEFAULT false,
    accepted_sent       bigint NOT NULL DEFAULT 0,
    accepted_bounced    bigint NOT NULL DEFAULT 0,
    accepted_complained bigint NOT NULL DEFAULT 0,
    awaits              text,
    awaits_since        timestamp with time zone,
    links_checked_at    timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    pauses              jsonb NOT NULL DEFAULT '[]'::jsonb,

    CONSTRAINT runs_pkey
        PRIMARY KEY (id),
    CONSTRAINT runs_campaign_id_scheduled_for_key
        UNIQUE (campaign_id, scheduled_for),
    CONSTRAINT runs_campaign_id_fkey
        FOREIGN KEY (campaign_id) REFERENCES drumbeat.campaigns(id) ON UPDATE CASCADE ON DELETE SET NULL,
    CONSTRAINT runs_awaits_check
        CHECK (awaits = ANY (ARRAY['source'::text, 'links'::text])),
    CONSTRAINT runs_canary_check
        CHECK (canary = ANY (ARRAY['sending'::text, 'waiting'::text, 'held'::text])),
    CONSTRAINT runs_state_check
        CHECK (state = ANY (ARRAY['extracting'::text, 'sending'::text, 'paused'::text, 'done'::text, 'failed'::text, 'cancelled'::text, 'missed'::text]))
);
CREATE INDEX runs_by_name ON drumbeat.runs USING btree (campaign);
CREATE INDEX runs_to_prune ON drumbeat.runs USING btree (finished_at) WHERE audience IS NOT NULL AND NOT pruned;
CREATE INDEX runs_unfinished ON drumbeat.runs USING btree (campaign_id) WHERE finished_at IS NULL;

CREATE TABLE drumbeat.batches (
    id              bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    run_id          bigint NOT NULL,
    state           text NOT NULL,
    reason          text,
    size            integer NOT NULL,
    skipped         integer NOT NULL DEFAULT 0,
    generation      integer NOT NULL DEFAULT 0,
    revision        integer NOT NULL DEFAULT 0,
    queue_group     integer NOT NULL DEFAULT 0,
    attempts        integer NOT NULL DEFAULT 0,
    suspects        integer NOT NULL DEFAULT 0,
    not_before      timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    due_at          timestamp with time zone,
    call_id         text,
    call_account    text,
    called_at       timestamp with time zone,
    closed_at       timestamp with time zone,
    skipped_at      timestamp with time zone,
    low_id          text COLLATE "C" NOT NULL,
    high_id         text COLLATE "C" NOT NULL,
    user_ids        text[] NOT NULL,
    claimed_ids     text[],
    skipped_ids     text[] NOT NULL DEFAULT '{}'::text[],
    skipped_reasons text[] NOT NULL DEFAULT '{}'::text[],
    domain          text NOT NULL DEFAULT ''::text,
    deferred        boolean NOT NULL DEFAULT false,

    CONSTRAINT batches_pkey
        PRIMARY KEY (id),
    CONSTRAINT batches_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE,
    CONSTRAINT batches_size_check
        CHECK (size >= 0),
    CONSTRAINT batches_state_check
        CHECK (state = ANY (ARRAY['waiting'::text, 'queued'::text, 'sending'::text, 'sent'::text, 'skipped'::text, 'failed'::text, 'unknown'::text]))
);
CREATE INDEX batches_accepted ON drumbeat.batches USING btree (called_at) WHERE state = 'sent'::text AND call_id IS NOT NULL;
CREATE INDEX batches_by_call ON drumbeat.batches USING btree (call_id) WHERE call_id IS NOT NULL;
CREATE INDEX batches_by_run ON drumbeat.batches USING btree (run_id);
CREATE INDEX batches_due ON drumbeat.batches USING btree (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX batches_quiet ON drumbeat.batches USING btree (run_id, not_before, id) WHERE state = 'waiting'::text AND reason = 'quiet_hours'::text;
CREATE INDEX batches_reached ON drumbeat.batches USING spgist (drumbeat.id_range(low_id, high_id, '[]'::text)) WHERE state = ANY (ARRAY['sent'::text, 'unknown'::text]);
CREATE INDEX batches_waiting ON drumbeat.batches USING btree (run_id, domain, id) WHERE state = 'waiting'::text;

CREATE TABLE drumbeat.timeline (
    id       bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    lane     text NOT NULL,
    run_id   bigint,
    step     text NOT NULL,
    began_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    detail   text NOT NULL,

    CONSTRAINT timeline_pkey
        PRIMARY KEY (id),
    CONSTRAINT timeline_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
);
CREATE INDEX timeline_by_run ON drumbeat.timeline USING btree (run_id, ended_at);

CREATE TABLE drumbeat.dead_letters (
    id            bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    key           text NOT NULL,
    queue         text NOT NULL,
    kind          text NOT NULL,
    run_id        bigint,
    batch_id      bigint,
    receive_count integer NOT NULL,
    error         text,
    body          text,
    told          boolean NOT NULL,
    received_at   timestamp with time zone NOT NULL,
    closed_at     timestamp with time zone,

    CONSTRAINT dead_letters_pkey
        PRIMARY KEY (id),
    CONSTRAINT dead_letters_key_key
        UNIQUE (key),
    CONSTRAINT dead_letters_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE,
    CONSTRAINT dead_letters_kind_check
        CHECK (kind = ANY (ARRAY['failed'::text, 'retried'::text, 'stale'::text, 'unreadable'::text]))
);
CREATE INDEX dead_letters_by_run ON drumbeat.dead_letters USING btree (run_id);
CREATE INDEX dead_letters_open ON drumbeat.dead_letters USING btree (id) WHERE closed_at IS NULL;
CREATE INDEX dead_letters_recent ON drumbeat.dead_letters USING btree (received_at);
CREATE INDEX dead_letters_untold ON drumbeat.dead_letters USING btree (id) WHERE NOT told;

CREATE TABLE drumbeat.outbox (
    id          bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    destination text NOT NULL,
    payload     text NOT NULL,
    attempts    integer NOT NULL DEFAULT 0,
    failing     boolean NOT NULL DEFAULT false,
    not_before  timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,

    CONSTRAINT outbox_pkey
        PRIMARY KEY (id)
);
CREATE INDEX outbox_due ON drumbeat.outbox USING btree (destination, not_before, id);
CREATE INDEX outbox_failing ON drumbeat.outbox USING btree (destination) WHERE failing;

CREATE TABLE drumbeat.incidents (
    key       text NOT NULL,
    seen_at   timestamp with time zone NOT NULL,
    sightings bigint NOT NULL DEFAULT 1,

    CONSTRAINT incidents_pkey
        PRIMARY KEY (key)
);

CREATE TABLE drumbeat.blocked_domains (
    domain text NOT NULL,

    CONSTRAINT blocked_domains_pkey
        PRIMARY KEY (domain),
    CONSTRAINT "domain must be one domain, such as example.com"
        CHECK (domain ~ '^\s*(@|\*?\.)?[^\s@/,;:*.][^\s@/,;:*]*\s*$'::text AND length(domain) <= 260)
);

CREATE TABLE drumbeat.redis_blocklist (
    singleton boolean NOT NULL DEFAULT true,
    domains   text[] NOT NULL DEFAULT '{}'::text[],
    vanished  boolean NOT NULL DEFAULT false,

    CONSTRAINT redis_blocklist_pkey
        PRIMARY KEY (singleton),
    CONSTRAINT redis_blocklist_singleton_check
        CHECK (singleton)
);

CREATE TABLE drumbeat.lists (
    id          bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    name        text NOT NULL,
    variables   text[] NOT NULL,
    imported_at timestamp with time zone NOT NULL DEFAULT now(),

    CONSTRAINT lists_pkey
        PRIMARY KEY (id),
    CONSTRAINT lists_name_key
        UNIQUE (name),
    CONSTRAINT "a list's name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'::text)
);

CREATE TABLE drumbeat.list_members (
    list_id   bigint NOT NULL,
    user_id   text COLLATE "C" NOT NULL,
    email     text,
    variables jsonb NOT NULL,

    CONSTRAINT list_members_pkey
        PRIMARY KEY (list_id, user_id),
    CONSTRAINT list_members_list_id_fkey
        FOREIGN KEY (list_id) REFERENCES drumbeat.lists(id) ON DELETE CASCADE
);

CREATE TABLE drumbeat.contact_key (
    only_row boolean NOT NULL DEFAULT true,
    key      bytea NOT NULL,

    CONSTRAINT contact_key_pkey
        PRIMARY KEY (only_row),
    CONSTRAINT contact_key_only_row_check
        CHECK (only_row)
);

CREATE TABLE drumbeat.suppressions (
    mailbox    uuid NOT NULL,
    reason     text NOT NULL,
    address    text,
    person     uuid,
    source     text NOT NULL,
    detail     text,
    created_at timestamp with time zone NOT NULL,
    added_by   xid8 NOT NULL DEFAULT pg_current_xact_id(),
    channel    text NOT NULL DEFAULT 'email'::text,

    CONSTRAINT suppressions_pkey
        PRIMARY KEY (mailbox, reason),
    CONSTRAINT suppressions_reason_check
        CHECK (reason = ANY (ARRAY['bounce'::text, 'manual'::text, 'complaint'::text, 'unsubscribe'::text]))
);
CREATE INDEX suppressions_by_person ON drumbeat.suppressions USING btree (person) WHERE person IS NOT NULL;
CREATE INDEX suppressions_by_transaction ON drumbeat.suppressions USING btree (added_by);

CREATE TABLE drumbeat.choices (
    pseudonym  uuid NOT NULL,
    channel    text NOT NULL,
    topic      text NOT NULL,
    wanted     boolean NOT NULL,
    user_id    text,
    changed_at timestamp with time zone NOT NULL,
    added_by   xid8 NOT NULL DEFAULT pg_current_xact_id(),

    CONSTRAINT choices_pkey
        PRIMARY KEY (pseudonym, channel, topic)
);
CREATE INDEX choices_by_transaction ON drumbeat.choices USING btree (added_by);

CREATE TABLE drumbeat.topics (
    name     text NOT NULL,
    title    text,
    title_ko text,
    listed   boolean NOT NULL DEFAULT true,

    CONSTRAINT topics_pkey
        PRIMARY KEY (name),
    CONSTRAINT "a title must be 1 to 200 characters"
        CHECK (length(title) >= 1 AND length(title) <= 200 AND length(title_ko) >= 1 AND length(title_ko) <= 200),
    CONSTRAINT "name must be in lower case, with no space around it"
        CHECK (name = lower(btrim(name)))
);

CREATE TABLE drumbeat.sent_topics (
    topic   text NOT NULL,
    channel text NOT NULL,

    CONSTRAINT sent_topics_pkey
        PRIMARY KEY (topic, channel)
);

CREATE TABLE drumbeat.link_keys (
    key           bytea NOT NULL,
    first_used_at timestamp with time zone NOT NULL,

    CONSTRAINT link_keys_pkey
        PRIMARY KEY (key)
);

CREATE TABLE drumbeat.fates (
    run_id bigint NOT NULL,
    shard  integer NOT NULL,
    marks  bigint[] NOT NULL,

    CONSTRAINT fates_pkey
        PRIMARY KEY (run_id, shard),
    CONSTRAINT fates_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
) WITH (fillfactor=80);

CREATE TABLE drumbeat.fate_counts (
    run_id bigint NOT NULL,
    fate   smallint NOT NULL,
    slot   smallint NOT NULL,
    people bigint NOT NULL,

    CONSTRAINT fate_counts_pkey
        PRIMARY KEY (run_id, fate, slot),
    CONSTRAINT fate_counts_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
) WITH (fillfactor=50);

CREATE TABLE drumbeat.signatures (
    made_at timestamp with time zone NOT NULL,
    shard   smallint NOT NULL,
    seen    bigint[] NOT NULL,

    CONSTRAINT signatures_pkey
        PRIMARY KEY (made_at, shard)
) WITH (fillfactor=80);

CREATE TABLE drumbeat.notifications (
    id           bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    event_id     text COLLATE "C" NOT NULL,
    fingerprint  uuid NOT NULL,
    user_id      text COLLATE "C" NOT NULL,
    template     text NOT NULL,
    channel      text NOT NULL,
    data         jsonb,
    state        text NOT NULL,
    reason       text,
    revision     integer NOT NULL DEFAULT 0,
    generation   integer NOT NULL DEFAULT 1,
    attempts     integer NOT NULL DEFAULT 0,
    not_before   timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    due_at       timestamp with time zone,
    call_id      text,
    call_account text,
    called_at    timestamp with time zone,
    created_at   timestamp with time zone NOT NULL,
    expires_at   timestamp with time zone NOT NULL,
    closed_at    timestamp with time zone,

    CONSTRAINT notifications_pkey
        PRIMARY KEY (id),
    CONSTRAINT notifications_event_id_key
        UNIQUE (event_id),
    CONSTRAINT final_has_no_data
        CHECK (due_at IS NOT NULL OR data IS NULL),
    CONSTRAINT notifications_state_check
        CHECK (state = ANY (ARRAY['pending'::text, 'sending'::text, 'sent'::text, 'skipped'::text, 'failed'::text, 'unknown'::text]))
);
CREATE INDEX notifications_by_age ON drumbeat.notifications USING btree (created_at);
CREATE INDEX notifications_by_user ON drumbeat.notifications USING btree (user_id);
CREATE INDEX notifications_open ON drumbeat.notifications USING btree (channel, due_at) WHERE due_at IS NOT NULL;

CREATE TABLE drumbeat.keys (
    id          text NOT NULL,
    name        text NOT NULL,
    secret_hash bytea NOT NULL,
    role        text NOT NULL,
    rate        text NOT NULL,
    created_at  timestamp with time zone NOT NULL,
    revoked_at  timestamp with time zone,

    CONSTRAINT keys_pkey
        PRIMARY KEY (id),
    CONSTRAINT "a key's name must be one line of 1 to 100 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 100 AND name !~ '[\x01-\x1f\x7f]'::text)
);

CREATE UNLOGGED TABLE drumbeat.buckets (
    name    text NOT NULL,
    full_at timestamp with time zone NOT NULL,

    CONSTRAINT buckets_pkey
        PRIMARY KEY (name)
) WITH (fillfactor=20);

CREATE TABLE drumbeat.sessions (
    token_hash bytea NOT NULL,
    key_id     text NOT NULL,
    expires_at timestamp with time zone NOT NULL,

    CONSTRAINT sessions_pkey
        PRIMARY KEY (token_hash),
    CONSTRAINT sessions_key_id_fkey
        FOREIGN KEY (key_id) REFERENCES drumbeat.keys(id) ON DELETE CASCADE
);

CREATE TABLE drumbeat.actions (
    id       bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    at       timestamp with time zone NOT NULL,
    key_id   text NOT NULL,
    key_name text NOT NULL,
    action   text NOT NULL,
    campaign text NOT NULL,
    run_id   bigint,
    detail   text NOT NULL,

    CONSTRAINT actions_pkey
        PRIMARY KEY (id)
);
CREATE INDEX actions_by_campaign ON drumbeat.actions USING btree (campaign, id);

CREATE TABLE drumbeat.news (
    id           bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    source       text NOT NULL,
    url          text NOT NULL,
    title        text NOT NULL DEFAULT ''::text,
    summary      text NOT NULL DEFAULT ''::text,
    found_at     timestamp with time zone NOT NULL DEFAULT now(),
    names        uuid[],
    as_listed    text,
    published_at timestamp with time zone,
    withdrawn    boolean NOT NULL DEFAULT false,

    CONSTRAINT news_pkey
        PRIMARY KEY (id),
    CONSTRAINT news_source_fkey
        FOREIGN KEY (source) REFERENCES drumbeat.sources(name) ON UPDATE CASCADE ON DELETE CASCADE,
    CONSTRAINT "url must start with https:// or http://"
        CHECK (url ~* '^https?://[^\s/]\S*$'::text),
    CONSTRAINT "url, title and summary must be at most 2048 characters"
        CHECK (GREATEST(length(url), length(title), length(summary)) <= 2048)
);
CREATE INDEX news_by_source ON drumbeat.news USING btree (source, found_at);

CREATE TABLE drumbeat.known (
    source text NOT NULL,
    key    uuid NOT NULL,

    CONSTRAINT known_pkey
        PRIMARY KEY (key, source),
    CONSTRAINT known_source_fkey
        FOREIGN KEY (source) REFERENCES drumbeat.sources(name) ON UPDATE CASCADE ON DELETE CASCADE
);

CREATE TABLE drumbeat.hosts (
    name        text NOT NULL,
    ready_at    timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    turn        bigint NOT NULL DEFAULT 0,
    crawl_delay interval NOT NULL DEFAULT '00:00:00'::interval,
    down        boolean NOT NULL DEFAULT false,

    CONSTRAINT hosts_pkey
        PRIMARY KEY (name)
) WITH (fillfactor=50);

CREATE TABLE drumbeat.robots (
    origin   text NOT NULL,
    asked_at timestamp with time zone NOT NULL,
    body     bytea,
    failure  text,
    outcome  text,

    CONSTRAINT robots_pkey
        PRIMARY KEY (origin)
);

CREATE TABLE drumbeat.crawls (
    id           bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    purpose      text NOT NULL,
    key          text NOT NULL,
    source       text,
    background   boolean NOT NULL,
    scope        text[] NOT NULL,
    max_pages    integer NOT NULL,
    max_depth    integer NOT NULL,
    admitted     integer NOT NULL DEFAULT 0,
    visited      bigint NOT NULL DEFAULT 0,
    over_pages   boolean NOT NULL DEFAULT false,
    over_depth   boolean NOT NULL DEFAULT false,
    began_at     timestamp with time zone NOT NULL,
    worked_at    timestamp with time zone NOT NULL,
    finished_at  timestamp with time zone,
    baseline_at  timestamp with time zone,
    is_list      boolean NOT NULL DEFAULT false,
    has_gaps     boolean NOT NULL DEFAULT false,
    oldest_entry timestamp with time zone,
    trouble      text,

    CONSTRAINT crawls_pkey
        PRIMARY KEY (id),
    CONSTRAINT crawls_source_key
        UNIQUE (source),
    CONSTRAINT crawls_source_fkey
        FOREIGN KEY (source) REFERENCES drumbeat.sources(name) ON UPDATE CASCADE ON DELETE CASCADE,
    CONSTRAINT crawls_purpose_check
        CHECK (purpose = ANY (ARRAY['pages'::text, 'source'::text, 'links'::text]))
) WITH (fillfactor=50);
CREATE UNIQUE INDEX crawls_by_key ON drumbeat.crawls USING btree (key) WHERE source IS NULL;

CREATE TABLE drumbeat.host_queues (
    crawl_id bigint NOT NULL,
    host     text NOT NULL,

    CONSTRAINT host_queues_pkey
        PRIMARY KEY (crawl_id, host),
    CONSTRAINT host_queues_crawl_id_fkey
        FOREIGN KEY (crawl_id) REFERENCES drumbeat.crawls(id) ON DELETE CASCADE
);

CREATE TABLE drumbeat.pages (
    key           uuid NOT NULL,
    id            bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    crawl_id      bigint NOT NULL,
    place         bigint NOT NULL DEFAULT 0,
    priority      smallint NOT NULL,
    depth         smallint NOT NULL,
    hops          smallint NOT NULL,
    detours       smallint NOT NULL DEFAULT 0,
    attempts      smallint NOT NULL DEFAULT 0,
    claims        smallint NOT NULL DEFAULT 0,
    status        smallint NOT NULL DEFAULT 0,
    url           text NOT NULL,
    via           text NOT NULL DEFAULT ''::text,
    for_now       boolean NOT NULL DEFAULT false,
    host          text NOT NULL,
    origin        text NOT NULL,
    role          text NOT NULL,
    age           text NOT NULL,
    shape         uuid,
    trap          text NOT NULL,
    outcome       text NOT NULL DEFAULT ''::text,
    reason        text NOT NULL DEFAULT ''::text,
    location      text NOT NULL DEFAULT ''::text,
    location_key  uuid,
    content_hash  uuid,
    title         text NOT NULL DEFAULT ''::text,
    summary       text NOT NULL DEFAULT ''::text,
    etag          text NOT NULL DEFAULT ''::text,
    last_modified text NOT NULL DEFAULT ''::text,
    revisit       interval NOT NULL DEFAULT '00:00:00'::interval,
    revisit_at    timestamp with time zone,

    CONSTRAINT pages_pkey
        PRIMARY KEY (key),
    CONSTRAINT pages_crawl_id_fkey
        FOREIGN KEY (crawl_id) REFERENCES drumbeat.crawls(id) ON DELETE CASCADE
);
CREATE UNIQUE INDEX pages_by_content ON drumbeat.pages USING btree (content_hash) WHERE content_hash IS NOT NULL;
CREATE INDEX pages_by_shape ON drumbeat.pages USING btree (shape) WHERE shape IS NOT NULL;
CREATE INDEX pages_in_order ON drumbeat.pages USING btree (crawl_id, place, host, priority, depth, id);
CREATE INDEX pages_to_revisit ON drumbeat.pages USING btree (revisit_at) WHERE revisit_at IS NOT NULL;

CREATE TABLE drumbeat.digest_pages (
    news_id bigint NOT NULL,
    run_id  bigint NOT NULL,

    CONSTRAINT digest_pages_pkey
        PRIMARY KEY (news_id, run_id),
    CONSTRAINT digest_pages_news_id_fkey
        FOREIGN KEY (news_id) REFERENCES drumbeat.news(id) ON DELETE CASCADE,
    CONSTRAINT digest_pages_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
);
CREATE INDEX digest_pages_by_run ON drumbeat.digest_pages USING btree (run_id);

--
-- Functions
--

CREATE OR REPLACE FUNCTION drumbeat.definition(c drumbeat.campaigns)
 RETURNS jsonb
 LANGUAGE sql
 STABLE
AS $function$
    SELECT coalesce((SELECT jsonb_strip_nulls(to_jsonb(t) - 'name') || jsonb_build_object('template_channel', t.channel)
                     FROM drumbeat.templates t WHERE t.name = c.template), '{}')
        || jsonb_strip_nulls(to_jsonb(c) - '{send_at,cron,enabled,priority,expires_at,on_unknown,created_at}'::text[]
            || jsonb_build_object('text_body', nullif(c.text_body, ''), 'html_body', nullif(c.html_body, ''),
                                  'from_address', nullif(c.from_address, '')))
$function$;

CREATE OR REPLACE FUNCTION drumbeat.history(user_id text)
 RETURNS TABLE(campaign text, run_id bigint, outcome text, reason text, at timestamp with time zone)
 LANGUAGE sql
 STABLE
AS $function$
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
$function$;

CREATE OR REPLACE FUNCTION drumbeat.may_send(campaign bigint, at timestamp with time zone, deployed_as text)
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE
AS $function$
BEGIN
    RETURN EXISTS (SELECT FROM drumbeat.campaigns c, drumbeat.installation i
        WHERE c.id = campaign AND c.enabled AND (c.expires_at IS NULL OR c.expires_at > at)
            AND i.deployment = deployed_as AND i.last_tick_at >= at - interval '1 hour');
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.outcome_of(state text)
 RETURNS text
 LANGUAGE sql
 IMMUTABLE
AS $function$
    SELECT CASE WHEN state IN ('waiting', 'queued', 'sending') THEN 'pending' ELSE state END
$function$;

CREATE OR REPLACE FUNCTION drumbeat.outcomes(run_id bigint)
 RETURNS TABLE(user_id text, outcome text, reason text, at timestamp with time zone)
 LANGUAGE sql
 STABLE
AS $function$
    SELECT person.* FROM drumbeat.batches b, LATERAL (
        SELECT unnest(drumbeat.without(b.user_ids, b.skipped_ids)), drumbeat.outcome_of(b.state),
               coalesce(b.reason, 'waiting'), b.closed_at
        UNION ALL
        SELECT unnest(b.skipped_ids), 'skipped', unnest(b.skipped_reasons), b.skipped_at
    ) person
    WHERE b.run_id = outcomes.run_id
$function$;

CREATE OR REPLACE FUNCTION drumbeat.pseudonyms_since(seen pg_snapshot, most integer)
 RETURNS SETOF uuid
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.refusals(asked uuid[], on_channel text, on_topic text, OUT suppressed uuid[], OUT unsubscribed uuid[])
 RETURNS record
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.reschedule()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    INSERT INTO drumbeat.schedules (campaign_id, since, due_at) VALUES (NEW.id, now(), 'epoch')
    ON CONFLICT (campaign_id) DO UPDATE SET since = excluded.since, due_at = excluded.due_at;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.run_of_call(id text)
 RETURNS bigint
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
AS $function$
BEGIN
    RETURN (SELECT run_id FROM drumbeat.batches WHERE call_id = run_of_call.id LIMIT 1);
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.shard_of(mark bigint, audience bigint)
 RETURNS integer
 LANGUAGE sql
 IMMUTABLE
AS $function$ SELECT ((mark >> 3) % (1 + audience / 50))::integer $function$;

CREATE OR REPLACE FUNCTION drumbeat.sort_key(id text)
 RETURNS text
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN id ~ '^[0123456789]{1,19}$' THEN lpad(id, 19, '0') ELSE id END
$function$;

CREATE OR REPLACE FUNCTION drumbeat.tally(run bigint)
 RETURNS TABLE(sent bigint, skipped bigint, failed bigint, unknown bigint, pending bigint)
 LANGUAGE sql
 STABLE STRICT SECURITY DEFINER ROWS 1
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
    SELECT coalesce(sum(size) FILTER (WHERE state = 'sent'), 0),
           coalesce(sum(size) FILTER (WHERE state = 'skipped'), 0) + coalesce(sum(b.skipped), 0),
           coalesce(sum(size) FILTER (WHERE state = 'failed'), 0),
           coalesce(sum(size) FILTER (WHERE state = 'unknown'), 0),
           coalesce(sum(size) FILTER (WHERE state IN ('waiting', 'queued', 'sending')), 0)
    FROM drumbeat.batches b WHERE run_id = run
$function$;

CREATE OR REPLACE FUNCTION drumbeat.without(ids text[], others text[])
 RETURNS text[]
 LANGUAGE plpgsql
 IMMUTABLE
AS $function$
BEGIN
    IF cardinality(others) = 0 THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(SELECT id FROM unnest(ids) WITH ORDINALITY AS t (id, place)
                 WHERE id NOT IN (SELECT unnest(others)) ORDER BY place);
END $function$;

--
-- Views
--

CREATE VIEW drumbeat.run_status AS
 WITH live AS MATERIALIZED (
         SELECT r_1.id,
            r_1.lane,
            r_1.state,
            COALESCE(c.priority, 0) AS priority,
            t.sent,
            t.skipped,
            t.failed,
            t.unknown,
            t.pending,
                CASE
                    WHEN r_1.seconds_each > l_1.seconds_each THEN 0::bigint
                    ELSE t.pending
                END AS competing,
                CASE r_1.canary
                    WHEN 'sending'::text THEN now()
                    WHEN 'waiting'::text THEN r_1.canary_sent_at
                    ELSE NULL::timestamp with time zone
                END + c.canary_wait AS canary_ends,
            ( SELECT max(batches.not_before) AS max
                   FROM drumbeat.batches
                  WHERE batches.run_id = r_1.id AND batches.state = 'waiting'::text AND batches.reason = 'quiet_hours'::text) AS quiet_ends,
            ( SELECT max(now() + '00:00:01'::interval * LEAST('10000000000'::numeric::double precision, ((d.call ->> 'seconds_each'::text)::double precision) * (( SELECT COALESCE(sum(batches.size), 0::bigint) AS "coalesce"
                           FROM drumbeat.batches
                          WHERE batches.run_id = r_1.id AND batches.domain = d.paced AND batches.state = 'waiting'::text))::double precision)) AS max
                   FROM jsonb_each(l_1.domain_calls) d(paced, call)) AS domains_end
           FROM drumbeat.runs r_1
             JOIN drumbeat.lanes l_1 ON l_1.name = r_1.lane
             LEFT JOIN drumbeat.campaigns c ON c.id = r_1.campaign_id,
            LATERAL drumbeat.tally(r_1.id) t(sent, skipped, failed, unknown, pending)
          WHERE r_1.finished_at IS NULL
        ), queue AS (
         SELECT live_1.id,
            sum(live_1.competing) OVER (PARTITION BY live_1.lane ORDER BY live_1.priority DESC, live_1.competing) + (live_1.competing * (count(*) OVER equals - count(*) OVER (equals ORDER BY live_1.competing)))::numeric AS ahead
           FROM live live_1
          WHERE live_1.state = 'sending'::text
          WINDOW equals AS (PARTITION BY live_1.lane, live_1.priority)
        )
 SELECT r.id AS run_id,
    r.campaign,
    r.scheduled_for,
    r.state,
    COALESCE(r.audience, 0::bigint) AS audience,
    COALESCE(live.sent, r.sent) AS sent,
    COALESCE(live.skipped, r.skipped) AS skipped,
    COALESCE(live.failed, r.failed) AS failed,
    COALESCE(live.unknown, r.unknown) AS unknown,
    COALESCE(live.pending, 0::bigint) AS pending,
    r.started_at,
    r.finished_at,
        CASE
            WHEN r.state = 'sending'::text AND live.pending > 0 AND NOT l.probing THEN GREATEST(live.quiet_ends, live.domains_end, GREATEST(now(), l.held_until, live.canary_ends) + '00:00:01'::interval * LEAST('10000000000'::numeric::double precision, GREATEST(live.pending::double precision * r.seconds_each,
            CASE
                WHEN l.seconds_each > 0::double precision THEN queue.ahead::double precision * l.seconds_each
                WHEN live.sent > 0 AND r.canary IS NULL THEN (live.pending::numeric * EXTRACT(epoch FROM now() - r.started_at) / live.sent::numeric)::double precision
                ELSE 0::double precision
            END)))
            ELSE NULL::timestamp with time zone
        END AS eta,
        CASE
            WHEN r.state = 'sending'::text AND (l.probing OR l.held_until > now()) THEN 'the lane is held: '::text || l.hold_reason
            WHEN r.state = 'sending'::text AND r.canary = 'sending'::text THEN 'the canary is going out'::text
            WHEN r.state = 'sending'::text AND r.canary = 'waiting'::text AND live.pending > 0 THEN 'the canary is out, and the rest wait until '::text || to_char((live.canary_ends AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD HH24:MI:SS "UTC"'::text)
            ELSE r.detail
        END AS detail
   FROM drumbeat.runs r
     LEFT JOIN drumbeat.lanes l ON l.name = r.lane
     LEFT JOIN live ON live.id = r.id
     LEFT JOIN queue ON queue.id = r.id;

CREATE VIEW drumbeat.preferences AS
 SELECT choices.user_id,
    NULLIF(choices.channel, ''::text) AS channel,
    NULLIF(choices.topic, ''::text) AS topic,
    choices.wanted,
    choices.changed_at
   FROM drumbeat.choices
  WHERE choices.user_id IS NOT NULL;

CREATE VIEW drumbeat.run_delivery AS
 SELECT r.id AS run_id,
    counts.delivered,
    counts.bounced,
    counts.undelivered,
    counts.complained,
    counts.unsubscribed,
    counts.opened,
    counts.clicked
   FROM drumbeat.runs r,
    LATERAL ( SELECT COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 1), 0::numeric)::bigint AS delivered,
            COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 2), 0::numeric)::bigint AS bounced,
            COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 3), 0::numeric)::bigint AS undelivered,
            COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 4), 0::numeric)::bigint AS complained,
            COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 5), 0::numeric)::bigint AS unsubscribed,
            COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 6), 0::numeric)::bigint AS opened,
            COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 7), 0::numeric)::bigint AS clicked
           FROM drumbeat.fate_counts
          WHERE fate_counts.run_id = r.id) counts;

CREATE VIEW drumbeat.source_status AS
 SELECT s.name AS source,
    c.baseline_at,
    c.worked_at AS crawled_at,
    ( SELECT count(*) AS count
           FROM drumbeat.pages
          WHERE pages.crawl_id = c.id AND pages.place = 0) AS waiting,
    ( SELECT count(*) AS count
           FROM drumbeat.news
          WHERE news.source = s.name) AS news,
        CASE
            WHEN c.trouble IS NOT NULL THEN c.trouble
            WHEN c.over_pages THEN 'it has more pages than max_pages'::text
            WHEN c.over_depth THEN 'it has pages beyond max_depth'::text
            ELSE NULL::text
        END AS detail
   FROM drumbeat.sources s
     LEFT JOIN drumbeat.crawls c ON c.source = s.name;

--
-- Triggers
--

CREATE TRIGGER schedule_changed AFTER UPDATE ON drumbeat.campaigns FOR EACH ROW WHEN (old.send_at IS DISTINCT FROM new.send_at OR old.cron IS DISTINCT FROM new.cron OR old.timezone IS DISTINCT FROM new.timezone OR old.enabled IS DISTINCT FROM new.enabled OR old.expires_at IS DISTINCT FROM new.expires_at) EXECUTE FUNCTION drumbeat.reschedule();

CREATE TRIGGER schedule_new AFTER INSERT ON drumbeat.campaigns FOR EACH ROW EXECUTE FUNCTION drumbeat.reschedule();
