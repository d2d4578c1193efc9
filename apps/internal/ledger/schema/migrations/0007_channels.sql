-- Whether a value is a message's data: an object whose values are text, numbers or booleans.
CREATE FUNCTION drumbeat.is_data(value jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT CASE WHEN jsonb_typeof(value) <> 'object' OR octet_length(value::text) > 65536 THEN false
        ELSE NOT EXISTS (SELECT FROM jsonb_each(value) AS f (name, field) WHERE jsonb_typeof(field) IN ('object', 'array')) END
$$;

ALTER TABLE drumbeat.templates
    ADD data jsonb,
    DROP CONSTRAINT "channel must be email",
    DROP CONSTRAINT "give subject, and text_body or html_body",
    ADD CONSTRAINT "channel must be email, push, sms or webhook" CHECK (channel IN ('email', 'push', 'sms', 'webhook')),
    ADD CONSTRAINT "give subject, and text_body or html_body"
        CHECK (channel <> 'email' OR coalesce(subject, '') <> '' AND concat(text_body, html_body) <> ''),
    ADD CONSTRAINT "push and sms take text_body, and no html_body"
        CHECK (channel NOT IN ('push', 'sms') OR coalesce(text_body, '') <> '' AND coalesce(html_body, '') = ''),
    ADD CONSTRAINT "data is for the channels push and webhook" CHECK (data IS NULL OR channel IN ('push', 'webhook')),
    ADD CONSTRAINT "data must be a flat JSON object of at most 64 KiB" CHECK (drumbeat.is_data(data));

ALTER TABLE drumbeat.campaigns
    ADD data jsonb,
    DROP CONSTRAINT "channel must be email",
    DROP CONSTRAINT "give from_address and subject, or a template",
    DROP CONSTRAINT "give one of: the bodies, template or provider_template",
    ADD CONSTRAINT "channel must be email, push, sms or webhook" CHECK (channel IN ('email', 'push', 'sms', 'webhook')),
    ADD CONSTRAINT "give from_address and subject, or a template" CHECK (channel <> 'email'
        OR provider_template IS NOT NULL OR template IS NOT NULL OR (coalesce(from_address, '') <> '' AND coalesce(subject, '') <> '')),
    ADD CONSTRAINT "give one of: the bodies, template or provider_template"
        CHECK (num_nonnulls(nullif(concat(text_body, html_body), ''), template, provider_template)
            IN (1, CASE WHEN channel = 'webhook' AND data IS NOT NULL THEN 0 ELSE 1 END)),
    ADD CONSTRAINT "push and sms take no html_body or provider_template"
        CHECK (channel NOT IN ('push', 'sms') OR concat(html_body, provider_template) = ''),
    ADD CONSTRAINT "data is for the channels push and webhook" CHECK (data IS NULL OR channel IN ('push', 'webhook')),
    ADD CONSTRAINT "data must be a flat JSON object of at most 64 KiB" CHECK (drumbeat.is_data(data));

-- A run also notes its template's channel, which must be its own.
CREATE OR REPLACE FUNCTION drumbeat.definition(c drumbeat.campaigns) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT jsonb_strip_nulls(to_jsonb(t) - 'name') || jsonb_build_object('template_channel', t.channel)
                     FROM drumbeat.templates t WHERE t.name = c.template), '{}')
        || jsonb_strip_nulls(to_jsonb(c) - '{send_at,cron,enabled,priority,expires_at,on_unknown,created_at}'::text[]
            || jsonb_build_object('text_body', nullif(c.text_body, ''), 'html_body', nullif(c.html_body, ''),
                                  'from_address', nullif(c.from_address, '')))
$$;

-- Single messages have holds of their own, so that a campaign which is throttled stops no login code.
INSERT INTO drumbeat.lanes (name)
VALUES ('push'), ('sms'), ('webhook'), ('instant email'), ('instant push'), ('instant sms'), ('instant webhook');

-- Its members were split off for trouble that may be their own, so that more of it is no sign of an outage.
ALTER TABLE drumbeat.batches ADD deferred boolean NOT NULL DEFAULT false;

-- The address of an SMS is a phone number, and that of a push a device's token.
ALTER TABLE drumbeat.suppressions ADD channel text NOT NULL DEFAULT 'email';
