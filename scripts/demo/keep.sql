CREATE TABLE orders (user_id bigint, created_at timestamptz);
-- Only invoices and receipts go to these, so the sandbox's faults meet no other campaign.
INSERT INTO users SELECT 10000 + n, 'customer' || n || '@example.com', 'Customer ' || n FROM generate_series(1, 40) n;
-- Phone numbers to look up, and languages and time zones to plan for.
CREATE OR REPLACE VIEW drumbeat_contacts AS
SELECT id AS user_id, email, name, '+8210' || 20000000 + id AS phone, CASE id % 13 WHEN 2 THEN 'ko' ELSE 'en' END AS locale,
       (ARRAY['Europe/London', 'America/New_York', 'Asia/Seoul'])[1 + id % 3] AS timezone
FROM users;

INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, html_body, pace, send_at)
VALUES
    -- Something to watch for an hour and a half.
    ('product-news', 'news', 'SELECT id FROM users WHERE id <= 10000', 'Acme <news@example.com>', 'What is new, {{ name | default: "friend" }}',
     '<h2>Hello {{ name | default: "there" }}</h2><p>Here is what we have been making.</p>', '10/5s', now()),
    ('survey', 'news', 'SELECT id FROM users WHERE id <= 3000', 'Acme <news@example.com>', 'Two questions', '<p>Tell us what to make next.</p>', '10/5s', now()),
    ('invoices', 'service', 'SELECT id FROM users WHERE id BETWEEN 10001 AND 10020', 'Acme <billing@example.com>', 'Your invoice',
     '<p>Your invoice is ready, {{ name }}.</p>', NULL, now()),
    -- Straight after the failure of invoices, its lost answer would look like an outage.
    ('receipts', 'service', 'SELECT id FROM users WHERE id > 10020', 'Acme <billing@example.com>', 'Your receipt',
     '<p>Thank you, {{ name }}.</p>', NULL, now() + '10 seconds'),
    ('welcome', 'onboarding', 'SELECT id FROM users WHERE id <= 1000', 'Acme <hello@example.com>', 'Welcome',
     '<p>Here is how to begin, {{ name | default: "friend" }}.</p>', NULL, now());

INSERT INTO drumbeat.campaigns (name, topic, follows, follow_after, only_if, from_address, subject, html_body)
VALUES
    ('tips', 'onboarding', 'welcome', '2 seconds', 'contact.user_id % 10 < 8', 'Acme <hello@example.com>', 'Three tips', '<p>Save a search, share it, and set an alert.</p>'),
    ('first-order', 'onboarding', 'tips', '2 seconds', 'contact.user_id % 2 = 1', 'Acme <hello@example.com>', 'Your first order', '<p>Delivery is free this week.</p>'),
    ('how-was-it', 'onboarding', 'first-order', '3 days', NULL, 'Acme <hello@example.com>', 'How was it?', '<p>Tell us in one minute.</p>');

INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, html_body, send_at, variants, test_percent, holdout_percent, goal_sql)
VALUES ('spring-sale', 'offers', 'SELECT id FROM users WHERE id <= 10000', 'Acme <shop@example.com>', 'Our spring sale', '<p>It ends on Sunday.</p>', now(),
        '{"a": {}, "b": {"subject": "20% off until Sunday"}}', 50, 20, 'SELECT user_id, created_at FROM orders');

INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, html_body, translations, send_at, local_time)
VALUES ('holiday-hours', 'news', 'SELECT id FROM users WHERE id <= 3000', 'Acme <news@example.com>', 'Our holiday hours', '<p>We close early on Friday.</p>',
        '{"ko": {"subject": "연휴 영업 시간", "html_body": "<p>금요일에는 일찍 닫습니다.</p>"}}', date_trunc('day', now()) + '2 days', '09:00');

INSERT INTO drumbeat.templates (name, from_address, subject, html_body)
VALUES ('password-reset', 'Acme <help@example.com>', 'Reset your password', '<p>Your code is <b>{{ code }}</b>.</p>');
SELECT drumbeat.notify('reset-' || id, id, 'password-reset', '{"code": "481516"}') FROM unnest('{2,7}'::int[]) id;
SELECT drumbeat.set_preference('7', 'email', 'offers', false);

INSERT INTO drumbeat.testers VALUES ('email', 'me@example.com', 'demo-operator', now());

INSERT INTO drumbeat.segments (name, description, audience_sql)
VALUES ('everyone', 'Every user', 'SELECT id FROM users WHERE id <= 10000'),
       ('buyers', 'Those who have ordered', 'SELECT user_id, count(*) AS orders FROM orders GROUP BY 1');
