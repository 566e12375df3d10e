"""What the page shows for one chosen check: features, segments, the test and the audit trail."""

from duckdb import DuckDBPyConnection

from mmd_warehouse.reading.records import Record, fetch, grouped
from mmd_warehouse.report.timeline import BRIEF

_CHOSEN = "check_id IN (SELECT unnest($checks))"
_TOP_FEATURES = 6
_TOP_SEGMENTS = 12
_LONGEST_LIST = 10
_MOST_REVISIONS = 30

_CHECKS = f"""
SELECT check_id, warnings[:{_LONGEST_LIST}] AS warnings, len(warnings) AS n_warnings,
    standard_error, alpha, alert_basis, rows_reference, usual_rows, method, window_closed,
    reference_fingerprint, current_fingerprint, settings_id, method_version,
    run_id, runner, flow_run_id, versions
FROM check_history LEFT JOIN run_starts USING (run_id) WHERE {_CHOSEN}
"""

_OTHER_REVISIONS = f"""
SELECT standing.check_id AS standing, other.check_id
FROM (FROM check_history WHERE {_CHOSEN}) standing JOIN check_history other USING (monitor, window_label)
WHERE other.check_id <> standing.check_id ORDER BY other.revision DESC
"""

# The first column names the check. A `total` lets the page say how much of a list was left out.
_LISTS = {
    "features": f"""
        WITH top AS (
            SELECT * EXCLUDE (segment, standard_error, p_value, usual_mmd2), count(*) OVER same AS total,
                count(*) FILTER (WHERE alert) OVER same AS n_alerting
            FROM feature_history WHERE segment IS NULL AND {_CHOSEN}
            WINDOW same AS (PARTITION BY check_id)
            QUALIFY row_number() OVER (PARTITION BY check_id ORDER BY alert DESC, rank) <= {_TOP_FEATURES}
        )
        SELECT top.*, kind, null_rate_reference, null_rate_current, new_categories,
            quantiles_reference[4] AS median_reference, quantiles_current[4] AS median_current,
            gained, gained_share_reference, gained_share_current,
            lost, lost_share_reference, lost_share_current,
            histogram_labels, histogram_reference, histogram_current
        FROM top LEFT JOIN feature_profiles USING (check_id, feature) ORDER BY alert DESC, rank
    """,
    "segments": f"""
        WITH leading_features AS (
            SELECT check_id, segment, feature, change FROM feature_history
            WHERE segment IS NOT NULL AND drifted AND {_CHOSEN}
            QUALIFY row_number() OVER (PARTITION BY check_id, segment ORDER BY alert DESC, rank) = 1
        ), trends AS (
            SELECT check_id, segment, mmd2 FROM estimates
            WHERE role = 'trend' AND segment IS NOT NULL AND feature IS NULL AND {_CHOSEN}
        )
        SELECT check_id, segment, status, reason, alert, rows_current, mmd2, alert_threshold, p_adjusted,
            feature, change, count(*) OVER (PARTITION BY check_id) AS total,
            row_number() OVER (PARTITION BY check_id ORDER BY alert DESC, mmd2 DESC, segment) AS place
        FROM permutation_tests
        LEFT JOIN trends USING (check_id, segment) LEFT JOIN leading_features USING (check_id, segment)
        WHERE segment IS NOT NULL AND {_CHOSEN} QUALIFY place <= {_TOP_SEGMENTS} ORDER BY place
    """,
    "segment_aggregates": f"""
        SELECT check_id, segment_column, weighting, aggregates.mmd2, n_parts, n_negative
        FROM aggregates JOIN check_history USING (monitor, window_label)
        WHERE scope = 'segments' AND feature IS NULL AND {_CHOSEN} ORDER BY ALL
    """,
    "tests": f"""
        SELECT * EXCLUDE (segment, status, alert, usual_mmd2, alert_threshold, alert_basis)
            REPLACE (CAST(seed AS VARCHAR) AS seed) -- JavaScript would round a large one.
        FROM permutation_tests WHERE segment IS NULL AND {_CHOSEN}
    """,
    "estimates": f"""
        SELECT check_id, role, estimator, mmd2, n_reference, n_current, kernel_id, family, bandwidth,
            kernels.feature AS kernel_feature
        FROM estimates LEFT JOIN kernels USING (kernel_id)
        WHERE segment IS NULL AND estimates.feature IS NULL AND {_CHOSEN} ORDER BY role DESC
    """,
    "revisions": f"""
        WITH chosen AS (SELECT check_id AS own, monitor, window_label FROM check_history WHERE {_CHOSEN})
        SELECT own, {BRIEF}, cause, recorded_at, count(*) OVER (PARTITION BY own) AS total
        FROM chosen JOIN check_history USING (monitor, window_label)
        QUALIFY row_number() OVER (PARTITION BY own ORDER BY revision DESC) <= {_MOST_REVISIONS}
        ORDER BY revision DESC
    """,
    "notifications": f"""
        WITH chosen AS (SELECT check_id, monitor, window_label FROM check_history WHERE {_CHOSEN}),
        sent AS (SELECT *, unnest(targets) AS target FROM notifications)
        SELECT chosen.check_id, kind, target, count(attempted_at) AS attempts,
            min(attempted_at) FILTER (WHERE delivered) AS delivered_at, arg_max(error, attempted_at) AS error
        FROM chosen JOIN check_history USING (monitor, window_label)
        JOIN sent ON sent.check_id = check_history.check_id
        LEFT JOIN deliveries USING (notification_id, target)
        GROUP BY chosen.check_id, sequence, kind, target ORDER BY sequence, target
    """,
}


def choose_checks(
    connection: DuckDBPyConnection, windows: dict[str, list[Record]], most: dict[str, int]
) -> dict[str, list[str]]:
    """Each monitor's checks that are worth their detail, the most wanted first and never none.

    They are the latest window, the alerts, those windows' other revisions and then the rest, newest first.
    """
    ranked = {}
    for name, own in windows.items():
        latest, *earlier = reversed(own)
        ranked[name] = [latest, *sorted(earlier, key=lambda window: not window["alert"])][
            : max(most[name], 1)
        ]
    standing = [window["check_id"] for own in ranked.values() for window in own]
    others = grouped(fetch(connection, _OTHER_REVISIONS, checks=standing), "standing")
    chosen = {}
    for name, own in ranked.items():
        n_pressing = 1 + sum(window["alert"] for window in own[1:])
        checks = [
            check
            for group in (own[:n_pressing], own[n_pressing:])
            for check in (*group, *(other for window in group for other in others[window["check_id"]]))
        ]
        chosen[name] = [check["check_id"] for check in checks[: max(most[name], 1)]]
    return chosen


def read_details(connection: DuckDBPyConnection, checks: list[str]) -> dict[str, Record]:
    details = {record["check_id"]: record for record in fetch(connection, _CHECKS, checks=checks)}
    for name, sql in _LISTS.items():
        records = fetch(connection, sql, checks=checks)
        for detail in details.values():
            detail[name] = []
        for record in records:
            details[record.pop(next(iter(record)))][name].append(record)
    return details
