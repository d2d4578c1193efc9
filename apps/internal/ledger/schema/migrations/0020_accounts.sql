CREATE FUNCTION drumbeat.are_accounts(names text[]) RETURNS boolean LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT array_ndims(names) IS NOT DISTINCT FROM 1 AND array_lower(names, 1) = 1 AND cardinality(names) <= 20
        AND cardinality(names) = (SELECT count(DISTINCT name) FROM unnest(names) name WHERE name ~ '^[a-z][a-z0-9_]{0,31}$')
$$;

ALTER TABLE drumbeat.campaigns ADD accounts text[],
    ADD CONSTRAINT "accounts must be 1 to 20 different names, in lower case" CHECK (drumbeat.are_accounts(accounts));
ALTER TABLE drumbeat.templates ADD accounts text[],
    ADD CONSTRAINT "accounts must be 1 to 20 different names, in lower case" CHECK (drumbeat.are_accounts(accounts));
ALTER TABLE drumbeat.topics ADD accounts text[],
    ADD CONSTRAINT "accounts must be 1 to 20 different names, in lower case" CHECK (drumbeat.are_accounts(accounts));

-- Each account's health, as a ledger.Healths. It is in the lane's row so that the lane's lock covers it.
-- The last release keeps its one account's health in the lane's own columns.
ALTER TABLE drumbeat.lanes ADD accounts jsonb NOT NULL DEFAULT '{}';
UPDATE drumbeat.lanes SET accounts = jsonb_build_object('default', jsonb_strip_nulls(jsonb_build_object(
    'probing', probing, 'held_until', nullif(held_until, 'epoch'), 'reason', hold_reason, 'opened_at', nullif(opened_at, 'epoch'),
    'faults', faults, 'call_limit', call_limit, 'limited_at', nullif(limited_at, 'epoch'))))
WHERE probing OR faults > 0 OR call_limit > 0;

-- Where the last call went, as a ledger.Via. The last release does not write it.
ALTER TABLE drumbeat.batches ADD account text;
ALTER TABLE drumbeat.notifications ADD account text;
-- Whose hold it is. Empty is the whole lane's.
ALTER TABLE drumbeat.timeline ADD account text NOT NULL DEFAULT '';
-- passed_over says why each of some further accounts cannot send the run. refusals is a ledger.Refusals.
ALTER TABLE drumbeat.runs ADD passed_over jsonb NOT NULL DEFAULT '{}', ADD refusals jsonb NOT NULL DEFAULT '{}';

-- A message's own accounts, or else its template's, or else its topic's. The views' readers may have no right to those tables.
CREATE FUNCTION drumbeat.accounts_of(own text[], of_template text, of_topic text) RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF own IS NULL AND of_template IS NOT NULL THEN
        SELECT accounts, coalesce(of_topic, topic) INTO own, of_topic FROM drumbeat.templates WHERE name = of_template;
    END IF;
    RETURN coalesce(own, (SELECT accounts FROM drumbeat.topics WHERE name = coalesce(nullif(lower(btrim(of_topic)), ''), 'service')), '{default}');
END $$;

-- Those that a run may use now. The first is never passed over.
CREATE FUNCTION drumbeat.accounts_of_run(campaign bigint, passed_over jsonb) RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named text[] := coalesce((SELECT drumbeat.accounts_of(accounts, template, topic) FROM drumbeat.campaigns WHERE id = campaign), '{default}');
BEGIN
    IF passed_over = '{}' THEN
        RETURN named;
    END IF;
    RETURN ARRAY(SELECT name FROM unnest(named) WITH ORDINALITY n (name, place) WHERE place = 1 OR NOT passed_over ? name ORDER BY place);
END $$;

-- The first account that is open, or else the one that may be called soonest. Package ledger's Healths.InUse is the same.
CREATE FUNCTION drumbeat.account_in_use(healths jsonb, accounts text[], at timestamptz)
RETURNS TABLE (account text, held boolean, probing boolean, held_until timestamptz, reason text, faults integer, seconds_each double precision)
LANGUAGE sql STABLE ROWS 1 AS $$
    SELECT name, s.held, h.probing IS TRUE, h.held_until, coalesce(h.reason, ''), coalesce(h.faults, 0), coalesce(h.seconds_each, 0)
    FROM unnest(accounts) WITH ORDINALITY n (name, place),
        jsonb_to_record(coalesce(healths -> name, '{}')) h (probing boolean, held_until timestamptz, reason text, faults integer, seconds_each float8),
        LATERAL (SELECT (h.probing OR h.held_until > at) IS TRUE AS held) s
    ORDER BY CASE WHEN s.held THEN coalesce(h.held_until, 'epoch') END NULLS FIRST, place LIMIT 1
$$;

CREATE FUNCTION drumbeat.account_name(via text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(split_part(via, '/', 1), 'default')
$$;

CREATE FUNCTION drumbeat.history_with_accounts(user_id text)
RETURNS TABLE (campaign text, run_id bigint, outcome text, reason text, at timestamptz, account text)
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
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
$$;

CREATE OR REPLACE FUNCTION drumbeat.history(user_id text)
RETURNS TABLE (campaign text, run_id bigint, outcome text, reason text, at timestamptz) LANGUAGE sql STABLE AS $$
    SELECT campaign, run_id, outcome, reason, at FROM drumbeat.history_with_accounts(user_id)
$$;
