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
-- Sequences
--

CREATE SEQUENCE drumbeat.ticket_places;

--
-- Functions that tables use
--

CREATE OR REPLACE FUNCTION drumbeat.are_accounts(names text[])
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT array_ndims(names) IS NOT DISTINCT FROM 1 AND array_lower(names, 1) = 1 AND cardinality(names) <= 20
        AND cardinality(names) = (SELECT count(DISTINCT name) FROM unnest(names) name WHERE name ~ '^[a-z][a-z0-9_]{0,31}$')
$function$;

CREATE OR REPLACE FUNCTION drumbeat.are_headers(headers jsonb)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN jsonb_typeof(headers) = 'object' THEN (
        SELECT count(*) <= 10 AND count(*) = count(*) FILTER (
            WHERE jsonb_typeof(h.value) = 'string' AND length(h.key || (h.value #>> '{}')) <= 996 AND h.key || (h.value #>> '{}') !~ '[\r\n]')
        FROM jsonb_each(headers) h) ELSE false END
$function$;

CREATE OR REPLACE FUNCTION drumbeat.are_prefixes_by_locale(prefixes jsonb)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN jsonb_typeof(prefixes) = 'object' THEN (
        SELECT count(*) <= 200 AND count(*) = count(DISTINCT lower(replace(p.key, '_', '-'))) FILTER (
            WHERE p.key ~ '^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,4}$' AND jsonb_typeof(p.value) = 'string'
                AND length(p.value #>> '{}') <= 100 AND p.value #>> '{}' !~ '[\x01-\x1f\x7f]')
        FROM jsonb_each(prefixes) p) ELSE false END
$function$;

CREATE OR REPLACE FUNCTION drumbeat.are_tags(tags text[])
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT coalesce(array_ndims(tags), 1) = 1 AND count(*) <= 3 AND count(*) = count(*) FILTER (WHERE length(tag) BETWEEN 1 AND 128)
    FROM unnest(tags) tag
$function$;

CREATE OR REPLACE FUNCTION drumbeat.are_texts_by_locale(texts jsonb)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN jsonb_typeof(texts) = 'object' THEN NOT EXISTS (
        SELECT FROM jsonb_each(texts) t
        WHERE t.key !~ '^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*$' OR jsonb_typeof(coalesce(t.value -> 'body', t.value)) <> 'string') ELSE false END
$function$;

CREATE OR REPLACE FUNCTION drumbeat.are_titles_by_locale(titles jsonb)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN jsonb_typeof(titles) = 'object' THEN (
        SELECT count(*) <= 200 AND count(*) = count(DISTINCT lower(replace(t.key, '_', '-'))) FILTER (
            WHERE t.key ~ '^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,4}$' AND jsonb_typeof(t.value) = 'string'
                AND length(t.value #>> '{}') <= 200 AND btrim(t.value #>> '{}') <> '')
        FROM jsonb_each(titles) t) ELSE false END
$function$;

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

CREATE OR REPLACE FUNCTION drumbeat.are_variants(value jsonb)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE STRICT
AS $function$
    SELECT CASE WHEN jsonb_typeof(value) <> 'object' THEN false ELSE (
        SELECT count(*) BETWEEN 1 AND 10 AND bool_and(CASE WHEN name !~ '^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$' OR lower(name) = 'holdout' OR jsonb_typeof(fields) <> 'object' THEN false
            ELSE drumbeat.are_translations(jsonb_build_object('en', fields - 'translations' - 'data'))
                AND drumbeat.are_translations(nullif(fields -> 'translations', 'null')) IS NOT FALSE AND drumbeat.is_data(nullif(fields -> 'data', 'null')) IS NOT FALSE END)
        FROM jsonb_each(value) AS v (name, fields)) END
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

CREATE TABLE drumbeat.partials (
    name         text NOT NULL,
    body         text NOT NULL,
    translations jsonb,

    CONSTRAINT partials_pkey
        PRIMARY KEY (name),
    CONSTRAINT "body must be at most 2 MiB"
        CHECK (octet_length(body) <= 2097152),
    CONSTRAINT "name must be one line of 1 to 200 characters, with no quote"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f"''\\]'::text),
    CONSTRAINT "translations must be at most 8 MiB"
        CHECK (octet_length(translations::text) <= 8388608),
    CONSTRAINT "translations must map a locale to its body"
        CHECK (drumbeat.are_texts_by_locale(translations))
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
    layout       text,
    attachments  text[],
    accounts     text[],
    tags         text[],
    headers      jsonb,

    CONSTRAINT templates_pkey
        PRIMARY KEY (name),
    CONSTRAINT "layout must name a row of drumbeat.partials"
        FOREIGN KEY (layout) REFERENCES drumbeat.partials(name) ON UPDATE CASCADE,
    CONSTRAINT "accounts must be 1 to 20 different names, in lower case"
        CHECK (drumbeat.are_accounts(accounts)),
    CONSTRAINT "attachments must list up to 20 names, for an email"
        CHECK (attachments IS NULL OR channel = 'email'::text AND cardinality(attachments) <= 20 AND array_position(attachments, NULL::text) IS NULL),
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
    CONSTRAINT "headers must map up to 10 names to one line each, for an email"
        CHECK (headers IS NULL OR channel = 'email'::text AND drumbeat.are_headers(headers)),
    CONSTRAINT "html_body must be at most 2 MiB"
        CHECK (octet_length(html_body) <= 2097152),
    CONSTRAINT "name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'::text),
    CONSTRAINT "push and sms take text_body, and no html_body"
        CHECK ((channel <> ALL (ARRAY['push'::text, 'sms'::text])) OR COALESCE(text_body, ''::text) <> ''::text AND COALESCE(html_body, ''::text) = ''::text),
    CONSTRAINT "subject must be one line of at most 998 characters"
        CHECK (length(subject) <= 998 AND subject !~ '[\r\n]'::text),
    CONSTRAINT "tags must list up to 3 of 1 to 128 characters, for an email"
        CHECK (tags IS NULL OR channel = 'email'::text AND drumbeat.are_tags(tags)),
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

CREATE TABLE drumbeat.segments (
    name         text NOT NULL,
    description  text,
    audience_sql text NOT NULL,

    CONSTRAINT segments_pkey
        PRIMARY KEY (name),
    CONSTRAINT "audience_sql must be one statement of at most 1 MiB"
        CHECK (btrim(audience_sql) <> ''::text AND octet_length(audience_sql) <= 1048576),
    CONSTRAINT "description must be at most 1000 characters"
        CHECK (length(description) <= 1000),
    CONSTRAINT "name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'::text)
);

CREATE TABLE drumbeat.campaigns (
    id                      bigint NOT NULL GENERATED BY DEFAULT AS IDENTITY,
    name                    text NOT NULL,
    audience_sql            text,
    list                    text,
    topic                   text NOT NULL,
    channel                 text NOT NULL DEFAULT 'email'::text,
    from_address            text,
    reply_to                text,
    subject                 text,
    text_body               text,
    html_body               text,
    provider_template       text,
    provider_variables      text[],
    template                text,
    translations            jsonb,
    send_at                 timestamp with time zone,
    cron                    text,
    timezone                text NOT NULL DEFAULT 'UTC'::text,
    enabled                 boolean NOT NULL DEFAULT true,
    priority                integer NOT NULL DEFAULT 0,
    pace                    text,
    max_audience            bigint,
    expires_at              timestamp with time zone,
    once_per                interval,
    only_if                 text,
    on_unknown              text NOT NULL DEFAULT 'hold'::text,
    created_at              timestamp with time zone NOT NULL DEFAULT now(),
    quiet_hours             text,
    canary                  integer,
    canary_wait             interval NOT NULL DEFAULT '01:00:00'::interval,
    max_bounce_percent      double precision NOT NULL DEFAULT 5,
    max_complaint_percent   double precision NOT NULL DEFAULT 0.3,
    track_opens             boolean,
    track_clicks            boolean,
    data                    jsonb,
    source                  text,
    needs_approval          boolean NOT NULL DEFAULT false,
    check_links             boolean NOT NULL DEFAULT false,
    check_links_every       interval NOT NULL DEFAULT '00:30:00'::interval,
    layout                  text,
    attachments             text[],
    accounts                text[],
    tags                    text[],
    headers                 jsonb,
    max_undelivered_percent double precision NOT NULL DEFAULT 10,
    follows                 text,
    follow_after            interval,
    follow_if               text,
    local_time              time without time zone,
    variants                jsonb,
    test_percent            double precision,
    test_wait               interval NOT NULL DEFAULT '04:00:00'::interval,
    winner_by               text,
    holdout_percent         double precision,
    goal_sql                text,
    goal_window             interval NOT NULL DEFAULT '7 days'::interval,
    segment                 text,

    CONSTRAINT campaigns_pkey
        PRIMARY KEY (id),
    CONSTRAINT campaigns_name_key
        UNIQUE (name),
    CONSTRAINT "follows must name a campaign, which stays while it is followed"
        FOREIGN KEY (follows) REFERENCES drumbeat.campaigns(name) ON UPDATE CASCADE,
    CONSTRAINT "layout must name a row of drumbeat.partials"
        FOREIGN KEY (layout) REFERENCES drumbeat.partials(name) ON UPDATE CASCADE,
    CONSTRAINT "segment must name a row of drumbeat.segments"
        FOREIGN KEY (segment) REFERENCES drumbeat.segments(name) ON UPDATE CASCADE,
    CONSTRAINT "source must name a row of drumbeat.sources"
        FOREIGN KEY (source) REFERENCES drumbeat.sources(name) ON UPDATE CASCADE,
    CONSTRAINT "template must name a row of drumbeat.templates"
        FOREIGN KEY (template) REFERENCES drumbeat.templates(name) ON UPDATE CASCADE,
    CONSTRAINT "accounts must be 1 to 20 different names, in lower case"
        CHECK (drumbeat.are_accounts(accounts)),
    CONSTRAINT "attachments must list up to 20 names, for an email"
        CHECK (attachments IS NULL OR channel = 'email'::text AND cardinality(attachments) <= 20 AND array_position(attachments, NULL::text) IS NULL),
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
    CONSTRAINT "follow_after and follow_if are for a campaign with follows"
        CHECK (follows IS NOT NULL OR num_nonnulls(follow_after, follow_if) = 0),
    CONSTRAINT "follow_after must be from zero to 10 years"
        CHECK (follow_after >= '00:00:00'::interval AND follow_after <= '10 years'::interval),
    CONSTRAINT "follow_if must be opened, clicked, not_opened or not_clicked"
        CHECK (follow_if = ANY (ARRAY['opened'::text, 'clicked'::text, 'not_opened'::text, 'not_clicked'::text])),
    CONSTRAINT "from_address must be one line of at most 500 characters"
        CHECK (length(from_address) <= 500 AND from_address !~ '[\r\n]'::text),
    CONSTRAINT "give audience_sql or list, not both"
        CHECK (num_nonnulls(follows, segment) > 0 OR (COALESCE(audience_sql, ''::text) <> ''::text) <> (COALESCE(list, ''::text) <> ''::text)),
    CONSTRAINT "give from_address and subject, or a template"
        CHECK (channel <> 'email'::text OR num_nonnulls(provider_template, template, variants) > 0 OR COALESCE(from_address, ''::text) <> ''::text AND COALESCE(subject, ''::text) <> ''::text),
    CONSTRAINT "give one of: the bodies, template or provider_template"
        CHECK (num_nonnulls(NULLIF(concat(text_body, html_body), ''::text), template, provider_template) >=
        CASE
            WHEN channel = 'webhook'::text AND data IS NOT NULL OR variants IS NOT NULL THEN 0
            ELSE 1
        END AND num_nonnulls(NULLIF(concat(text_body, html_body), ''::text), template, provider_template) <= 1),
    CONSTRAINT "give send_at or cron, not both"
        CHECK (send_at IS NULL OR cron IS NULL),
    CONSTRAINT "goal_sql must be one statement of at most 1 MiB"
        CHECK (btrim(goal_sql) <> ''::text AND octet_length(goal_sql) <= 1048576),
    CONSTRAINT "goal_window must be above zero and at most 1 year"
        CHECK (goal_window > '00:00:00'::interval AND goal_window <= '1 year'::interval),
    CONSTRAINT "headers must map up to 10 names to one line each, for an email"
        CHECK (headers IS NULL OR channel = 'email'::text AND drumbeat.are_headers(headers)),
    CONSTRAINT "holdout_percent must be from 0 to below 100"
        CHECK (holdout_percent >= 0::double precision AND holdout_percent < 100::double precision),
    CONSTRAINT "html_body must be at most 2 MiB"
        CHECK (octet_length(html_body) <= 2097152),
    CONSTRAINT "list must be at most 200 characters"
        CHECK (length(list) <= 200),
    CONSTRAINT "local_time must be a whole minute from 00:00 to 23:59"
        CHECK (local_time < '24:00:00'::time without time zone AND EXTRACT(second FROM local_time) = 0::numeric),
    CONSTRAINT "max_audience must not be negative"
        CHECK (max_audience >= 0),
    CONSTRAINT "max_bounce_percent must be from 0 to 100"
        CHECK (max_bounce_percent >= 0::double precision AND max_bounce_percent <= 100::double precision),
    CONSTRAINT "max_complaint_percent must be from 0 to 100"
        CHECK (max_complaint_percent >= 0::double precision AND max_complaint_percent <= 100::double precision),
    CONSTRAINT "max_undelivered_percent must be from 0 to 100"
        CHECK (max_undelivered_percent >= 0::double precision AND max_undelivered_percent <= 100::double precision),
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
    CONSTRAINT "tags must list up to 3 of 1 to 128 characters, for an email"
        CHECK (tags IS NULL OR channel = 'email'::text AND drumbeat.are_tags(tags)),
    CONSTRAINT "test_percent and winner_by need variants, and no follows"
        CHECK (COALESCE(test_percent, 100::double precision) = 100::double precision AND winner_by IS NULL OR variants IS NOT NULL AND follows IS NULL),
    CONSTRAINT "test_percent must be above 0 and at most 100"
        CHECK (test_percent > 0::double precision AND test_percent <= 100::double precision),
    CONSTRAINT "test_wait must be above zero and at most 30 days"
        CHECK (test_wait > '00:00:00'::interval AND test_wait <= '30 days'::interval),
    CONSTRAINT "text_body must be at most 2 MiB"
        CHECK (octet_length(text_body) <= 2097152),
    CONSTRAINT "topic must be one line of 1 to 200 characters"
        CHECK (btrim(topic) <> ''::text AND length(topic) <= 200 AND topic !~ '[\x01-\x1f\x7f]'::text),
    CONSTRAINT "translations must be at most 8 MiB"
        CHECK (octet_length(translations::text) <= 8388608),
    CONSTRAINT "translations must map a locale to its subject and bodies"
        CHECK (drumbeat.are_translations(translations)),
    CONSTRAINT "variants must be at most 8 MiB"
        CHECK (octet_length(variants::text) <= 8388608),
    CONSTRAINT "variants must map 1 to 10 short names to subject and bodies"
        CHECK (drumbeat.are_variants(variants)),
    CONSTRAINT "winner_by must be clicked, opened or, with goal_sql, goal"
        CHECK ((winner_by = ANY (ARRAY['clicked'::text, 'opened'::text])) OR winner_by = 'goal'::text AND goal_sql IS NOT NULL),
    CONSTRAINT "with follows, leave out audience_sql, list, source and schedule"
        CHECK (follows IS NULL OR num_nonnulls(NULLIF(audience_sql, ''::text), NULLIF(list, ''::text), source, send_at, cron) = 0),
    CONSTRAINT "with segment, leave out audience_sql, list and follows"
        CHECK (segment IS NULL OR num_nonnulls(NULLIF(audience_sql, ''::text), NULLIF(list, ''::text), follows) = 0),
    CONSTRAINT "with template, leave out subject and translations"
        CHECK (template IS NULL OR num_nonnulls(subject, translations) = 0)
);
CREATE INDEX campaigns_following ON drumbeat.campaigns USING btree (follows) WHERE follows IS NOT NULL;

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
    singleton          boolean NOT NULL DEFAULT true,
    events_secret      text NOT NULL,
    deployment         text,
    last_tick_at       timestamp with time zone,
    clock_offset       interval NOT NULL DEFAULT '00:00:00'::interval,
    domain_paces       jsonb,
    set_back_from      timestamp with time zone,
    event_types        text[] NOT NULL DEFAULT '{}'::text[],
    event_destinations text[] NOT NULL DEFAULT '{}'::text[],

    CONSTRAINT installation_pkey
        PRIMARY KEY (singleton),
    CONSTRAINT installation_singleton_check
        CHECK (singleton)
);

CREATE TABLE drumbeat.lanes (
    name            text NOT NULL,
    next_call_at    timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    seconds_each    double precision NOT NULL DEFAULT 0,
    held_until      timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    hold_reason     text NOT NULL DEFAULT ''::text,
    probing         boolean NOT NULL DEFAULT false,
    opened_at       timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    faults          integer NOT NULL DEFAULT 0,
    call_limit      integer NOT NULL DEFAULT 0,
    limited_at      timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    turns           bigint NOT NULL DEFAULT 0,
    domain_calls    jsonb NOT NULL DEFAULT '{}'::jsonb,
    configured_pace text,
    pace            text,
    paced_size      integer NOT NULL DEFAULT 1000,
    held_for        interval NOT NULL DEFAULT '00:00:00'::interval,
    accounts        jsonb NOT NULL DEFAULT '{}'::jsonb,

    CONSTRAINT lanes_pkey
        PRIMARY KEY (name)
);

CREATE TABLE drumbeat.runs (
    id                   bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    campaign_id          bigint,
    campaign             text NOT NULL,
    lane                 text NOT NULL,
    scheduled_for        timestamp with time zone NOT NULL,
    state                text NOT NULL,
    detail               text,
    disabled             boolean NOT NULL DEFAULT false,
    definition           jsonb,
    revision             integer NOT NULL DEFAULT 0,
    snapshot_attempts    integer NOT NULL DEFAULT 0,
    snapshot_due_at      timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    last_turn            bigint NOT NULL DEFAULT 0,
    paced_at             timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    paced_size           integer NOT NULL DEFAULT 0,
    seconds_each         double precision NOT NULL DEFAULT 0,
    steered_at           timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    doubted_since        timestamp with time zone,
    audience             bigint,
    sent                 bigint NOT NULL DEFAULT 0,
    skipped              bigint NOT NULL DEFAULT 0,
    failed               bigint NOT NULL DEFAULT 0,
    unknown              bigint NOT NULL DEFAULT 0,
    started_at           timestamp with time zone,
    finished_at          timestamp with time zone,
    has_results          boolean NOT NULL DEFAULT false,
    pruned               boolean NOT NULL DEFAULT false,
    canary               text,
    canary_sent_at       timestamp with time zone,
    braked               boolean NOT NULL DEFAULT false,
    accepted_sent        bigint NOT NULL DEFAULT 0,
    accepted_bounced     bigint NOT NULL DEFAULT 0,
    accepted_complained  bigint NOT NULL DEFAULT 0,
    awaits               text,
    awaits_since         timestamp with time zone,
    links_checked_at     timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    pauses               jsonb NOT NULL DEFAULT '[]'::jsonb,
    priority             integer NOT NULL DEFAULT 0,
    paced_by             text,
    screen_time          interval NOT NULL DEFAULT '00:00:00'::interval,
    call_time            interval NOT NULL DEFAULT '00:00:00'::interval,
    screened_out         double precision NOT NULL DEFAULT 0,
    slow_at              timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    setbacks             integer NOT NULL DEFAULT 0,
    advice               text,
    call_bytes           integer NOT NULL DEFAULT 0,
    refused_alone        integer NOT NULL DEFAULT 0,
    snapshot_slow_since  timestamp with time zone,
    trimmed              boolean NOT NULL DEFAULT false,
    emptied              boolean NOT NULL DEFAULT false,
    indexed              boolean NOT NULL DEFAULT false,
    audience_columns     text[],
    has_extras           boolean NOT NULL DEFAULT false,
    values_trimmed_to    text COLLATE "C" DEFAULT ''::text,
    passed_over          jsonb NOT NULL DEFAULT '{}'::jsonb,
    refusals             jsonb NOT NULL DEFAULT '{}'::jsonb,
    accepted_undelivered bigint NOT NULL DEFAULT 0,
    overlaps_from        timestamp with time zone,
    local_from           timestamp with time zone,
    unreported           boolean NOT NULL DEFAULT false,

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
CREATE INDEX runs_by_name ON drumbeat.runs USING btree (campaign, scheduled_for);
CREATE INDEX runs_in_turn ON drumbeat.runs USING btree (lane, priority DESC, last_turn, id) WHERE state = 'sending'::text;
CREATE INDEX runs_to_empty ON drumbeat.runs USING btree (finished_at) WHERE trimmed AND NOT emptied;
CREATE INDEX runs_to_prune ON drumbeat.runs USING btree (finished_at) WHERE audience IS NOT NULL AND NOT pruned;
CREATE INDEX runs_to_trim ON drumbeat.runs USING btree (finished_at) WHERE finished_at IS NOT NULL AND NOT trimmed;
CREATE INDEX runs_unfinished ON drumbeat.runs USING btree (campaign_id) WHERE finished_at IS NULL;
CREATE INDEX runs_unindexed ON drumbeat.runs USING btree (campaign_id, COALESCE(finished_at, 'infinity'::timestamp with time zone)) WHERE NOT indexed;
CREATE INDEX runs_unindexed_by_name ON drumbeat.runs USING btree (campaign, COALESCE(finished_at, 'infinity'::timestamp with time zone)) WHERE NOT indexed;
CREATE INDEX runs_unreported ON drumbeat.runs USING btree (finished_at) WHERE unreported;
CREATE INDEX runs_with_extras ON drumbeat.runs USING btree (id) WHERE has_extras;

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
    turn            bigint NOT NULL DEFAULT 0,
    locale          text,
    reach_index_id  bigint,
    id_bloom        bigint[],
    account         text,
    variant         text NOT NULL DEFAULT ''::text,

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
CREATE INDEX batches_by_bounds ON drumbeat.batches USING btree (high_id, low_id);
CREATE INDEX batches_by_call ON drumbeat.batches USING btree (call_id) WHERE call_id IS NOT NULL;
CREATE INDEX batches_by_run ON drumbeat.batches USING btree (run_id);
CREATE INDEX batches_due ON drumbeat.batches USING btree (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX batches_in_waves ON drumbeat.batches USING btree (run_id, not_before, id) WHERE state = 'waiting'::text AND reason = 'local_time'::text;
CREATE INDEX batches_quiet ON drumbeat.batches USING btree (run_id, not_before, id) WHERE state = 'waiting'::text AND reason = 'quiet_hours'::text;
CREATE INDEX batches_reached ON drumbeat.batches USING spgist (drumbeat.id_range(low_id, high_id, '[]'::text)) WHERE state = ANY (ARRAY['sent'::text, 'unknown'::text]);
CREATE INDEX batches_to_join ON drumbeat.batches USING btree (run_id, not_before, domain, locale, size) WHERE state = 'waiting'::text AND locale IS NOT NULL;
CREATE INDEX batches_to_retry ON drumbeat.batches USING btree (not_before) WHERE (state = ANY (ARRAY['waiting'::text, 'queued'::text])) AND not_before > '1970-01-01 00:00:00+00'::timestamp with time zone AND (reason <> ALL (ARRAY['quiet_hours'::text, 'local_time'::text, 'canary'::text, 'test_wait'::text]));
CREATE INDEX batches_unindexed ON drumbeat.batches USING btree (run_id, high_id, low_id) WHERE ((state = ANY (ARRAY['sent'::text, 'unknown'::text])) OR reason = 'holdout'::text) AND reach_index_id IS NULL AND called_at IS NOT NULL;
CREATE INDEX batches_waiting ON drumbeat.batches USING btree (run_id, domain, id) WHERE state = 'waiting'::text;

CREATE TABLE drumbeat.timeline (
    id       bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    lane     text NOT NULL,
    run_id   bigint,
    step     text NOT NULL,
    began_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    detail   text NOT NULL,
    account  text NOT NULL DEFAULT ''::text,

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
    about       uuid[],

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
    renewed_at timestamp with time zone NOT NULL DEFAULT now(),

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
    renewed_at timestamp with time zone,

    CONSTRAINT choices_pkey
        PRIMARY KEY (pseudonym, channel, topic)
);
CREATE INDEX choices_by_transaction ON drumbeat.choices USING btree (added_by);

CREATE TABLE drumbeat.topics (
    name             text NOT NULL,
    title            text,
    title_ko         text,
    listed           boolean NOT NULL DEFAULT true,
    titles           jsonb,
    accounts         text[],
    opt_in           boolean NOT NULL DEFAULT false,
    only_if          text,
    quiet_hours      text,
    timezone         text,
    subject_prefix   text,
    subject_prefixes jsonb,

    CONSTRAINT topics_pkey
        PRIMARY KEY (name),
    CONSTRAINT "a title must be 1 to 200 characters"
        CHECK (length(title) >= 1 AND length(title) <= 200 AND length(title_ko) >= 1 AND length(title_ko) <= 200),
    CONSTRAINT "accounts must be 1 to 20 different names, in lower case"
        CHECK (drumbeat.are_accounts(accounts)),
    CONSTRAINT "name must be in lower case, with no space around it"
        CHECK (name = lower(btrim(name))),
    CONSTRAINT "only_if must be at most 64 KiB"
        CHECK (octet_length(only_if) <= 65536),
    CONSTRAINT "quiet_hours must be two times of day, such as 21:00-08:00"
        CHECK (quiet_hours ~ '^ {0,9}([01]?[0-9]|2[0-3]):[0-5][0-9] {0,9}[-–~] {0,9}(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00) {0,9}$'::text),
    CONSTRAINT "service cannot be opt_in, since nobody can choose about it"
        CHECK (name <> 'service'::text OR NOT opt_in),
    CONSTRAINT "subject_prefix must be one line of at most 100 characters"
        CHECK (length(subject_prefix) <= 100 AND subject_prefix !~ '[\x01-\x1f\x7f]'::text),
    CONSTRAINT "subject_prefixes must map each locale to one short line"
        CHECK (drumbeat.are_prefixes_by_locale(subject_prefixes)),
    CONSTRAINT "timezone must be 1 to 64 characters"
        CHECK (length(timezone) >= 1 AND length(timezone) <= 64),
    CONSTRAINT "titles must map each locale to a title of 1 to 200 characters"
        CHECK (drumbeat.are_titles_by_locale(titles))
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
    waits_since  timestamp with time zone,
    account      text,
    send_at      timestamp with time zone,
    due_since    timestamp with time zone,
    life         interval,
    fallback     text[],
    tried        jsonb,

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
CREATE INDEX notifications_called ON drumbeat.notifications USING btree (due_at) WHERE due_at IS NOT NULL AND (state = ANY (ARRAY['sending'::text, 'unknown'::text]));
CREATE INDEX notifications_expiring ON drumbeat.notifications USING btree (expires_at) WHERE due_at IS NOT NULL;
CREATE INDEX notifications_in_doubt ON drumbeat.notifications USING btree (call_id) WHERE call_id IS NOT NULL AND state <> 'sent'::text;
CREATE INDEX notifications_open ON drumbeat.notifications USING btree (channel, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX notifications_pending ON drumbeat.notifications USING btree (channel, template, due_at) WHERE state = 'pending'::text;
CREATE INDEX notifications_scheduled ON drumbeat.notifications USING btree (not_before) WHERE due_at = 'infinity'::timestamp with time zone;

CREATE TABLE drumbeat.keys (
    id          text NOT NULL,
    name        text NOT NULL,
    secret_hash bytea NOT NULL,
    role        text NOT NULL,
    rate        text NOT NULL,
    created_at  timestamp with time zone NOT NULL,
    revoked_at  timestamp with time zone,
    may_address boolean NOT NULL DEFAULT false,
    templates   text[],

    CONSTRAINT keys_pkey
        PRIMARY KEY (id),
    CONSTRAINT "a key has templates if, and only if, its role is limited"
        CHECK ((templates IS NOT NULL) = (role = 'limited'::text)),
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
    name          text NOT NULL,
    ready_at      timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,
    turn          bigint NOT NULL DEFAULT 0,
    crawl_delay   interval NOT NULL DEFAULT '00:00:00'::interval,
    down          boolean NOT NULL DEFAULT false,
    wait_began_at timestamp with time zone NOT NULL DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone,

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
    set_cookie    boolean NOT NULL DEFAULT false,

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

CREATE TABLE drumbeat.reach_indexes (
    id          bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    campaign_id bigint,
    campaign    text NOT NULL,

    CONSTRAINT reach_indexes_pkey
        PRIMARY KEY (id),
    CONSTRAINT reach_indexes_campaign_id_fkey
        FOREIGN KEY (campaign_id) REFERENCES drumbeat.campaigns(id) ON UPDATE CASCADE ON DELETE SET NULL
);

CREATE TABLE drumbeat.reached (
    index_id  bigint NOT NULL,
    called_at timestamp with time zone NOT NULL,
    user_id   text COLLATE "C" NOT NULL,

    CONSTRAINT reached_pkey
        PRIMARY KEY (index_id, user_id)
) WITH (fillfactor=90);

CREATE TABLE drumbeat.lost_calls (
    run_id  bigint NOT NULL,
    call_id text NOT NULL,

    CONSTRAINT lost_calls_pkey
        PRIMARY KEY (run_id, call_id),
    CONSTRAINT lost_calls_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
);

CREATE TABLE drumbeat.truncated_runs (
    campaign      text NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    people        bigint NOT NULL,

    CONSTRAINT truncated_runs_pkey
        PRIMARY KEY (campaign, scheduled_for)
);

CREATE UNLOGGED TABLE drumbeat.single_tickets (
    place           bigint NOT NULL DEFAULT nextval('drumbeat.ticket_places'::regclass),
    notification_id bigint NOT NULL,
    generation      integer NOT NULL,
    channel         text NOT NULL,
    moved_at        timestamp with time zone NOT NULL,

    CONSTRAINT single_tickets_pkey
        PRIMARY KEY (notification_id, generation)
);
CREATE INDEX single_tickets_in_order ON drumbeat.single_tickets USING btree (channel, place);

CREATE TABLE drumbeat.stalls (
    lane        text NOT NULL,
    run_id      bigint NOT NULL,
    detail      text NOT NULL,
    due         bigint NOT NULL,
    found_at    timestamp with time zone NOT NULL,
    shown_until timestamp with time zone NOT NULL,

    CONSTRAINT stalls_pkey
        PRIMARY KEY (lane, run_id)
);

CREATE TABLE drumbeat.run_totals (
    run_id    bigint NOT NULL,
    delivered bigint NOT NULL DEFAULT 0,
    failures  bigint NOT NULL DEFAULT 0,
    asked_at  timestamp with time zone NOT NULL,
    read_at   timestamp with time zone NOT NULL,
    told      boolean NOT NULL DEFAULT false,

    CONSTRAINT run_totals_pkey
        PRIMARY KEY (run_id),
    CONSTRAINT run_totals_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
);

CREATE TABLE drumbeat.files (
    name         text NOT NULL,
    content_type text NOT NULL,
    content      bytea NOT NULL,

    CONSTRAINT files_pkey
        PRIMARY KEY (name),
    CONSTRAINT "content must be 1 byte to 7 MiB"
        CHECK (octet_length(content) >= 1 AND octet_length(content) <= 7340032),
    CONSTRAINT "content_type must be a media type, such as application/pdf"
        CHECK (length(content_type) <= 200 AND content_type ~ '^[\w.+-]+/[\w.+-]+( *; *[\w-]+=[\w.+-]+)*$'::text),
    CONSTRAINT "name must be a file's name of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f"/\\]'::text)
);

CREATE TABLE drumbeat.audience_values (
    run_id  bigint NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    packed  bytea NOT NULL,

    CONSTRAINT audience_values_pkey
        PRIMARY KEY (run_id, user_id)
);

CREATE TABLE drumbeat.phrases (
    locale text NOT NULL,
    key    text NOT NULL,
    text   text NOT NULL,

    CONSTRAINT phrases_pkey
        PRIMARY KEY (locale, key),
    CONSTRAINT "key must be one of those in docs/guides/languages.md"
        CHECK (key = ANY (ARRAY['language'::text, 'footer'::text, 'title'::text, 'ask'::text, 'unsubscribe'::text, 'unsubscribed'::text, 'choose'::text, 'save'::text, 'saved'::text, 'stop'::text, 'stop_means'::text, 'stopped'::text, 'resume'::text, 'resume_means'::text, 'locked'::text, 'service_goes_on'::text, 'blocked'::text, 'email'::text, 'push'::text, 'sms'::text, 'webhook'::text, 'bad_link'::text, 'bad_link_advice'::text, 'bad_request'::text, 'bad_request_advice'::text, 'unavailable'::text, 'unavailable_advice'::text])),
    CONSTRAINT "locale must be a language's tag, such as sv or pt-BR"
        CHECK (locale ~ '^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,4}$'::text),
    CONSTRAINT "text must be one line of 1 to 500 characters"
        CHECK (btrim(text) <> ''::text AND length(text) <= 500 AND text !~ '[\x01-\x1f\x7f]'::text)
);
CREATE UNIQUE INDEX "a locale must have a key once, however it is spelt" ON drumbeat.phrases USING btree (lower(replace(locale, '_'::text, '-'::text)), key);

CREATE TABLE drumbeat.code_counts (
    run_id bigint NOT NULL,
    code   text NOT NULL,
    slot   smallint NOT NULL,
    people bigint NOT NULL,

    CONSTRAINT code_counts_pkey
        PRIMARY KEY (run_id, code, slot),
    CONSTRAINT code_counts_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
) WITH (fillfactor=50);

CREATE TABLE drumbeat.call_events (
    id         bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    call_id    text NOT NULL,
    who        bigint NOT NULL,
    whole_call boolean NOT NULL,

    CONSTRAINT call_events_pkey
        PRIMARY KEY (id)
);
CREATE INDEX call_events_by_call ON drumbeat.call_events USING btree (call_id);

CREATE TABLE drumbeat.live_calls (
    call_id text NOT NULL,
    made_at timestamp with time zone NOT NULL,
    events  smallint[] NOT NULL DEFAULT '{}'::smallint[],

    CONSTRAINT live_calls_pkey
        PRIMARY KEY (call_id)
);

CREATE TABLE drumbeat.choice_locks (
    pseudonym uuid NOT NULL,

    CONSTRAINT choice_locks_pkey
        PRIMARY KEY (pseudonym)
);

CREATE TABLE drumbeat.choice_changes (
    id         bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    person     uuid,
    mailbox    uuid,
    user_id    text,
    channel    text NOT NULL,
    topic      text NOT NULL,
    wanted     boolean NOT NULL,
    changed_at timestamp with time zone NOT NULL,
    route      text NOT NULL,
    actor      text,

    CONSTRAINT choice_changes_pkey
        PRIMARY KEY (id)
);
CREATE INDEX choice_changes_by_mailbox ON drumbeat.choice_changes USING btree (mailbox) WHERE mailbox IS NOT NULL;
CREATE INDEX choice_changes_by_person ON drumbeat.choice_changes USING btree (person) WHERE person IS NOT NULL;

CREATE TABLE drumbeat.steps (
    id           bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    campaign_id  bigint,
    campaign     text NOT NULL,
    followed_id  bigint,
    follow_after interval,
    active       boolean NOT NULL DEFAULT true,
    created_at   timestamp with time zone NOT NULL,

    CONSTRAINT steps_pkey
        PRIMARY KEY (id),
    CONSTRAINT steps_campaign_id_fkey
        FOREIGN KEY (campaign_id) REFERENCES drumbeat.campaigns(id) ON UPDATE CASCADE ON DELETE SET NULL
);
CREATE UNIQUE INDEX steps_by_campaign ON drumbeat.steps USING btree (campaign_id) WHERE campaign_id IS NOT NULL;
CREATE INDEX steps_by_followed ON drumbeat.steps USING btree (followed_id);

CREATE TABLE drumbeat.follow_ups (
    batch_id   bigint NOT NULL,
    step_id    bigint NOT NULL,
    run_id     bigint NOT NULL,
    reached_at timestamp with time zone NOT NULL,
    people     integer NOT NULL,
    taken      boolean NOT NULL DEFAULT false,

    CONSTRAINT follow_ups_pkey
        PRIMARY KEY (batch_id, step_id),
    CONSTRAINT follow_ups_batch_id_fkey
        FOREIGN KEY (batch_id) REFERENCES drumbeat.batches(id) ON DELETE CASCADE,
    CONSTRAINT follow_ups_step_id_fkey
        FOREIGN KEY (step_id) REFERENCES drumbeat.steps(id) ON DELETE CASCADE
);
CREATE INDEX follow_ups_by_run ON drumbeat.follow_ups USING btree (run_id) WHERE NOT taken;
CREATE INDEX follow_ups_in_order ON drumbeat.follow_ups USING btree (step_id, reached_at) WHERE NOT taken;

CREATE TABLE drumbeat.experiments (
    run_id        bigint NOT NULL,
    variants      text[] NOT NULL,
    undecided     boolean NOT NULL,
    holds_rest    boolean NOT NULL,
    tested_at     timestamp with time zone,
    asked         boolean NOT NULL DEFAULT false,
    winner        text,
    verdict       text,
    converted     jsonb NOT NULL DEFAULT '{}'::jsonb,
    goal_read_at  timestamp with time zone,
    goal_due_at   timestamp with time zone,
    goal_lease    timestamp with time zone,
    goal_turn     integer NOT NULL DEFAULT 0,
    goal_failures integer NOT NULL DEFAULT 0,
    goal_error    text,
    goal_told     boolean NOT NULL DEFAULT false,

    CONSTRAINT experiments_pkey
        PRIMARY KEY (run_id),
    CONSTRAINT experiments_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
);
CREATE INDEX experiments_to_read ON drumbeat.experiments USING btree (goal_due_at) WHERE goal_due_at IS NOT NULL;
CREATE INDEX experiments_undecided ON drumbeat.experiments USING btree (run_id) WHERE undecided;

CREATE TABLE drumbeat.variant_counts (
    run_id  bigint NOT NULL,
    variant text NOT NULL,
    fate    smallint NOT NULL,
    slot    smallint NOT NULL,
    people  bigint NOT NULL,

    CONSTRAINT variant_counts_pkey
        PRIMARY KEY (run_id, variant, fate, slot),
    CONSTRAINT variant_counts_run_id_fkey
        FOREIGN KEY (run_id) REFERENCES drumbeat.runs(id) ON DELETE CASCADE
) WITH (fillfactor=50);

CREATE TABLE drumbeat.applied_files (
    campaign text,
    template text,
    file     text NOT NULL,

    CONSTRAINT applied_files_campaign_key
        UNIQUE (campaign),
    CONSTRAINT applied_files_template_key
        UNIQUE (template),
    CONSTRAINT applied_files_campaign_fkey
        FOREIGN KEY (campaign) REFERENCES drumbeat.campaigns(name) ON UPDATE CASCADE ON DELETE CASCADE,
    CONSTRAINT applied_files_template_fkey
        FOREIGN KEY (template) REFERENCES drumbeat.templates(name) ON UPDATE CASCADE ON DELETE CASCADE,
    CONSTRAINT applied_files_check
        CHECK (num_nonnulls(campaign, template) = 1)
);

CREATE TABLE drumbeat.drafts (
    kind      text NOT NULL,
    name      text NOT NULL,
    is_new    boolean NOT NULL,
    base      jsonb NOT NULL,
    edits     jsonb NOT NULL,
    edited_by text NOT NULL,
    edited_at timestamp with time zone NOT NULL,

    CONSTRAINT drafts_pkey
        PRIMARY KEY (kind, name),
    CONSTRAINT drafts_kind_check
        CHECK (kind = ANY (ARRAY['campaign'::text, 'template'::text])),
    CONSTRAINT "name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> ''::text AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'::text)
);

CREATE TABLE drumbeat.plans (
    id          bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    campaign    text NOT NULL,
    columns     jsonb NOT NULL,
    fingerprint text NOT NULL,
    asked_by    text NOT NULL,
    asked_at    timestamp with time zone NOT NULL,
    lease       timestamp with time zone,
    turn        integer NOT NULL DEFAULT 0,
    attempts    integer NOT NULL DEFAULT 0,
    began_at    timestamp with time zone,
    people_read bigint NOT NULL DEFAULT 0,
    audience    bigint NOT NULL DEFAULT 0,
    counted_at  timestamp with time zone,
    recipients  bigint NOT NULL DEFAULT 0,
    summary     jsonb,
    failure     text,
    links       jsonb,

    CONSTRAINT plans_pkey
        PRIMARY KEY (id),
    CONSTRAINT plans_campaign_key
        UNIQUE (campaign)
);

CREATE TABLE drumbeat.testers (
    channel   text NOT NULL,
    recipient text NOT NULL,
    added_by  text NOT NULL,
    added_at  timestamp with time zone NOT NULL,

    CONSTRAINT testers_pkey
        PRIMARY KEY (channel, recipient)
);

--
-- Functions
--

CREATE OR REPLACE FUNCTION drumbeat.account_in_use(healths jsonb, accounts text[], at timestamp with time zone)
 RETURNS TABLE(account text, held boolean, probing boolean, held_until timestamp with time zone, reason text, faults integer, seconds_each double precision)
 LANGUAGE sql
 STABLE ROWS 1
AS $function$
    SELECT name, s.held, h.probing IS TRUE, h.held_until, coalesce(h.reason, ''), coalesce(h.faults, 0), coalesce(h.seconds_each, 0)
    FROM unnest(accounts) WITH ORDINALITY n (name, place),
        jsonb_to_record(coalesce(healths -> name, '{}')) h (probing boolean, held_until timestamptz, reason text, faults integer, seconds_each float8),
        LATERAL (SELECT (h.probing OR h.held_until > at) IS TRUE AS held) s
    ORDER BY CASE WHEN s.held THEN coalesce(h.held_until, 'epoch') END NULLS FIRST, place LIMIT 1
$function$;

CREATE OR REPLACE FUNCTION drumbeat.account_name(via text)
 RETURNS text
 LANGUAGE sql
 IMMUTABLE
AS $function$
    SELECT coalesce(split_part(via, '/', 1), 'default')
$function$;

CREATE OR REPLACE FUNCTION drumbeat.accounts_of(own text[], of_template text, of_topic text)
 RETURNS text[]
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    IF own IS NULL AND of_template IS NOT NULL THEN
        SELECT accounts, coalesce(of_topic, topic) INTO own, of_topic FROM drumbeat.templates WHERE name = of_template;
    END IF;
    RETURN coalesce(own, (SELECT accounts FROM drumbeat.topics WHERE name = coalesce(nullif(lower(btrim(of_topic)), ''), 'service')), '{default}');
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.accounts_of_run(campaign bigint, passed_over jsonb)
 RETURNS text[]
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
DECLARE
    named text[] := coalesce((SELECT drumbeat.accounts_of(accounts, template, topic) FROM drumbeat.campaigns WHERE id = campaign), '{default}');
BEGIN
    IF passed_over = '{}' THEN
        RETURN named;
    END IF;
    RETURN ARRAY(SELECT name FROM unnest(named) WITH ORDINALITY n (name, place) WHERE place = 1 OR NOT passed_over ? name ORDER BY place);
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.add_event(event_type text, fields json, about uuid[], is_bulk boolean)
 RETURNS void
 LANGUAGE plpgsql
AS $function$
DECLARE
    event text := format('{"event_id":"evt_%s","type":"%s",%s', replace(gen_random_uuid()::text, '-', ''), event_type, substr(fields::text, 2));
BEGIN
    INSERT INTO drumbeat.outbox (destination, payload, about, not_before)
    SELECT unnest(event_destinations), event, array_remove(add_event.about, NULL), to_timestamp(CASE WHEN is_bulk THEN 2 ELSE 1 END) FROM drumbeat.installation;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.add_follow_ups()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    INSERT INTO drumbeat.follow_ups (batch_id, step_id, run_id, reached_at, people)
    SELECT NEW.id, id, NEW.run_id, greatest(NEW.called_at, NEW.closed_at), NEW.size FROM drumbeat.steps
    WHERE followed_id = (SELECT campaign_id FROM drumbeat.runs WHERE id = NEW.run_id) AND campaign_id IS NOT NULL
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.add_suppression_event(s drumbeat.suppressions, is_bulk boolean)
 RETURNS void
 LANGUAGE plpgsql
AS $function$
BEGIN
    PERFORM drumbeat.add_event('address.suppressed', row_to_json(e), ARRAY[s.mailbox, s.person], is_bulk) FROM (
        SELECT s.channel, s.address, s.reason, s.source, s.detail, drumbeat.event_time(s.created_at) AS suppressed_at) e
    WHERE s.address IS NOT NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.bloom_bits(hash bigint)
 RETURNS bigint
 LANGUAGE sql
 IMMUTABLE
AS $function$
    SELECT (1::bigint << (hash >> 8 & 63)::integer) | (1::bigint << (hash >> 16 & 63)::integer)
        | (1::bigint << (hash >> 24 & 63)::integer) | (1::bigint << (hash >> 32 & 63)::integer)
$function$;

CREATE OR REPLACE FUNCTION drumbeat.bloom_word(hash bigint)
 RETURNS integer
 LANGUAGE sql
 IMMUTABLE
AS $function$ SELECT (hash & 127)::integer + 1 $function$;

CREATE OR REPLACE FUNCTION drumbeat.call_in_doubt(id text)
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
AS $function$
BEGIN
    RETURN EXISTS (SELECT FROM drumbeat.batches WHERE call_id = call_in_doubt.id AND state <> 'sent')
        OR EXISTS (SELECT FROM drumbeat.notifications WHERE call_id = call_in_doubt.id AND state <> 'sent');
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.cancel_notification(event_id text)
 RETURNS boolean
 LANGUAGE sql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
    SELECT drumbeat.cancel_unsent(event_id, drumbeat.sender_time())
$function$;

CREATE OR REPLACE FUNCTION drumbeat.cancel_unsent(event text, at timestamp with time zone)
 RETURNS boolean
 LANGUAGE plpgsql
AS $function$
BEGIN
    UPDATE drumbeat.notifications SET state = 'skipped', reason = 'cancelled', revision = revision + 1, data = NULL, due_at = NULL, closed_at = at, waits_since = at
    WHERE event_id = event AND state = 'pending' AND call_id IS NULL;
    RETURN EXISTS (SELECT FROM drumbeat.notifications WHERE event_id = event AND state = 'skipped' AND reason = 'cancelled');
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.choose(of_person uuid, of_mailbox uuid, of_user text, on_channel text, on_topic text, is_wanted boolean, made_at timestamp with time zone, by_route text, by_actor text)
 RETURNS boolean
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
DECLARE
    owners   uuid[] := array_remove(ARRAY[of_person, of_mailbox], NULL);
    channels text[] := CASE WHEN on_channel = '' AND on_topic <> '' THEN '{email,push,sms,webhook}' ELSE ARRAY[on_channel] END;
    changed  uuid[];
BEGIN
    INSERT INTO drumbeat.choice_locks SELECT unnest(owners) ON CONFLICT (pseudonym) DO UPDATE SET pseudonym = excluded.pseudonym;
    IF made_at IS NULL OR made_at > clock_timestamp() THEN
        -- The clock may have been set back.
        SELECT greatest(clock_timestamp(), max(greatest(changed_at, renewed_at)) + interval '1 microsecond') INTO made_at
        FROM drumbeat.choices WHERE pseudonym = ANY (owners);
    END IF;

    WITH theirs AS MATERIALIZED (
        -- Of a yes and a no with one date, the no holds.
        SELECT pseudonym, channel, topic, wanted, stated_at, stated_at > made_at OR stated_at = made_at AND is_wanted AND NOT wanted AND topic = on_topic AS is_later
        FROM drumbeat.choices, greatest(changed_at, renewed_at) stated_at WHERE pseudonym = ANY (owners)
    ), targets AS (
        -- A yes that lifts an unsubscribe is no repeat.
        SELECT owner, each_channel, NOT EXISTS (
            SELECT FROM theirs WHERE (pseudonym, channel, topic, wanted) = (owner, each_channel, on_topic, is_wanted) AND NOT (wanted AND EXISTS (
                SELECT FROM drumbeat.suppressions s WHERE (s.mailbox = of_mailbox OR s.person = of_person) AND s.reason = 'unsubscribe'
                    AND each_channel IN ('', s.channel) AND s.renewed_at >= stated_at AND s.renewed_at < made_at))) AS differs
        FROM unnest(owners) owner, unnest(channels) each_channel
        WHERE NOT EXISTS (SELECT FROM theirs WHERE pseudonym = owner AND channel IN ('', each_channel) AND topic IN ('', on_topic) AND is_later)
    ), under AS (
        SELECT pseudonym, channel, topic, wanted FROM theirs JOIN targets ON pseudonym = owner
        WHERE each_channel IN ('', channel) AND on_topic IN ('', topic) AND (channel, topic) <> (each_channel, on_topic)
            AND NOT is_later AND NOT (wanted AND is_wanted)
        UNION
        -- A later yes to everything overtakes a no, but does not bring back the consent that it withdrew.
        SELECT pseudonym, channel, topic, wanted FROM theirs
        WHERE NOT is_wanted AND wanted AND NOT is_later AND on_channel IN ('', channel) AND on_topic IN ('', topic)
            AND topic <> '' AND (pseudonym, channel, topic) NOT IN (SELECT owner, each_channel, on_topic FROM targets)
    ), dropped AS (
        DELETE FROM drumbeat.choices c USING under u
        WHERE c.pseudonym = ANY (owners) AND (c.pseudonym, c.channel, c.topic) = (u.pseudonym, u.channel, u.topic)
    ), stored AS (
        INSERT INTO drumbeat.choices AS c (pseudonym, channel, topic, wanted, user_id, changed_at)
        SELECT owner, each_channel, on_topic, is_wanted, CASE WHEN owner = of_person THEN of_user END, made_at FROM targets
        ON CONFLICT (pseudonym, channel, topic) DO UPDATE SET wanted = is_wanted, renewed_at = made_at,
            changed_at = CASE WHEN c.wanted = is_wanted THEN c.changed_at ELSE made_at END,
            -- A repeat does not bring back an ID that was forgotten.
            user_id = CASE WHEN c.wanted = is_wanted THEN c.user_id ELSE excluded.user_id END)
    SELECT ARRAY(SELECT owner FROM targets WHERE differs UNION SELECT pseudonym FROM under WHERE wanted <> is_wanted) INTO changed;

    IF changed = '{}' THEN
        RETURN false;
    END IF;
    INSERT INTO drumbeat.choice_changes (person, mailbox, user_id, channel, topic, wanted, changed_at, route, actor)
    VALUES (of_person, of_mailbox, CASE WHEN of_person = ANY (changed) THEN of_user END, on_channel, on_topic, is_wanted, made_at, by_route, by_actor);
    RETURN true;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.compact_json(value jsonb)
 RETURNS text
 LANGUAGE plpgsql
 IMMUTABLE
AS $function$
BEGIN
    CASE jsonb_typeof(value)
    WHEN 'object' THEN
        RETURN (SELECT concat('{', string_agg(to_jsonb(name)::text || ':' || drumbeat.compact_json(item), ',' ORDER BY convert_to(name, 'UTF8')), '}')
            FROM jsonb_each(value) e (name, item));
    WHEN 'array' THEN
        RETURN (SELECT concat('[', string_agg(drumbeat.compact_json(item), ',' ORDER BY place), ']')
            FROM jsonb_array_elements(value) WITH ORDINALITY e (item, place));
    ELSE
        RETURN value::text;
    END CASE;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.consent_records(asked uuid[], on_channel text, on_topic text)
 RETURNS TABLE(pseudonym uuid, suppression text, channel text, topic text, wanted boolean, stated_at timestamp with time zone)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
BEGIN
    RETURN QUERY SELECT s.mailbox, s.reason, '', '', false, s.renewed_at FROM drumbeat.suppressions s WHERE s.mailbox = ANY (asked);
    IF on_topic IS DISTINCT FROM 'service' THEN
        RETURN QUERY
            WITH theirs AS MATERIALIZED (
                SELECT c.pseudonym, '', c.channel, c.topic, c.wanted, greatest(c.changed_at, c.renewed_at) FROM drumbeat.choices c WHERE c.pseudonym = ANY (asked))
            SELECT * FROM theirs t WHERE on_topic IS NULL OR t.channel IN ('', on_channel) AND t.topic IN ('', on_topic);
    END IF;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.definition(c drumbeat.campaigns)
 RETURNS jsonb
 LANGUAGE sql
 STABLE
AS $function$
    SELECT drumbeat.with_parts(
        coalesce((SELECT jsonb_strip_nulls(to_jsonb(t) - 'name') || jsonb_build_object('template_channel', t.channel)
                  FROM drumbeat.templates t WHERE t.name = c.template), '{}')
        || jsonb_strip_nulls(to_jsonb(c) - '{send_at,cron,enabled,priority,expires_at,on_unknown,created_at}'::text[]
            || jsonb_build_object('audience_sql', coalesce((SELECT audience_sql FROM drumbeat.segments WHERE name = c.segment), c.audience_sql),
                                  'text_body', nullif(c.text_body, ''), 'html_body', nullif(c.html_body, ''), 'from_address', nullif(c.from_address, ''),
                                  'first_list', CASE WHEN c.follows IS NOT NULL THEN (SELECT max(list) FROM drumbeat.followed_by(c)) END)))
$function$;

CREATE OR REPLACE FUNCTION drumbeat.drop_audience_values()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM drumbeat.audience_values;
    ELSE
        DELETE FROM drumbeat.audience_values WHERE run_id = OLD.id;
    END IF;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.drop_reached()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
AS $function$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM drumbeat.reached;
    ELSE
        DELETE FROM drumbeat.reached WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM drumbeat.reached WHERE index_id = OLD.reach_index_id AND user_id = gone AND called_at <= OLD.called_at)
            FROM unnest(drumbeat.without(OLD.user_ids, OLD.skipped_ids || NEW.user_ids)) gone));
    END IF;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.event_time(at timestamp with time zone)
 RETURNS text
 LANGUAGE sql
 STABLE
AS $function$
    SELECT to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
$function$;

CREATE OR REPLACE FUNCTION drumbeat.exactly(span interval)
 RETURNS interval
 LANGUAGE sql
 IMMUTABLE
AS $function$
    SELECT make_interval(secs => coalesce(extract(epoch FROM span), 0)::float8)
$function$;

CREATE OR REPLACE FUNCTION drumbeat.files_for(listed jsonb, texts text)
 RETURNS jsonb
 LANGUAGE sql
 STABLE
AS $function$
    WITH typed AS (
        SELECT DISTINCT left(m[1], 2400) AS url FROM regexp_matches(texts, 'cid:((?:(?!cid:)[^"<>\\])+)', 'gi') m
    ), urls AS MATERIALIZED (
        SELECT convert_to(url, 'UTF8') AS plain,
            (SELECT decode(string_agg(coalesce(m[1], encode(convert_to(m[2], 'UTF8'), 'hex')), '' ORDER BY n), 'hex')
             FROM regexp_matches(url, '%([0-9a-f]{2})|(.)', 'gi') WITH ORDINALITY AS piece (m, n)) AS decoded,
            (SELECT regexp_replace(regexp_replace(cut, '(%[0-9a-f]{2})+', '%', 'gi'), '&#?\w+;', '_', 'g') || '%'
             FROM regexp_replace(url, '(&quot;|&#39;\)|[''){]).*', '') cut WHERE cut ~ '&#?\w+;') AS pattern
        FROM typed
    ), spellings AS MATERIALIZED (
        SELECT name, spelt, convert_to(spelt, 'UTF8') AS bytes FROM drumbeat.files,
            unnest(CASE WHEN getdatabaseencoding() = 'UTF8' THEN ARRAY[name, normalize(name, NFC), normalize(name, NFD)] ELSE ARRAY[name] END) spelt
    ), used AS (
        SELECT *, sum(octet_length(content)) OVER () <= 14680064 AS fits FROM drumbeat.files WHERE name IN (
            SELECT name FROM spellings WHERE listed ? spelt
                OR EXISTS (SELECT FROM urls WHERE position(bytes IN plain) = 1 OR position(bytes IN decoded) = 1 OR spelt LIKE pattern))
    )
    SELECT jsonb_strip_nulls(jsonb_build_object(
        'files', (SELECT jsonb_object_agg(name, jsonb_build_object('content_type', content_type,
            'content', CASE WHEN fits THEN replace(encode(content, 'base64'), E'\n', '') END,
            'bytes_left_out', CASE WHEN NOT fits THEN octet_length(content) END)) FROM used),
        'other_files', (SELECT jsonb_agg(name ORDER BY name) FROM drumbeat.files
            WHERE name NOT IN (SELECT name FROM used) AND NOT listed <@ (SELECT coalesce(jsonb_agg(spelt), '[]') FROM spellings))))
$function$;

CREATE OR REPLACE FUNCTION drumbeat.fill_bloom()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
DECLARE
    words bigint[];
    id text;
    hash bigint;
BEGIN
    IF cardinality(NEW.user_ids) >= 100 THEN
        words := array_fill(0::bigint, '{128}');
        FOREACH id IN ARRAY NEW.user_ids LOOP
            hash := hashtextextended(id, 0);
            words[drumbeat.bloom_word(hash)] := words[drumbeat.bloom_word(hash)] | drumbeat.bloom_bits(hash);
        END LOOP;
    END IF;
    NEW.id_bloom := words;
    RETURN NEW;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.fingerprint_of(request jsonb)
 RETURNS uuid
 LANGUAGE plpgsql
 STABLE
AS $function$
DECLARE
    content text := drumbeat.compact_json(request);
    special integer;
BEGIN
    -- Go escapes these too: <, >, & and the two line separators.
    FOREACH special IN ARRAY '{60,62,38}'::int[] || CASE getdatabaseencoding() WHEN 'UTF8' THEN '{8232,8233}'::int[] END LOOP
        content := replace(content, chr(special), chr(92) || 'u' || lpad(to_hex(special), 4, '0'));
    END LOOP;
    RETURN drumbeat.keyed_hash(decode('02', 'hex') || convert_to(content, 'UTF8'));
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.followed_by(step drumbeat.campaigns)
 RETURNS SETOF drumbeat.campaigns
 LANGUAGE sql
 STABLE ROWS 3
AS $function$
    WITH RECURSIVE earlier (name) AS (SELECT step.follows UNION SELECT c.follows FROM earlier JOIN drumbeat.campaigns c USING (name))
    SELECT c.* FROM earlier JOIN drumbeat.campaigns c USING (name)
$function$;

CREATE OR REPLACE FUNCTION drumbeat.history(user_id text)
 RETURNS TABLE(campaign text, run_id bigint, outcome text, reason text, at timestamp with time zone)
 LANGUAGE sql
 STABLE
AS $function$
    SELECT campaign, run_id, outcome, reason, at FROM drumbeat.history_with_accounts(user_id)
$function$;

CREATE OR REPLACE FUNCTION drumbeat.history_with_accounts(user_id text)
 RETURNS TABLE(campaign text, run_id bigint, outcome text, reason text, at timestamp with time zone, account text)
 LANGUAGE sql
 STABLE
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
    SELECT r.campaign, r.id,
           CASE WHEN skip IS NULL THEN drumbeat.outcome_of(b.state) ELSE 'skipped' END,
           coalesce(b.skipped_reasons[skip], b.reason, 'waiting'),
           CASE WHEN skip IS NULL THEN b.closed_at ELSE b.skipped_at END,
           CASE WHEN skip IS NULL AND b.state IN ('sent', 'unknown') THEN drumbeat.account_name(b.account) ELSE '' END
    FROM drumbeat.batches b
    JOIN drumbeat.runs r ON r.id = b.run_id,
    array_position(b.skipped_ids, history_with_accounts.user_id) skip
    WHERE (SELECT drumbeat.sort_key(history_with_accounts.user_id)) COLLATE "C" BETWEEN b.low_id AND b.high_id
        AND CASE WHEN (SELECT drumbeat.bloom_bits(hashtextextended(history_with_accounts.user_id, 0)))
                     & (~b.id_bloom[(SELECT drumbeat.bloom_word(hashtextextended(history_with_accounts.user_id, 0)))]) <> 0 THEN false
                 ELSE history_with_accounts.user_id = ANY (b.user_ids) END
    ORDER BY r.id
$function$;

CREATE OR REPLACE FUNCTION drumbeat.keep_truncated_runs()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    INSERT INTO drumbeat.truncated_runs
    SELECT campaign, scheduled_for, people FROM (
        SELECT campaign, scheduled_for, CASE WHEN finished_at IS NOT NULL THEN sent + unknown ELSE
            (SELECT sum(size) FROM drumbeat.batches WHERE run_id = r.id AND (state IN ('sent', 'unknown') OR call_id IS NOT NULL)) END AS people
        FROM drumbeat.runs r) runs
    WHERE people > 0 ON CONFLICT DO NOTHING;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.keyed_hash(content bytea)
 RETURNS uuid
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
DECLARE
    padded bit(512) := (SELECT ('x' || encode(key, 'hex'))::bit(512) FROM drumbeat.contact_key);
BEGIN
    RETURN encode(substr(sha256(substr(bit_send(padded # ('x' || repeat('5c', 64))::bit(512)), 5)
        || sha256(substr(bit_send(padded # ('x' || repeat('36', 64))::bit(512)), 5) || content)), 1, 16), 'hex');
END $function$;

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

CREATE OR REPLACE FUNCTION drumbeat.moment(at timestamp with time zone)
 RETURNS text
 LANGUAGE sql
 STABLE
AS $function$
    SELECT to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"')
$function$;

CREATE OR REPLACE FUNCTION drumbeat.nights(begins timestamp with time zone, seconds double precision, quiet_hours text, zone text, morning timestamp with time zone)
 RETURNS interval
 LANGUAGE plpgsql
 STABLE
AS $function$
DECLARE
    times text[] := regexp_match(quiet_hours, '(\d+:\d+)\D+(\d+:\d+)');
    night numeric := (extract(epoch FROM times[2]::interval - times[1]::interval) + 86400) % 86400;
    awake numeric;
BEGIN
    -- PostgreSQL gives an offset such as UTC+9 the opposite sign.
    IF morning IS NULL AND zone !~ '\d' THEN
        morning := (date_trunc('day', begins AT TIME ZONE zone) + times[2]::interval) AT TIME ZONE zone;
    END IF;
    awake := (extract(epoch FROM begins - morning) % 86400 + 86400) % 86400;
    -- Whoever is due while it is night there has another clock.
    RETURN CASE WHEN awake < 86400 - night THEN drumbeat.seconds(night * floor((awake + seconds) / (86400 - night))) ELSE '0' END;
EXCEPTION WHEN data_exception THEN
    RETURN '0'; -- a time zone that this server does not know
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.note_lost_call()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    INSERT INTO drumbeat.lost_calls VALUES (NEW.run_id, NEW.call_id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.notify(event_id text, user_id anycompatible, template text, data jsonb DEFAULT NULL::jsonb, options jsonb DEFAULT NULL::jsonb)
 RETURNS boolean
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
#variable_conflict use_variable
DECLARE
    one_line constant text := '^[^[:cntrl:]]{1,200}$';
    who text := user_id::text;
    given jsonb := drumbeat.notify_options(coalesce(nullif(options, 'null'), '{}'));
    fallback text[] := nullif(ARRAY(SELECT jsonb_array_elements_text(given -> 'fallback')), '{}');
    send_at timestamptz := CASE WHEN given ? 'send_at' THEN (options ->> 'send_at')::timestamptz END;
    life interval := make_interval(secs => coalesce((options ->> 'expires_in')::numeric, 600));
    asked_at timestamptz := drumbeat.sender_time();
    fingerprint uuid;
    channels text[];
    field text;
BEGIN
    data := coalesce(nullif(data, 'null'), '{}');
    PERFORM drumbeat.refuse_unless(event_id ~ one_line AND event_id NOT IN ('.', '..'), 'event_id must be one line of 1 to 200 characters');
    PERFORM drumbeat.refuse_unless(who IS NOT NULL OR given ? 'to', 'user_id is missing; give it, or the option to');
    PERFORM drumbeat.refuse_unless(who IS NULL OR who ~ one_line, 'user_id must be one line of 1 to 200 characters');
    PERFORM drumbeat.refuse_unless(jsonb_typeof(data) = 'object' AND octet_length(data::text) <= 65536, 'data must be a JSON object of at most 64 KiB');
    PERFORM drumbeat.refuse_unless(NOT EXISTS (SELECT FROM jsonb_object_keys(data) name WHERE name !~ one_line), 'each field of data must have a one-line name');
    PERFORM drumbeat.refuse_unless(send_at IS NULL OR send_at <= asked_at + interval '8784 hours', 'send_at must be within 366 days');

    fingerprint := drumbeat.fingerprint_of(jsonb_build_array(event_id, coalesce(who, ''), template, (
        SELECT coalesce(jsonb_object_agg(key, CASE WHEN jsonb_typeof(value) IN ('object', 'array') THEN value ELSE to_jsonb(value #>> '{}') END), '{}')
        FROM jsonb_each(data) WHERE value <> 'null')) || CASE given WHEN '{}' THEN '[]' ELSE jsonb_build_array(given) END);

    -- A repeat is one even if its template has changed since.
    IF NOT EXISTS (SELECT FROM drumbeat.notifications n WHERE n.event_id = event_id) THEN
        channels := drumbeat.notify_channels(ARRAY[template] || fallback, who IS NOT NULL, given ->> 'to');
        INSERT INTO drumbeat.notifications (event_id, fingerprint, user_id, template, channel, data, state, not_before, due_at, created_at, expires_at, send_at, life, fallback)
        VALUES (event_id, fingerprint, coalesce(who, ''), template, channels[1], jsonb_build_object(chr(1), given - 'send_at' - 'fallback' || jsonb_build_object('data', data)),
            'pending', coalesce(send_at, 'epoch'), 'infinity', asked_at, greatest(asked_at, send_at) + life, send_at, life, fallback)
        ON CONFLICT ON CONSTRAINT notifications_event_id_key DO NOTHING;
        IF FOUND THEN
            FOR field IN SELECT name FROM (VALUES ('email', 'email' = ANY (channels)), ('phone', 'sms' = ANY (channels)), ('to', true), ('locale', true)) f (name, matters)
                WHERE matters AND data ->> name IS NOT NULL AND NOT given ? CASE name WHEN 'locale' THEN 'locale' ELSE 'to' END
            LOOP
                RAISE WARNING 'drumbeat.notify: data.% only fills in the template; to choose the %', field,
                    CASE field WHEN 'locale' THEN 'language, give the option locale' ELSE 'address, give the option to' END;
            END LOOP;
            RETURN true;
        END IF;
    END IF;
    IF EXISTS (SELECT FROM drumbeat.notifications n WHERE n.event_id = event_id AND n.fingerprint <> fingerprint) THEN
        RAISE unique_violation USING MESSAGE = 'drumbeat.notify: event_id has been used with other content; a new message needs a new one';
    END IF;
    RETURN false;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.notify_channels(names text[], has_user boolean, address text)
 RETURNS text[]
 LANGUAGE plpgsql
 STABLE
AS $function$
DECLARE
    addressed text := CASE WHEN address LIKE '%@%' THEN 'email' WHEN address IS NOT NULL THEN 'sms' END;
    channels text[] := '{}';
    wanted text;
    its_channel text;
BEGIN
    FOREACH wanted IN ARRAY names LOOP
        its_channel := (SELECT channel FROM drumbeat.templates WHERE name = wanted);
        PERFORM drumbeat.refuse_unless(its_channel IS NOT NULL, format('template %L is not a row of drumbeat.templates', wanted));
        PERFORM drumbeat.refuse_unless(cardinality(array_positions(names, wanted)) = 1, format('template %L is named twice', wanted));
        PERFORM drumbeat.refuse_unless(has_user OR its_channel = addressed, format('user_id is missing; template %L is for the channel %s, and to gives no address there', wanted, its_channel));
        channels := channels || its_channel;
    END LOOP;
    PERFORM drumbeat.refuse_unless(addressed IS NULL OR addressed = ANY (channels), format('to is an address for %s, and no template here is for that channel', addressed));
    RETURN channels;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.notify_options(options jsonb)
 RETURNS jsonb
 LANGUAGE plpgsql
 STABLE
AS $function$
DECLARE
    name text;
    value jsonb;
    typed text;
    is_text boolean;
    checked jsonb := '{}';
BEGIN
    PERFORM drumbeat.refuse_unless(jsonb_typeof(options) = 'object', 'options must be a JSON object');
    FOR name, value IN SELECT * FROM jsonb_each(jsonb_strip_nulls(options)) LOOP
        typed := btrim(value #>> '{}');
        is_text := jsonb_typeof(value) = 'string';
        CASE name
        WHEN 'to' THEN
            PERFORM drumbeat.refuse_unless(is_text AND length(typed) <= 320 AND typed ~ '.@.|[0-9]' AND typed !~ '[[:cntrl:]]',
                'to must be one email address or phone number, as a string');
            value := to_jsonb(typed);
        WHEN 'locale' THEN
            PERFORM drumbeat.refuse_unless(is_text AND typed ~ '^[A-Za-z]{2,3}([-_.@,;][ -~]*)?$' AND length(typed) <= 200, 'locale must be a language such as ko or pt-BR');
            value := to_jsonb(typed);
        WHEN 'fallback' THEN
            PERFORM drumbeat.refuse_unless(CASE jsonb_typeof(value) WHEN 'array' THEN jsonb_array_length(value) <= 4
                AND NOT EXISTS (SELECT FROM jsonb_array_elements(value) e (item) WHERE jsonb_typeof(item) <> 'string') END,
                'fallback must be an array of up to 4 names of templates');
            CONTINUE WHEN value = '[]';
        WHEN 'send_at' THEN
            PERFORM drumbeat.refuse_unless(is_text AND typed ~ '^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[-+]\d\d(:\d\d)?)$',
                'send_at must be a timestamptz, or a time with its offset such as 2027-03-01T09:00:00+09:00');
            value := to_jsonb((extract(epoch FROM typed::timestamptz)::numeric * 1000000)::bigint);
        WHEN 'expires_in' THEN
            PERFORM drumbeat.refuse_unless(CASE WHEN NOT is_text AND typed ~ '^\d{1,5}(\.0+)?$' THEN typed::numeric BETWEEN 1 AND 86400 END,
                'expires_in must be a whole number of seconds, from 1 to 86400');
            CONTINUE;
        ELSE
            PERFORM drumbeat.refuse_unless(false, left(name, 100) || ' is not an option; they are to, locale, fallback, send_at and expires_in');
        END CASE;
        checked := checked || jsonb_build_object(name, value);
    END LOOP;
    RETURN checked;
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

CREATE OR REPLACE FUNCTION drumbeat.progress(at timestamp with time zone, with_paused boolean)
 RETURNS TABLE(run_id bigint, sent bigint, skipped bigint, failed bigint, unknown bigint, pending bigint, own_each double precision, own_ready_at timestamp with time zone, due bigint, in_quiet_hours bigint, at_paced_domains bigint, to_retry bigint, open bigint, queued bigint, in_flight bigint, largest integer, next_retry bigint, senders integer, first_call_at timestamp with time zone, moved_at timestamp with time zone, due_at timestamp with time zone, first_morning timestamp with time zone, last_morning timestamp with time zone, waits_end timestamp with time zone)
 LANGUAGE sql
 STABLE SECURITY DEFINER ROWS 100
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET jit TO 'off'
 SET enable_seqscan TO 'off'
AS $function$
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
$function$;

CREATE OR REPLACE FUNCTION drumbeat.pseudonym_of_user(user_id text)
 RETURNS uuid
 LANGUAGE sql
 STABLE STRICT
AS $function$
    SELECT drumbeat.keyed_hash(decode('00', 'hex') || convert_to(user_id, 'UTF8'))
$function$;

CREATE OR REPLACE FUNCTION drumbeat.pseudonyms_added_since(seen pg_snapshot, most integer)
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

CREATE OR REPLACE FUNCTION drumbeat.read_goal_again()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    UPDATE drumbeat.experiments SET goal_due_at = CASE WHEN NEW.goal_sql IS NOT NULL THEN 'epoch'::timestamptz END,
        goal_read_at = NULL, goal_lease = NULL, goal_turn = goal_turn + 1, goal_failures = 0, goal_error = NULL
    WHERE run_id IN (SELECT id FROM drumbeat.runs WHERE campaign_id = NEW.id AND NOT pruned);
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.refusals(asked uuid[], on_channel text, on_topic text, OUT suppressed uuid[], OUT unsubscribed uuid[])
 RETURNS record
 LANGUAGE plpgsql
 STABLE
AS $function$
BEGIN
    IF EXISTS (SELECT FROM drumbeat.topics WHERE name = on_topic AND (opt_in OR num_nonnulls(only_if, quiet_hours, subject_prefix, subject_prefixes) > 0)) THEN
        RAISE 'the topic % has rules, which this version of Drumbeat cannot keep; finish the upgrade', on_topic;
    END IF;
    SELECT * INTO suppressed, unsubscribed FROM drumbeat.refusals_without_rules(asked, on_channel, on_topic);
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.refusals_without_rules(asked uuid[], on_channel text, on_topic text, OUT suppressed uuid[], OUT unsubscribed uuid[])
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

CREATE OR REPLACE FUNCTION drumbeat.refuse_cycle()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('drumbeat.follows'), 0);
    IF EXISTS (SELECT FROM drumbeat.followed_by(NEW) WHERE id = NEW.id) THEN
        RAISE check_violation USING CONSTRAINT = 'follows must not make a cycle; follow an earlier campaign',
            MESSAGE = format('campaign "%s" cannot follow "%s", since that makes a cycle; follow an earlier campaign', NEW.name, NEW.follows);
    END IF;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.refuse_unless(ok boolean, why text)
 RETURNS void
 LANGUAGE plpgsql
AS $function$
BEGIN
    IF ok IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'drumbeat.notify: ' || why;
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

CREATE OR REPLACE FUNCTION drumbeat.seconds(seconds double precision)
 RETURNS interval
 LANGUAGE sql
 IMMUTABLE
AS $function$
    SELECT interval '1 second' * CASE WHEN seconds > 1e10 THEN 1e10 ELSE seconds END
$function$;

CREATE OR REPLACE FUNCTION drumbeat.seconds_each(pace text)
 RETURNS double precision
 LANGUAGE plpgsql
 IMMUTABLE STRICT
AS $function$
BEGIN
    RETURN coalesce((
        SELECT sum(coalesce(nullif(part[1], '')::float8, 1) / split_part(pace, '/', 1)::float8
            * CASE part[2] WHEN 'ms' THEN 0.001 WHEN 's' THEN 1 WHEN 'm' THEN 60 WHEN 'h' THEN 3600 ELSE 86400 END)
        FROM regexp_matches(lower(split_part(pace, '/', 2)), '([0-9.]*)(ms|[smhd])', 'g') part), 0);
EXCEPTION WHEN data_exception THEN
    RETURN 0; -- the sender reports a pace that cannot be read
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.sender_time()
 RETURNS timestamp with time zone
 LANGUAGE sql
AS $function$
    SELECT clock_timestamp() + clock_offset FROM drumbeat.installation
$function$;

CREATE OR REPLACE FUNCTION drumbeat.set_preference(user_id anycompatible, channel text, topic text, wanted boolean)
 RETURNS boolean
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
DECLARE
    id         text := user_id::text;
    on_channel text := coalesce(lower(btrim(channel)), '');
    on_topic   text := coalesce(lower(btrim(topic, E' \t\r\n')), '');
    problem    text := CASE
        WHEN coalesce(id, '') = '' OR octet_length(id) > 128 THEN 'user_id must be an ID from the contacts view, of 1 to 128 bytes'
        WHEN on_channel NOT IN ('email', 'push', 'sms', 'webhook') AND channel IS NOT NULL THEN 'channel must be email, push, sms or webhook, or NULL for all of them'
        WHEN on_topic = '' AND topic IS NOT NULL OR length(on_topic) > 200 OR on_topic ~ '[\x01-\x1f\x7f]' THEN 'topic must be one line of 1 to 200 characters, or NULL for all of them'
        WHEN on_topic = 'service' THEN 'nobody can choose about the topic service; to stop all mail to an address, run: drumbeat suppress add ADDRESS'
        WHEN wanted IS NULL THEN 'wanted must be true or false' END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = problem;
    END IF;
    RETURN drumbeat.choose(drumbeat.pseudonym_of_user(id), NULL, id, on_channel, on_topic, wanted, NULL, 'sql',
        coalesce(nullif(current_setting('role'), 'none'), session_user));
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

CREATE OR REPLACE FUNCTION drumbeat.start_life()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    UPDATE drumbeat.notifications SET expires_at = greatest(drumbeat.sender_time(), send_at) + life WHERE id = NEW.id;
    RETURN NULL;
END $function$;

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

CREATE OR REPLACE FUNCTION drumbeat.tell_notification_finished()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
DECLARE
    who text := CASE WHEN NEW.user_id !~ '^forgotten:.{26}$' THEN nullif(NEW.user_id, '') END;
BEGIN
    PERFORM drumbeat.add_event('notification.finished', row_to_json(e), ARRAY[drumbeat.pseudonym_of_user(who)], false) FROM (
        SELECT row_to_json(n) AS notification FROM (
            SELECT NEW.event_id, who AS user_id, NEW.template, NEW.channel, drumbeat.outcome_of(NEW.state) AS outcome, NEW.reason,
                coalesce(NEW.tried, '[]') AS tried, drumbeat.event_time(NEW.created_at) AS created_at, drumbeat.event_time(NEW.closed_at) AS finished_at) n) e;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.tell_preference_changed()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
DECLARE
    contact text := coalesce(NEW.user_id, 'contact:' || replace(NEW.mailbox::text, '-', ''));
    address text;
BEGIN
    IF contact LIKE 'contact:%' THEN
        SELECT coalesce(nullif(m.email, ''), m.variables ->> 'phone') INTO address FROM drumbeat.list_members m
        WHERE m.list_id = ANY (ARRAY(SELECT id FROM drumbeat.lists)) AND m.user_id = contact AND m.email IS NOT NULL LIMIT 1;
    END IF;
    PERFORM drumbeat.add_event('preference.changed', row_to_json(e), ARRAY[NEW.person, CASE WHEN e.address IS NOT NULL THEN NEW.mailbox END], NEW.route = 'file') FROM (
        SELECT NEW.user_id, address, nullif(NEW.channel, '') AS channel, nullif(NEW.topic, '') AS topic, NEW.wanted, NEW.route, NEW.actor,
            drumbeat.event_time(NEW.changed_at) AS changed_at) e
    WHERE NEW.user_id IS NOT NULL OR e.address IS NOT NULL;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.tell_run_finished()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
BEGIN
    PERFORM drumbeat.add_event('run.finished', row_to_json(e), NULL, false) FROM (
        SELECT NEW.campaign, NEW.id AS run_id, NEW.lane AS channel, NEW.state, coalesce(NEW.audience, 0) AS audience,
            coalesce(NEW.sent, 0) AS sent, coalesce(NEW.skipped, 0) AS skipped, coalesce(NEW.failed, 0) AS failed, coalesce(NEW.unknown, 0) AS unknown,
            drumbeat.event_time(NEW.scheduled_for) AS scheduled_for, drumbeat.event_time(NEW.started_at) AS started_at,
            drumbeat.event_time(NEW.finished_at) AS finished_at) e;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.tell_suppressed()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
BEGIN
    PERFORM drumbeat.add_suppression_event(NEW, NEW.source IN ('import', 'sync'));
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.tell_suppressed_again()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
DECLARE
    s drumbeat.suppressions;
BEGIN
    IF drumbeat.wants_event('address.suppressed') THEN
        FOR s IN SELECT n.* FROM new_rows n JOIN old_rows o USING (mailbox, reason) WHERE CASE WHEN n.renewed_at > o.renewed_at
            THEN o.renewed_at < (SELECT max(greatest(changed_at, renewed_at)) FROM drumbeat.choices WHERE wanted) END
        LOOP
            s.created_at := s.renewed_at;
            s.source := NULL;
            s.detail := NULL;
            PERFORM drumbeat.add_suppression_event(s, true);
        END LOOP;
    END IF;
    RETURN NULL;
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.variant_of_call(id text)
 RETURNS text
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
AS $function$
BEGIN
    RETURN (SELECT variant FROM drumbeat.batches WHERE call_id = variant_of_call.id LIMIT 1);
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.wants_event(event_type text)
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE
AS $function$
BEGIN
    RETURN (SELECT event_type = ANY (event_types) FROM drumbeat.installation);
END $function$;

CREATE OR REPLACE FUNCTION drumbeat.with_parts(d jsonb)
 RETURNS jsonb
 LANGUAGE plpgsql
 STABLE
AS $function$
DECLARE
    texts text := (d - 'audience_sql' - 'only_if')::text;
    partials jsonb := '{}';
    used jsonb;
BEGIN
    IF d ? 'layout' OR strpos(texts, '{%') > 0 THEN
        LOOP
            SELECT jsonb_object_agg(name, jsonb_strip_nulls(to_jsonb(p) - 'name')) INTO used
            FROM drumbeat.partials p WHERE NOT partials ? name AND strpos(texts, regexp_replace(name, '(.)\.[^.]*$', '\1')) > 0;
            EXIT WHEN used IS NULL;
            partials := partials || used;
            texts := texts || used::text;
        END LOOP;
        d := d || jsonb_strip_nulls(jsonb_build_object('partials', nullif(partials, '{}'),
            'other_partials', (SELECT jsonb_agg(name ORDER BY name) FROM drumbeat.partials p WHERE NOT partials ? name)));
    END IF;
    IF d ? 'attachments' OR texts ILIKE '%cid:%' THEN
        d := d || drumbeat.files_for(coalesce(d -> 'attachments', '[]'), texts);
    END IF;
    RETURN d;
END $function$;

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

CREATE OR REPLACE FUNCTION drumbeat.write_preference()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
BEGIN
    IF TG_OP <> 'UPDATE' OR (NEW.user_id, NEW.channel, NEW.topic) IS DISTINCT FROM (OLD.user_id, OLD.channel, OLD.topic) THEN
        RAISE feature_not_supported USING MESSAGE = 'in drumbeat.preferences only wanted can be changed; call drumbeat.set_preference(user_id, channel, topic, wanted)',
            HINT = 'To erase a person, run: drumbeat forget USER_ID';
    END IF;
    PERFORM drumbeat.set_preference(NEW.user_id, NEW.channel, NEW.topic, NEW.wanted);
    RETURN NEW;
END $function$;

--
-- Views
--

CREATE VIEW drumbeat.run_status AS
 WITH lane AS MATERIALIZED (
         SELECT l.name,
            l.seconds_each,
            l.next_call_at,
            l.accounts AS healths,
            clock.at,
            l.held_until AS lane_held_until,
            l.hold_reason,
            ( SELECT stalls.detail
                   FROM drumbeat.stalls
                  WHERE stalls.lane = l.name AND stalls.run_id = 0 AND stalls.shown_until > clock.at) AS stall,
                CASE
                    WHEN i.last_tick_at IS NULL THEN 'no tick has come yet'::text
                    WHEN i.last_tick_at < (clock.at - '00:03:00'::interval) THEN 'no tick has come since '::text || drumbeat.moment(i.last_tick_at)
                    ELSE NULL::text
                END || '; is drumbeat serve or the scheduler running?'::text AS no_tick
           FROM drumbeat.lanes l,
            ( SELECT installation.singleton,
                    installation.events_secret,
                    installation.deployment,
                    installation.last_tick_at,
                    installation.clock_offset,
                    installation.domain_paces,
                    installation.set_back_from,
                    installation.event_types,
                    installation.event_destinations
                   FROM drumbeat.installation
                 LIMIT 1) i,
            LATERAL ( SELECT now() + i.clock_offset AS at) clock
        ), measured AS (
         SELECT r.id,
            r.campaign,
            r.scheduled_for,
            r.state,
            r.audience,
            r.started_at,
            r.detail,
            r.advice,
            r.awaits,
            r.canary,
            r.lane,
            l.name,
            l.seconds_each,
            l.next_call_at,
            l.healths,
            l.at,
            l.lane_held_until,
            l.hold_reason,
            l.stall,
            l.no_tick,
            p.run_id,
            p.sent,
            p.skipped,
            p.failed,
            p.unknown,
            p.pending,
            p.own_each,
            p.own_ready_at,
            p.due,
            p.in_quiet_hours,
            p.at_paced_domains,
            p.to_retry,
            p.open,
            p.queued,
            p.in_flight,
            p.largest,
            p.next_retry,
            p.senders,
            p.first_call_at,
            p.moved_at,
            p.due_at,
            p.first_morning,
            p.last_morning,
            p.waits_end,
            COALESCE(c.priority, 0) AS priority,
            btrim(c.pace) AS pace,
            c.quiet_hours,
            c.timezone,
            c.local_time,
            GREATEST(l.lane_held_until, a.held_until) AS held_until,
            a.faults,
            a.seconds_each AS account_each,
            a.account,
            l.lane_held_until > l.at OR a.probing AS held_indefinitely,
                CASE
                    WHEN l.lane_held_until > l.at THEN 'the lane is held: '::text || l.hold_reason
                    WHEN a.held THEN concat_ws('; '::text, (
                    CASE
                        WHEN n.named = '{default}'::text[] AND r.passed_over = '{}'::jsonb THEN 'the lane'::text
                        ELSE 'the account '::text || a.account
                    END || ' is held: '::text) || a.reason, ( SELECT string_agg(format('the account %s cannot send it: %s'::text, jsonb_each_text.key, jsonb_each_text.value), '; '::text) AS string_agg
                       FROM jsonb_each_text(r.passed_over) jsonb_each_text(key, value)))
                    ELSE NULL::text
                END AS hold,
                CASE
                    WHEN a.account <> n.named[1] THEN format('it goes through the account %s, while %s is held: %s'::text, a.account, n.named[1], (l.healths -> n.named[1]) ->> 'reason'::text)
                    ELSE NULL::text
                END AS failover,
            canary.canary_ends,
            x.tested_at,
                CASE
                    WHEN x.holds_rest THEN COALESCE(x.tested_at, canary.canary_ends, l.at) + c.test_wait
                    ELSE NULL::timestamp with time zone
                END AS test_ends,
                CASE
                    WHEN r.call_time > '00:00:00'::interval THEN EXTRACT(epoch FROM r.screen_time + r.call_time)::double precision * p.open::double precision / NULLIF(p.pending, 0)::double precision / max(p.senders) OVER (PARTITION BY r.lane)::double precision
                    WHEN l.seconds_each = 0::double precision THEN (EXTRACT(epoch FROM p.moved_at - p.first_call_at) / NULLIF(p.sent, 0)::numeric)::double precision
                    ELSE NULL::double precision
                END AS timed_each
           FROM drumbeat.progress(now() + (( SELECT installation.clock_offset
                   FROM drumbeat.installation)), with_paused => true) p(run_id, sent, skipped, failed, unknown, pending, own_each, own_ready_at, due, in_quiet_hours, at_paced_domains, to_retry, open, queued, in_flight, largest, next_retry, senders, first_call_at, moved_at, due_at, first_morning, last_morning, waits_end),
            LATERAL ( SELECT runs.id,
                    runs.campaign_id,
                    runs.campaign,
                    runs.lane,
                    runs.scheduled_for,
                    runs.state,
                    runs.detail,
                    runs.disabled,
                    runs.definition,
                    runs.revision,
                    runs.snapshot_attempts,
                    runs.snapshot_due_at,
                    runs.last_turn,
                    runs.paced_at,
                    runs.paced_size,
                    runs.seconds_each,
                    runs.steered_at,
                    runs.doubted_since,
                    runs.audience,
                    runs.sent,
                    runs.skipped,
                    runs.failed,
                    runs.unknown,
                    runs.started_at,
                    runs.finished_at,
                    runs.has_results,
                    runs.pruned,
                    runs.canary,
                    runs.canary_sent_at,
                    runs.braked,
                    runs.accepted_sent,
                    runs.accepted_bounced,
                    runs.accepted_complained,
                    runs.awaits,
                    runs.awaits_since,
                    runs.links_checked_at,
                    runs.pauses,
                    runs.priority,
                    runs.paced_by,
                    runs.screen_time,
                    runs.call_time,
                    runs.screened_out,
                    runs.slow_at,
                    runs.setbacks,
                    runs.advice,
                    runs.call_bytes,
                    runs.refused_alone,
                    runs.snapshot_slow_since,
                    runs.trimmed,
                    runs.emptied,
                    runs.indexed,
                    runs.audience_columns,
                    runs.has_extras,
                    runs.values_trimmed_to,
                    runs.passed_over,
                    runs.refusals,
                    runs.accepted_undelivered,
                    runs.overlaps_from,
                    runs.local_from,
                    runs.unreported
                   FROM drumbeat.runs
                  WHERE runs.id = p.run_id
                 OFFSET 0) r
             JOIN lane l ON l.name = r.lane
             LEFT JOIN LATERAL ( SELECT campaigns.id,
                    campaigns.name,
                    campaigns.audience_sql,
                    campaigns.list,
                    campaigns.topic,
                    campaigns.channel,
                    campaigns.from_address,
                    campaigns.reply_to,
                    campaigns.subject,
                    campaigns.text_body,
                    campaigns.html_body,
                    campaigns.provider_template,
                    campaigns.provider_variables,
                    campaigns.template,
                    campaigns.translations,
                    campaigns.send_at,
                    campaigns.cron,
                    campaigns.timezone,
                    campaigns.enabled,
                    campaigns.priority,
                    campaigns.pace,
                    campaigns.max_audience,
                    campaigns.expires_at,
                    campaigns.once_per,
                    campaigns.only_if,
                    campaigns.on_unknown,
                    campaigns.created_at,
                    campaigns.quiet_hours,
                    campaigns.canary,
                    campaigns.canary_wait,
                    campaigns.max_bounce_percent,
                    campaigns.max_complaint_percent,
                    campaigns.track_opens,
                    campaigns.track_clicks,
                    campaigns.data,
                    campaigns.source,
                    campaigns.needs_approval,
                    campaigns.check_links,
                    campaigns.check_links_every,
                    campaigns.layout,
                    campaigns.attachments,
                    campaigns.accounts,
                    campaigns.tags,
                    campaigns.headers,
                    campaigns.max_undelivered_percent,
                    campaigns.follows,
                    campaigns.follow_after,
                    campaigns.follow_if,
                    campaigns.local_time,
                    campaigns.variants,
                    campaigns.test_percent,
                    campaigns.test_wait,
                    campaigns.winner_by,
                    campaigns.holdout_percent,
                    campaigns.goal_sql,
                    campaigns.goal_window
                   FROM drumbeat.campaigns
                  WHERE campaigns.id = r.campaign_id
                 OFFSET 0) c ON true
             LEFT JOIN LATERAL ( SELECT experiments.run_id,
                    experiments.variants,
                    experiments.undecided,
                    experiments.holds_rest,
                    experiments.tested_at,
                    experiments.asked,
                    experiments.winner,
                    experiments.verdict,
                    experiments.converted,
                    experiments.goal_read_at,
                    experiments.goal_due_at,
                    experiments.goal_lease,
                    experiments.goal_turn,
                    experiments.goal_failures,
                    experiments.goal_error,
                    experiments.goal_told
                   FROM drumbeat.experiments
                  WHERE experiments.run_id = r.id AND experiments.undecided
                 OFFSET 0) x ON true,
            LATERAL ( SELECT
                        CASE r.canary
                            WHEN 'sending'::text THEN l.at
                            WHEN 'waiting'::text THEN r.canary_sent_at
                            ELSE NULL::timestamp with time zone
                        END + c.canary_wait AS canary_ends) canary,
            LATERAL ( SELECT drumbeat.accounts_of_run(r.campaign_id, r.passed_over) AS named
                 OFFSET 0) n,
            LATERAL drumbeat.account_in_use(l.healths, n.named, l.at) a(account, held, probing, held_until, reason, faults, seconds_each)
        ), paced AS (
         SELECT measured.id,
            measured.campaign,
            measured.scheduled_for,
            measured.state,
            measured.audience,
            measured.started_at,
            measured.detail,
            measured.advice,
            measured.awaits,
            measured.canary,
            measured.lane,
            measured.name,
            measured.seconds_each,
            measured.next_call_at,
            measured.healths,
            measured.at,
            measured.lane_held_until,
            measured.hold_reason,
            measured.stall,
            measured.no_tick,
            measured.run_id,
            measured.sent,
            measured.skipped,
            measured.failed,
            measured.unknown,
            measured.pending,
            measured.own_each,
            measured.own_ready_at,
            measured.due,
            measured.in_quiet_hours,
            measured.at_paced_domains,
            measured.to_retry,
            measured.open,
            measured.queued,
            measured.in_flight,
            measured.largest,
            measured.next_retry,
            measured.senders,
            measured.first_call_at,
            measured.moved_at,
            measured.due_at,
            measured.first_morning,
            measured.last_morning,
            measured.waits_end,
            measured.priority,
            measured.pace,
            measured.quiet_hours,
            measured.timezone,
            measured.local_time,
            measured.held_until,
            measured.faults,
            measured.account_each,
            measured.account,
            measured.held_indefinitely,
            measured.hold,
            measured.failover,
            measured.canary_ends,
            measured.tested_at,
            measured.test_ends,
            measured.timed_each,
            GREATEST(NULLIF(measured.seconds_each, 0::double precision), COALESCE(measured.timed_each,
                CASE
                    WHEN measured.seconds_each = 0::double precision THEN avg(measured.timed_each) OVER (PARTITION BY measured.lane)
                    ELSE NULL::double precision
                END)) AS lane_each
           FROM measured
        ), competing AS (
         SELECT paced.id,
            paced.campaign,
            paced.scheduled_for,
            paced.state,
            paced.audience,
            paced.started_at,
            paced.detail,
            paced.advice,
            paced.awaits,
            paced.canary,
            paced.lane,
            paced.name,
            paced.seconds_each,
            paced.next_call_at,
            paced.healths,
            paced.at,
            paced.lane_held_until,
            paced.hold_reason,
            paced.stall,
            paced.no_tick,
            paced.run_id,
            paced.sent,
            paced.skipped,
            paced.failed,
            paced.unknown,
            paced.pending,
            paced.own_each,
            paced.own_ready_at,
            paced.due,
            paced.in_quiet_hours,
            paced.at_paced_domains,
            paced.to_retry,
            paced.open,
            paced.queued,
            paced.in_flight,
            paced.largest,
            paced.next_retry,
            paced.senders,
            paced.first_call_at,
            paced.moved_at,
            paced.due_at,
            paced.first_morning,
            paced.last_morning,
            paced.waits_end,
            paced.priority,
            paced.pace,
            paced.quiet_hours,
            paced.timezone,
            paced.local_time,
            paced.held_until,
            paced.faults,
            paced.account_each,
            paced.account,
            paced.held_indefinitely,
            paced.hold,
            paced.failover,
            paced.canary_ends,
            paced.tested_at,
            paced.test_ends,
            paced.timed_each,
            paced.lane_each,
            paced.pending::double precision * GREATEST(paced.lane_each, NULLIF(paced.own_each, 0::double precision), NULLIF(paced.account_each, 0::double precision)) AS work,
                CASE
                    WHEN paced.state = 'sending'::text AND paced.awaits IS NULL AND NOT paced.held_indefinitely AND GREATEST(paced.own_each, paced.account_each) <= COALESCE(paced.lane_each, 0::double precision) THEN paced.due::double precision * COALESCE(paced.lane_each, 0.000000001::double precision)
                    ELSE 0::double precision
                END AS wants
           FROM paced
        ), queue AS (
         SELECT competing.id,
            competing.campaign,
            competing.scheduled_for,
            competing.state,
            competing.audience,
            competing.started_at,
            competing.detail,
            competing.advice,
            competing.awaits,
            competing.canary,
            competing.lane,
            competing.name,
            competing.seconds_each,
            competing.next_call_at,
            competing.healths,
            competing.at,
            competing.lane_held_until,
            competing.hold_reason,
            competing.stall,
            competing.no_tick,
            competing.run_id,
            competing.sent,
            competing.skipped,
            competing.failed,
            competing.unknown,
            competing.pending,
            competing.own_each,
            competing.own_ready_at,
            competing.due,
            competing.in_quiet_hours,
            competing.at_paced_domains,
            competing.to_retry,
            competing.open,
            competing.queued,
            competing.in_flight,
            competing.largest,
            competing.next_retry,
            competing.senders,
            competing.first_call_at,
            competing.moved_at,
            competing.due_at,
            competing.first_morning,
            competing.last_morning,
            competing.waits_end,
            competing.priority,
            competing.pace,
            competing.quiet_hours,
            competing.timezone,
            competing.local_time,
            competing.held_until,
            competing.faults,
            competing.account_each,
            competing.account,
            competing.held_indefinitely,
            competing.hold,
            competing.failover,
            competing.canary_ends,
            competing.tested_at,
            competing.test_ends,
            competing.timed_each,
            competing.lane_each,
            competing.work,
            competing.wants,
            sum(competing.wants) OVER (PARTITION BY competing.lane ORDER BY competing.priority DESC, competing.wants) + competing.wants * (count(*) OVER equals - count(*) OVER (equals ORDER BY competing.wants))::double precision AS ahead,
                CASE
                    WHEN first_value(competing.priority) OVER leaders > competing.priority AND first_value(competing.wants) OVER leaders > 0::double precision THEN first_value(competing.campaign) OVER leaders
                    ELSE NULL::text
                END AS behind,
                CASE
                    WHEN competing.state <> ALL (ARRAY['extracting'::text, 'sending'::text]) THEN NULL::text
                    WHEN competing.no_tick IS NOT NULL THEN competing.no_tick
                    WHEN competing.state = 'sending'::text AND competing.held_indefinitely THEN competing.hold
                    WHEN competing.state = 'sending'::text AND competing.awaits IS NULL AND competing.due > 0 THEN competing.stall
                    ELSE ( SELECT s.detail
                       FROM drumbeat.stalls s
                      WHERE s.lane = competing.lane AND s.run_id = competing.id AND s.shown_until > competing.at)
                END AS stopped
           FROM competing
          WINDOW equals AS (PARTITION BY competing.lane, competing.priority), leaders AS (PARTITION BY competing.lane ORDER BY (competing.wants > 0::double precision) DESC, competing.priority DESC, competing.id)
        )
 SELECT runs.id AS run_id,
    runs.campaign,
    runs.scheduled_for,
    runs.state,
    COALESCE(runs.audience, 0::bigint) AS audience,
    runs.sent,
    runs.skipped,
    runs.failed,
    runs.unknown,
    0::bigint AS pending,
    runs.started_at,
    runs.finished_at,
    NULL::timestamp with time zone AS eta,
    runs.detail
   FROM drumbeat.runs
  WHERE runs.finished_at IS NOT NULL
UNION ALL
 SELECT queue.id AS run_id,
    queue.campaign,
    queue.scheduled_for,
    queue.state,
    COALESCE(queue.audience, 0::bigint) AS audience,
    queue.sent,
    queue.skipped,
    queue.failed,
    queue.unknown,
    queue.pending,
    queue.started_at,
    NULL::timestamp with time zone AS finished_at,
        CASE
            WHEN queue.state = 'sending'::text AND queue.pending > 0 AND queue.stopped IS NULL AND queue.awaits IS NULL AND NOT b.failing AND queue.work IS NOT NULL THEN GREATEST(e.ends, queue.waits_end) +
            CASE
                WHEN queue.quiet_hours IS NOT NULL AND (queue.in_quiet_hours = 0 OR queue.due = 0 AND queue.first_morning = queue.last_morning) THEN drumbeat.nights(b.begins, EXTRACT(epoch FROM GREATEST(e.ends, queue.waits_end) - b.begins)::double precision, queue.quiet_hours, queue.timezone, queue.last_morning)
                ELSE '00:00:00'::interval
            END
            ELSE NULL::timestamp with time zone
        END AS eta,
        CASE
            WHEN queue.stopped IS NOT NULL THEN queue.stopped
            WHEN queue.state <> 'sending'::text THEN queue.detail
            WHEN queue.hold IS NOT NULL THEN queue.hold
            ELSE NULLIF(concat_ws('; '::text, queue.detail, queue.failover,
            CASE
                WHEN queue.canary = 'sending'::text THEN 'the canary is going out'::text
                WHEN queue.canary = 'waiting'::text AND queue.pending > 0 THEN 'the canary is out, and the rest wait until '::text || drumbeat.moment(queue.canary_ends)
                ELSE NULL::text
            END,
            CASE
                WHEN queue.test_ends IS NULL THEN NULL::text
                WHEN queue.tested_at IS NULL THEN 'the test of its variants is going out'::text
                WHEN queue.test_ends > queue.at THEN 'the test is out, and the rest wait for its winner until '::text || drumbeat.moment(queue.test_ends)
                ELSE 'the test is over, and the rest wait while its results are counted'::text
            END,
            CASE
                WHEN queue.to_retry > 0 THEN ( SELECT format('%s to be tried again from %s, after: %s'::text, to_char(queue.to_retry, 'FM999,999,999,999'::text), drumbeat.moment(b_1.not_before), b_1.reason) AS format
                   FROM drumbeat.batches b_1
                  WHERE b_1.id = queue.next_retry)
                ELSE NULL::text
            END,
            CASE
                WHEN queue.in_quiet_hours > 0 THEN format(
                CASE
                    WHEN queue.local_time IS NULL THEN '%s in quiet hours, which first end at %s'::text
                    ELSE '%s waiting for their local time, which next comes at %s'::text
                END, to_char(queue.in_quiet_hours, 'FM999,999,999,999'::text), drumbeat.moment(queue.first_morning))
                ELSE NULL::text
            END,
            CASE
                WHEN queue.at_paced_domains > 0 THEN to_char(queue.at_paced_domains, 'FM999,999,999,999'::text) || ' waiting for their domain''s pace'::text
                ELSE NULL::text
            END,
            CASE
                WHEN queue.due = 0 OR queue.awaits IS NOT NULL THEN NULL::text
                WHEN queue.own_each > queue.seconds_each AND queue.own_ready_at > queue.at THEN format('it waits for its own pace of %s, until %s'::text, queue.pace, drumbeat.moment(queue.own_ready_at))
                WHEN queue.account_each > queue.seconds_each THEN format('it keeps to the pace of the account %s'::text, queue.account)
                WHEN queue.behind IS NOT NULL THEN format('it waits behind the campaign "%s", which has a higher priority'::text, queue.behind)
                WHEN queue.next_call_at > (queue.at + '00:01:00'::interval) THEN 'it waits for the lane''s pace, until '::text || drumbeat.moment(queue.next_call_at)
                ELSE NULL::text
            END,
            CASE
                WHEN queue.pending > 0 AND queue.work IS NULL THEN 'the pace is off, and no call has been timed yet'::text
                ELSE NULL::text
            END,
            CASE
                WHEN queue.pending = 0 AND queue.unknown > 0 THEN 'those who are unknown are being settled'::text
                ELSE NULL::text
            END, queue.advice), ''::text)
        END AS detail
   FROM queue,
    LATERAL ( SELECT queue.to_retry > 0 AND (queue.faults > 1 OR queue.faults > 0 AND queue.due <= queue.to_retry) AS failing,
            GREATEST(queue.at, queue.held_until, queue.canary_ends, queue.test_ends,
                CASE
                    WHEN queue.canary IS NULL AND queue.test_ends IS NULL THEN queue.due_at
                    ELSE NULL::timestamp with time zone
                END) AS begins) b,
    LATERAL ( SELECT GREATEST(GREATEST(b.begins, queue.own_ready_at) + drumbeat.seconds(queue.work), GREATEST(queue.at, queue.held_until, queue.next_call_at) + drumbeat.seconds(queue.ahead)) AS ends) e;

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
    LATERAL ( SELECT GREATEST(COALESCE(sum(fate_counts.people) FILTER (WHERE fate_counts.fate = 1), 0::numeric)::bigint, ( SELECT t.delivered
                   FROM drumbeat.run_totals t
                  WHERE t.run_id = r.id)) AS delivered,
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

CREATE VIEW drumbeat.run_variants AS
 SELECT x.run_id,
    v.variant,
    v.people,
    v.sent,
    e.opened,
    e.clicked,
    COALESCE((x.converted ->> v.variant)::bigint, 0::bigint) AS converted,
    NOT v.variant IS DISTINCT FROM x.winner AS winner
   FROM drumbeat.experiments x,
    LATERAL ( SELECT variant.variant,
            COALESCE(counted.people, 0::bigint) AS people,
            COALESCE(counted.sent, 0::bigint) AS sent
           FROM unnest(x.variants) variant(variant)
             LEFT JOIN ( SELECT batches.variant,
                    sum(batches.size) FILTER (WHERE batches.state <> 'skipped'::text OR batches.reason = 'holdout'::text) AS people,
                    sum(batches.size) FILTER (WHERE batches.state = 'sent'::text) AS sent
                   FROM drumbeat.batches
                  WHERE batches.run_id = x.run_id
                  GROUP BY batches.variant) counted USING (variant)) v,
    LATERAL ( SELECT COALESCE(sum(variant_counts.people) FILTER (WHERE variant_counts.fate = 6), 0::numeric)::bigint AS opened,
            COALESCE(sum(variant_counts.people) FILTER (WHERE variant_counts.fate = 7), 0::numeric)::bigint AS clicked
           FROM drumbeat.variant_counts
          WHERE variant_counts.run_id = x.run_id AND variant_counts.variant = v.variant) e;

--
-- Triggers
--

CREATE TRIGGER batch_sent AFTER UPDATE OF state ON drumbeat.batches FOR EACH ROW WHEN (new.state = 'sent'::text AND old.state <> 'sent'::text AND new.size > 0) EXECUTE FUNCTION drumbeat.add_follow_ups();

CREATE TRIGGER batches_truncated AFTER TRUNCATE ON drumbeat.batches FOR EACH STATEMENT EXECUTE FUNCTION drumbeat.drop_reached();

CREATE TRIGGER bloom_wanted BEFORE INSERT ON drumbeat.batches FOR EACH ROW WHEN (new.id_bloom = '{}'::bigint[]) EXECUTE FUNCTION drumbeat.fill_bloom();

CREATE TRIGGER call_lost AFTER UPDATE OF state ON drumbeat.batches FOR EACH ROW WHEN (new.state = 'unknown'::text AND new.call_id IS NOT NULL) EXECUTE FUNCTION drumbeat.note_lost_call();

CREATE TRIGGER members_joined BEFORE UPDATE OF user_ids, locale ON drumbeat.batches FOR EACH ROW WHEN (new.size > old.size OR new.locale IS NOT NULL AND new.id_bloom IS NULL) EXECUTE FUNCTION drumbeat.fill_bloom();

CREATE TRIGGER members_removed AFTER DELETE OR UPDATE OF user_ids ON drumbeat.batches FOR EACH ROW WHEN (old.reach_index_id IS NOT NULL) EXECUTE FUNCTION drumbeat.drop_reached();

CREATE TRIGGER part_sent AFTER INSERT ON drumbeat.batches FOR EACH ROW WHEN (new.state = 'sent'::text AND new.call_id IS NOT NULL) EXECUTE FUNCTION drumbeat.add_follow_ups();

CREATE TRIGGER follows_set AFTER INSERT OR UPDATE OF follows ON drumbeat.campaigns FOR EACH ROW WHEN (new.follows IS NOT NULL) EXECUTE FUNCTION drumbeat.refuse_cycle();

CREATE TRIGGER goal_changed AFTER UPDATE OF goal_sql, goal_window ON drumbeat.campaigns FOR EACH ROW WHEN (old.goal_sql IS DISTINCT FROM new.goal_sql OR old.goal_window IS DISTINCT FROM new.goal_window) EXECUTE FUNCTION drumbeat.read_goal_again();

CREATE TRIGGER schedule_changed AFTER UPDATE ON drumbeat.campaigns FOR EACH ROW WHEN (old.send_at IS DISTINCT FROM new.send_at OR old.cron IS DISTINCT FROM new.cron OR old.timezone IS DISTINCT FROM new.timezone OR old.enabled IS DISTINCT FROM new.enabled OR old.expires_at IS DISTINCT FROM new.expires_at) EXECUTE FUNCTION drumbeat.reschedule();

CREATE TRIGGER schedule_new AFTER INSERT ON drumbeat.campaigns FOR EACH ROW EXECUTE FUNCTION drumbeat.reschedule();

CREATE TRIGGER preference_changed AFTER INSERT ON drumbeat.choice_changes FOR EACH ROW WHEN (drumbeat.wants_event('preference.changed'::text)) EXECUTE FUNCTION drumbeat.tell_preference_changed();

CREATE TRIGGER notification_finished AFTER UPDATE OF due_at ON drumbeat.notifications FOR EACH ROW WHEN (old.due_at IS NOT NULL AND new.due_at IS NULL AND drumbeat.wants_event('notification.finished'::text)) EXECUTE FUNCTION drumbeat.tell_notification_finished();

CREATE CONSTRAINT TRIGGER notifications_committed AFTER INSERT ON drumbeat.notifications DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN ((new.data -> chr(1)) ? 'data'::text) EXECUTE FUNCTION drumbeat.start_life();

CREATE TRIGGER write_preference INSTEAD OF INSERT OR DELETE OR UPDATE ON drumbeat.preferences FOR EACH ROW EXECUTE FUNCTION drumbeat.write_preference();

CREATE TRIGGER run_finished AFTER UPDATE OF finished_at ON drumbeat.runs FOR EACH ROW WHEN (old.finished_at IS NULL AND new.finished_at IS NOT NULL AND drumbeat.wants_event('run.finished'::text)) EXECUTE FUNCTION drumbeat.tell_run_finished();

CREATE TRIGGER run_never_started AFTER INSERT ON drumbeat.runs FOR EACH ROW WHEN (new.finished_at IS NOT NULL AND drumbeat.wants_event('run.finished'::text)) EXECUTE FUNCTION drumbeat.tell_run_finished();

CREATE TRIGGER runs_truncated BEFORE TRUNCATE ON drumbeat.runs FOR EACH STATEMENT EXECUTE FUNCTION drumbeat.keep_truncated_runs();

CREATE TRIGGER values_deleted AFTER DELETE ON drumbeat.runs FOR EACH ROW WHEN (old.has_extras) EXECUTE FUNCTION drumbeat.drop_audience_values();

CREATE TRIGGER values_truncated AFTER TRUNCATE ON drumbeat.runs FOR EACH STATEMENT EXECUTE FUNCTION drumbeat.drop_audience_values();

CREATE TRIGGER address_suppressed AFTER INSERT ON drumbeat.suppressions FOR EACH ROW WHEN (drumbeat.wants_event('address.suppressed'::text)) EXECUTE FUNCTION drumbeat.tell_suppressed();

CREATE TRIGGER address_suppressed_again AFTER UPDATE ON drumbeat.suppressions REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION drumbeat.tell_suppressed_again();
