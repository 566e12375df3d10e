-- The latest revisions of the check's window, with what the page needs to head each of them.
WITH chosen AS (SELECT check_id AS own, monitor, window_label FROM check_history WHERE check_id IN (SELECT unnest($checks)))
SELECT own, check_id, revision, status, alert, alert_reasons, message, mmd2, p_value, usual_mmd2, alert_threshold,
    rows_current, cause, recorded_at, count(*) OVER (PARTITION BY own) AS total
FROM chosen JOIN check_history USING (monitor, window_label)
QUALIFY row_number() OVER (PARTITION BY own ORDER BY revision DESC) <= 30
ORDER BY revision DESC
