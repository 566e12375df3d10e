-- Every revision of the windows that have more than one, with its cause.
SELECT monitor, window_label, revision, cause, status, mmd2, rows_current, recorded_at
FROM check_history
QUALIFY count(*) OVER (PARTITION BY monitor, window_label) > 1
ORDER BY monitor, window_start, revision;
