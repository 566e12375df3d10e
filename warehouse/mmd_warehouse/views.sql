-- Views hold no data, so they are laid anew after any migration. They keep to SQL that DuckDB 1.0 reads.
-- A column without a comment here takes the one of the table column with its name.

CREATE OR REPLACE VIEW checks AS -- One row per monitor and window: the latest revision, a failed one only if no other exists.
SELECT * FROM check_history
QUALIFY row_number() OVER (PARTITION BY monitor, window_label ORDER BY status = 'failed', revision DESC) = 1;

CREATE OR REPLACE MACRO checks_as_of(moment) AS TABLE
SELECT * FROM check_history WHERE recorded_at <= CAST(moment AS TIMESTAMPTZ)
QUALIFY row_number() OVER (PARTITION BY monitor, window_label ORDER BY status = 'failed', revision DESC) = 1;

CREATE OR REPLACE VIEW runs AS -- One row per run.
SELECT
    run_starts.*,
    run_ends.* EXCLUDE (run_id),
    CASE WHEN finished_at IS NULL THEN 'unfinished' WHEN n_failed > 0 THEN 'failed' ELSE 'completed' END
        AS status, -- completed, failed, or unfinished (still going, or killed).
    errors.error AS error -- What stopped whole monitors, if anything did.
FROM run_starts
LEFT JOIN run_ends USING (run_id)
LEFT JOIN (SELECT run_id, string_agg(error, ' ' ORDER BY monitor) AS error FROM run_errors GROUP BY run_id) errors
    USING (run_id);

CREATE OR REPLACE VIEW feature_drift AS -- One row per feature and segment of each row of checks.
SELECT check_id, monitor, window_date, window_start, feature_history.* EXCLUDE (check_id)
FROM checks JOIN feature_history USING (check_id);

CREATE OR REPLACE VIEW aggregate_parts AS -- One row per trend estimate within a current aggregate.
WITH placed AS (
    SELECT
        estimate_id, monitor, window_size, scope, feature, kernel_id, weighting, weight, estimates.mmd2,
        CASE scope
            WHEN 'segments' THEN window_date
            WHEN 'week' THEN CAST(date_trunc('week', window_date) AS DATE)
            ELSE CAST(date_trunc('month', window_date) AS DATE)
        END AS period_start,
        CASE WHEN scope = 'segments' THEN window_label END AS window_label,
        CASE WHEN scope <> 'segments' THEN segment END AS segment,
        segment_column
    FROM checks
    JOIN estimates USING (check_id)
    CROSS JOIN (VALUES ('segments'), ('week'), ('month')) scopes(scope)
    WHERE role = 'trend'
        AND NOT (scope = 'segments' AND segment IS NULL)
        AND NOT (scope = 'week' AND window_size = 'month')
)
SELECT
    left(md5(concat_ws(chr(31), monitor, window_size, scope, period_start, coalesce(window_label, ''),
        coalesce(segment_column, ''), coalesce(segment, ''), coalesce(feature, ''), kernel_id, weighting)), 20)
        AS aggregate_id, -- Identifies an aggregate; it stays the same as parts are added or revised.
    estimate_id, weight, monitor, window_size,
    scope AS scope, -- segments (one window, over one column's values), week or month (over windows).
    period_start AS period_start, -- First day of the week (Monday), the month or the window.
    window_label AS window_label, -- The window's label where scope is segments, else null.
    segment_column,
    segment AS segment, -- Reads column=value; null means all rows, or every value where scope is segments.
    feature, kernel_id, weighting,
    mmd2 AS mmd2 -- The part's signed estimate.
FROM placed;

-- The order of the sums is fixed so that their last digits do not depend on threads or row order.
CREATE OR REPLACE VIEW aggregates AS -- One row per current aggregate: a weighted mean of trend estimates that share a kernel.
SELECT
    aggregate_id, monitor, scope, period_start, segment, feature, weighting,
    sum(weight * mmd2 ORDER BY estimate_id) / sum(weight ORDER BY estimate_id)
        AS mmd2, -- Weighted mean of the parts, negative ones included.
    count(*) AS n_parts, -- Estimates in the mean.
    count(*) FILTER (WHERE mmd2 < 0) AS n_negative, -- How many of them are negative.
    sum(weight ORDER BY estimate_id) AS total_weight, -- Sum of the parts' weights.
    kernel_id, segment_column, window_label, window_size
FROM aggregate_parts
GROUP BY aggregate_id, monitor, scope, period_start, segment, feature, weighting, kernel_id, segment_column,
    window_label, window_size;

CREATE OR REPLACE VIEW incidents AS -- One row per stretch of alerting windows with no quiet one between them.
WITH numbered AS (
    SELECT
        monitor, window_size, check_id, window_start, window_end, window_date, alert, alert_reasons, message,
        window_size = arg_max(window_size, recorded_at) OVER (PARTITION BY monitor) AS size_in_use,
        count(*) FILTER (WHERE NOT alert) OVER in_order AS quiet_before,
        lead(window_start) OVER in_order AS next_start
    FROM checks
    WINDOW in_order AS (PARTITION BY monitor, window_size ORDER BY window_start)
)
SELECT
    arg_min(check_id, window_start) AS incident_id, -- check_id of the first alerting window.
    monitor,
    min(window_start) AS started_at, -- Start of the first alerting window.
    max(window_end) AS ended_at, -- End of the last alerting window so far.
    min(window_date) AS first_date, -- window_date of the first alerting window.
    max(window_date) AS last_date, -- window_date of the last alerting window so far.
    count(*) AS n_windows, -- Alerting windows in the incident.
    count(next_start) < count(*) AND bool_and(size_in_use)
        AS ongoing, -- Whether no quiet window, and no change of the window's size, has followed yet.
    CASE WHEN count(next_start) = count(*) THEN max(next_start) END
        AS recovered_at, -- Start of the first quiet window after it.
    list_sort(list_distinct(flatten(list(alert_reasons)))) AS alert_reasons,
    arg_min(message, window_start) AS message -- The first alerting window's message.
FROM numbered
WHERE alert
GROUP BY monitor, window_size, quiet_before;

CREATE OR REPLACE VIEW performance AS -- One row per segment and metric of each row of checks, for monitors with a model.
SELECT
    check_id, monitor, window_date, window_start, performance_history.* EXCLUDE (check_id),
    avg(abs(estimate_error)) OVER so_far AS past_error, -- Mean absolute estimate_error over this and the 29 windows before it.
    count(estimate_error) OVER so_far AS past_windows -- How many of those windows have labels.
FROM checks JOIN performance_history USING (check_id)
WINDOW so_far AS (PARTITION BY monitor, window_size, segment, metric ORDER BY window_start ROWS 29 PRECEDING);

CREATE OR REPLACE VIEW feature_harm AS -- One row per feature and segment of each row of checks, for monitors with a model.
SELECT check_id, monitor, window_date, window_start, feature_harm_history.* EXCLUDE (check_id)
FROM checks JOIN feature_harm_history USING (check_id);

CREATE OR REPLACE VIEW drift_findings AS -- One row per finding of each row of checks.
SELECT check_id, monitor, window_date, window_start, finding_history.* EXCLUDE (check_id)
FROM checks JOIN finding_history USING (check_id);

CREATE OR REPLACE VIEW drift_slices AS -- One row per slice of each row of checks.
SELECT check_id, monitor, window_date, window_start, slice_history.* EXCLUDE (check_id)
FROM checks JOIN slice_history USING (check_id);

CREATE OR REPLACE VIEW drift_mix AS -- One row per column whose mix explains part of a row of checks.
SELECT check_id, monitor, window_date, window_start, mix_history.* EXCLUDE (check_id)
FROM checks JOIN mix_history USING (check_id);
