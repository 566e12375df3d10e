-- What was told about any revision of the check's window, and whether it arrived.
WITH chosen AS (SELECT check_id, monitor, window_label FROM check_history WHERE check_id IN (SELECT unnest($checks))),
sent AS (SELECT *, unnest(targets) AS target FROM notifications)
SELECT chosen.check_id, kind, target, count(attempted_at) AS attempts,
    min(attempted_at) FILTER (WHERE delivered) AS delivered_at, arg_max(error, attempted_at) AS error
FROM chosen JOIN check_history USING (monitor, window_label)
JOIN sent ON sent.check_id = check_history.check_id
LEFT JOIN deliveries USING (notification_id, target)
GROUP BY chosen.check_id, sequence, kind, target ORDER BY sequence, target
