-- The kernels that competed in each monitor's latest window, over all rows and features.
WITH latest AS (SELECT monitor, arg_max(check_id, window_start) AS check_id FROM checks GROUP BY monitor)
SELECT monitor, family, bandwidth, score, selected
FROM latest JOIN kernel_candidates AS candidate USING (check_id) JOIN kernels USING (kernel_id)
WHERE segment IS NULL AND candidate.feature IS NULL
ORDER BY monitor, score DESC;
