"""Where each monitor stands, the most urgent first."""

from duckdb import DuckDBPyConnection

from mmd_warehouse.report.records import Record, fetch

_STATES = """
WITH sizes AS (
    -- After a change of `window`, only the size now in use says how the monitor stands.
    SELECT monitor, arg_max(window_size, (recorded_at, window_end)) AS window_size,
        max(recorded_at) AS checked_at
    FROM check_history GROUP BY monitor
), latest AS (
    SELECT monitor, window_size, checked_at, window_label, timezone, status, alert, message, window_closed
    FROM checks JOIN sizes USING (monitor, window_size)
    QUALIFY row_number() OVER (PARTITION BY monitor ORDER BY window_start DESC) = 1
), last_runs AS (
    SELECT monitor, arg_max(run_id, started_at) AS run_id
    FROM (SELECT unnest(monitors) AS monitor, run_id, started_at FROM run_starts) GROUP BY monitor
), errors AS (
    SELECT monitor, any_value(error) AS run_error, max(recorded_at) AS run_error_at
    FROM run_errors JOIN last_runs USING (monitor, run_id) GROUP BY monitor
), failed_rechecks AS (
    -- The checks view keeps a window's last good revision, which would hide these.
    SELECT monitor, count(DISTINCT window_label) AS n_failed_rechecks, max(window_label) AS failed_recheck
    FROM check_history JOIN checks shown USING (monitor, window_label)
    WHERE check_history.status = 'failed' AND check_history.revision > shown.revision
    GROUP BY monitor
), undelivered AS (
    SELECT monitor, count(DISTINCT notification_id) AS n_undelivered
    FROM (SELECT monitor, notification_id, unnest(targets) AS target FROM notifications)
    ANTI JOIN (FROM deliveries WHERE delivered) USING (notification_id, target)
    GROUP BY monitor
), last_incidents AS (
    SELECT monitor, first_date, n_windows, ongoing
    FROM incidents QUALIFY row_number() OVER (PARTITION BY monitor ORDER BY started_at DESC) = 1
)
SELECT *, coalesce(alert OR n_undelivered > 0 OR run_error IS NOT NULL OR failed_recheck IS NOT NULL, false)
    AS needs_attention
FROM latest
FULL JOIN errors USING (monitor)
LEFT JOIN failed_rechecks USING (monitor)
LEFT JOIN undelivered USING (monitor)
LEFT JOIN last_incidents USING (monitor)
ORDER BY needs_attention DESC, monitor
"""


def read_states(connection: DuckDBPyConnection) -> list[Record]:
    """One record per monitor that has a check, or whose last run could not start."""
    return fetch(connection, _STATES)
