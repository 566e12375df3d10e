-- The segments, alerting ones first, each with its most changed feature.
WITH leading_features AS (
    SELECT check_id, segment, feature, change, mmd2 AS feature_mmd2, alert_threshold AS feature_threshold
    FROM feature_history
    WHERE segment IS NOT NULL AND drifted AND check_id IN (SELECT unnest($checks))
    QUALIFY row_number() OVER (PARTITION BY check_id, segment ORDER BY alert DESC, rank) = 1
), trends AS (
    SELECT check_id, segment, mmd2 FROM estimates
    WHERE role = 'trend' AND segment IS NOT NULL AND feature IS NULL AND check_id IN (SELECT unnest($checks))
)
SELECT check_id, segment, status, reason, alert, rows_current, mmd2, alert_threshold, p_adjusted, feature, change,
    feature_mmd2, feature_threshold, count(*) OVER (PARTITION BY check_id) AS total,
    row_number() OVER (PARTITION BY check_id ORDER BY alert DESC, mmd2 DESC, segment) AS place
FROM permutation_tests
LEFT JOIN trends USING (check_id, segment) LEFT JOIN leading_features USING (check_id, segment)
WHERE segment IS NOT NULL AND check_id IN (SELECT unnest($checks)) QUALIFY place <= 12 ORDER BY place
