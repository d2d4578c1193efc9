-- Why a paused run is paused, oldest first: [{"cause": "brake", "detail": "..."}]. Its detail joins the same sentences.
ALTER TABLE drumbeat.runs ADD pauses jsonb NOT NULL DEFAULT '[]';

-- Until now a run had one cause, in its detail. Restore detection wrote over that, but the timeline still has it.
-- A campaign that is still disabled or deleted is not taken from there, since the next tick finds it.
WITH details AS (
    SELECT id, 2 AS place, detail FROM drumbeat.runs WHERE state = 'paused' AND detail IS NOT NULL
    UNION ALL
    SELECT r.id, 1, CASE earlier.detail WHEN 'by drumbeat pause' THEN 'someone ran drumbeat pause'
        ELSE regexp_replace(earlier.detail, '^by (.*) in the console$', '\1 paused it in the console') END
    FROM drumbeat.runs r, LATERAL (
        SELECT step, detail FROM drumbeat.timeline WHERE run_id = r.id AND step IN ('paused', 'resumed') ORDER BY id DESC OFFSET 1 LIMIT 1) earlier
    WHERE r.state = 'paused' AND r.detail LIKE '% could get a second copy.' AND earlier.step = 'paused' AND earlier.detail NOT LIKE 'its campaign %'
), causes AS (
    SELECT id, place, d.detail, CASE
        WHEN r.disabled THEN 'disabled'
        WHEN r.doubted_since IS NOT NULL AND d.detail LIKE '% could get a second copy.' THEN 'restore'
        WHEN d.detail LIKE 'it has passed its max%' THEN 'brake'
        WHEN d.detail LIKE 'its canary, of %' OR d.detail LIKE 'most of its canary %' THEN 'canary'
        WHEN d.detail = 'its digest waits for approval' THEN 'approval'
        WHEN d.detail = 'someone ran drumbeat pause' OR d.detail LIKE '% paused it in the console' THEN 'operator'
        WHEN d.detail LIKE 'it has % broken link%' THEN 'broken_links'
        WHEN d.detail LIKE 'it needs the crawler, %' THEN 'no_crawler'
        WHEN d.detail LIKE 'nothing sends % here: %' THEN 'no_sender'
        WHEN d.detail = 'its audience was edited while its campaign was disabled' THEN 'other_audience'
        ELSE 'fault' END AS cause
    FROM details d JOIN drumbeat.runs r USING (id)
)
UPDATE drumbeat.runs r SET (pauses, detail) = (
    SELECT jsonb_agg(jsonb_build_object('cause', cause, 'detail', detail) ORDER BY place), string_agg(detail, '; also, ' ORDER BY place)
    FROM causes WHERE id = r.id)
WHERE id IN (SELECT id FROM causes);
