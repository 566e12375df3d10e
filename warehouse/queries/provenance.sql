-- The data, settings and software behind each check.
SELECT check_id, monitor, window_label, reference_fingerprint, current_fingerprint, settings, versions
FROM checks JOIN settings USING (settings_id) JOIN runs USING (run_id)
ORDER BY monitor, window_start;
