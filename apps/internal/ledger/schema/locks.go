package schema

import "time"

const (
	lockPatience     = 2 * time.Minute
	lockNotAvailable = "55P03"
)

// locksSQL takes every lock that the migrations since the last release need, before they do any work. It is part of the script, so
// that migrate --print has it too. It takes the version to be reached, and the seconds for which to try.
//
// That release may be sending, and locks these tables in many orders. So a try lasts half a second, which is less than PostgreSQL
// takes to end a sender's transaction as a deadlock. A try that fails gives up all its locks, and those queued behind it go on.
const locksSQL = `
DO $migrate$
DECLARE
    tables regclass[] := ARRAY(
        SELECT to_regclass('drumbeat.' || name) FROM unnest('{lanes,runs,batches,campaigns,templates,topics,installation,notifications,keys,hosts,pages,timeline,choices,suppressions,outbox,preferences,run_status,run_delivery}'::text[]) name
        WHERE to_regclass('drumbeat.' || name) IS NOT NULL);
    give_up_at timestamptz := clock_timestamp() + interval '%[2]g seconds';
    usual_timeout text := current_setting('lock_timeout');
    try_ends_at timestamptz;
    wanted regclass;
BEGIN
WHILE tables <> '{}' AND NOT EXISTS (SELECT FROM drumbeat.migrations WHERE version = %[1]d) LOOP
    BEGIN
        -- This lock stops no reader or writer, and autovacuum gives way only to a wait of over a second.
        SET LOCAL lock_timeout = '3s';
        EXECUTE 'LOCK ' || array_to_string(tables, ', ') || ' IN SHARE UPDATE EXCLUSIVE MODE';
        try_ends_at := clock_timestamp() + interval '500 ms';
        FOREACH wanted IN ARRAY tables LOOP
            PERFORM set_config('lock_timeout', greatest(1, 1000 * extract(epoch FROM try_ends_at - clock_timestamp()))::int::text, true);
            EXECUTE 'LOCK ' || wanted;
        END LOOP;
        PERFORM set_config('lock_timeout', usual_timeout, true);
        EXIT;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
        IF clock_timestamp() >= give_up_at THEN
            RAISE lock_not_available USING MESSAGE = concat('the tables were in use for all of %[2]g seconds', (
                SELECT ', longest by ' || string_agg(holder, ' and ') FROM (
                    SELECT concat('process ', pid, ' (', concat_ws(', ', nullif(application_name, ''), 'role ' || usename,
                        'in a transaction for ' || date_trunc('second', clock_timestamp() - xact_start)), ')') AS holder
                    FROM pg_stat_activity WHERE datname = current_database() AND pid IN (SELECT pid FROM pg_locks WHERE relation = ANY (tables) AND granted)
                    ORDER BY xact_start NULLS FIRST LIMIT 3) holders),
                '; migrate again once that snapshot, export or backup has ended, or end it with pg_terminate_backend');
        END IF;
    END;
    -- The next try begins with the table that was in use, and so waits for it while holding no other.
    tables := array_remove(wanted || array_remove(tables, wanted), NULL);
    PERFORM pg_sleep(1);
END LOOP;
END $migrate$;
`
