-- Two campaigns with a made-up past. Their runs are as they would be after the retention, with only their counts.
INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, html_body, cron, track_opens, track_clicks)
VALUES
    ('weekly-digest', 'digest', 'SELECT id FROM users WHERE id <= 10000', 'Acme <news@example.com>', 'Your week',
     '<p>Hi {{ name | default: "there" }}, this was your week.</p>', '0 9 * * 1', true, true),
    ('daily-deal', 'offers', 'SELECT id FROM users WHERE id <= 2000', 'Acme <shop@example.com>', 'The deal of the day',
     '<p>Today only, {{ name | default: "friend" }}.</p>', '0 7 * * *', true, true);

INSERT INTO drumbeat.runs (campaign_id, campaign, lane, scheduled_for, started_at, finished_at, state, audience, sent, skipped, pruned, trimmed, emptied, indexed)
SELECT c.id, name, channel, at, at, at + people * interval '5 ms', 'done', people, people - people / 50, people / 50, true, true, true, true
FROM (VALUES ('weekly-digest', 40, interval '7 days', date_trunc('week', now(), 'UTC') + '9 hours', 10000, 90),
             ('daily-deal', 200, interval '1 day', date_trunc('day', now(), 'UTC') + '7 hours', 2000, 3)) past (name, runs, every, latest, reach, growth)
JOIN drumbeat.campaigns c USING (name), generate_series(1, runs) ago, LATERAL (SELECT latest - ago * every AS at, reach - ago * growth AS people) run
ORDER BY at;

-- Delivered, bounced, unsubscribed, opened and clicked.
INSERT INTO drumbeat.fate_counts (run_id, fate, slot, people)
SELECT id, fate, 0, sent * share * (1 + swing * sin(id * fate))
FROM drumbeat.runs, (VALUES (1, 0.98, 0.005), (2, 0.004, 0.4), (5, 0.002, 0.5), (6, 0.41, 0.12), (7, 0.06, 0.25)) rates (fate, share, swing)
WHERE pruned;
