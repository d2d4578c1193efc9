-- Each tick records both. clock_offset is how far its clock, which the ledger's times are by, is ahead of this server's.
-- domain_paces is its DRUMBEAT_DOMAIN_PACE: {"naver.com": "600/1m"}.
ALTER TABLE drumbeat.installation ADD clock_offset interval NOT NULL DEFAULT '0', ADD domain_paces jsonb,
    -- The last tick before the clock was last set back.
    ADD set_back_from timestamptz;

-- What the watchdog found at its last look. It has no foreign key, since a locked row may be the cause.
CREATE TABLE drumbeat.stalls (
    -- Empty for the ticks.
    lane        text NOT NULL,
    -- 0 for the whole lane.
    run_id      bigint NOT NULL,
    detail      text NOT NULL,
    -- How many people were due.
    due         bigint NOT NULL,
    found_at    timestamptz NOT NULL,
    -- In the past until a later look has found it too, and again soon after the watchdog stops.
    shown_until timestamptz NOT NULL,
    PRIMARY KEY (lane, run_id)
);

DO $$
DECLARE writer regrole;
BEGIN
    FOR writer IN SELECT DISTINCT grantee FROM pg_class, aclexplode(relacl)
        WHERE oid = 'drumbeat.batches'::regclass AND privilege_type = 'UPDATE' AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON drumbeat.stalls TO %s', writer);
    END LOOP;
END $$;

-- The time that one recipient takes at a pace, or 0 for off. Package pace's SecondsEach is the same.
CREATE FUNCTION drumbeat.seconds_each(pace text) RETURNS double precision
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    RETURN coalesce((
        SELECT sum(coalesce(nullif(part[1], '')::float8, 1) / split_part(pace, '/', 1)::float8
            * CASE part[2] WHEN 'ms' THEN 0.001 WHEN 's' THEN 1 WHEN 'm' THEN 60 WHEN 'h' THEN 3600 ELSE 86400 END)
        FROM regexp_matches(lower(split_part(pace, '/', 2)), '([0-9.]*)(ms|[smhd])', 'g') part), 0);
EXCEPTION WHEN data_exception THEN
    RETURN 0; -- the sender reports a pace that cannot be read
END $$;

-- Stops at three centuries, so that no pace can overflow a timestamp.
CREATE FUNCTION drumbeat.seconds(seconds double precision) RETURNS interval
LANGUAGE sql IMMUTABLE AS $$
    SELECT interval '1 second' * CASE WHEN seconds > 1e10 THEN 1e10 ELSE seconds END
$$;

CREATE FUNCTION drumbeat.moment(at timestamptz) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"')
$$;

-- The quiet hours that fall within so many seconds of sending from begins, for people who share one clock.
-- morning is any end of their quiet hours, or NULL to go by the campaign's time zone.
CREATE FUNCTION drumbeat.nights(begins timestamptz, seconds double precision, quiet_hours text, zone text, morning timestamptz)
RETURNS interval LANGUAGE plpgsql STABLE AS $$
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
END $$;
