-- Something to watch for an hour and a half, and something to come.
INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, html_body, pace, send_at, cron)
VALUES
    ('product-news', 'news', 'SELECT id FROM users', 'Acme <news@example.com>', 'What is new, {{ name | default: "friend" }}',
     '<h2>Hello {{ name | default: "there" }}</h2><p>Here is what we have been making.</p>', '10/5s', now(), NULL),
    ('weekly-digest', 'digest', 'SELECT id FROM users', 'Acme <news@example.com>', 'Your week',
     '<p>Hi {{ name | default: "there" }}, this was your week.</p>', NULL, NULL, '0 9 * * 1');
