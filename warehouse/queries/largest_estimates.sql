-- The ten windows furthest from their reference.
SELECT monitor, window_label, mmd2, p_value, status, alert
FROM checks
WHERE mmd2 IS NOT NULL
ORDER BY mmd2 DESC
LIMIT 10;
