-- Of those in the test, 3% of the holdout order, 5% of a and 8% of b.
INSERT INTO orders
SELECT user_id::bigint, now() FROM drumbeat.batches, unnest(user_ids) user_id
WHERE abs(hashtext(user_id) % 100) < CASE variant WHEN 'holdout' THEN 3 WHEN 'a' THEN 5 WHEN 'b' THEN 8 END;

-- An edit of the window has them counted at once.
UPDATE drumbeat.campaigns SET goal_window = '3 days' WHERE name = 'spring-sale';
