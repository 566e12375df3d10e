-- Which features drifted in the windows that alerted, and how.
SELECT checks.monitor, window_label, segment, feature, feature_drift.mmd2, p_adjusted, change
FROM checks JOIN feature_drift USING (check_id)
WHERE checks.alert AND drifted
ORDER BY checks.monitor, checks.window_start, segment NULLS FIRST, rank;
