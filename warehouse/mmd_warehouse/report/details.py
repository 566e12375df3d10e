"""What the page shows for one chosen check: its evidence, its test and its audit trail.

Each file in `lists/` is the query for one list of a check's detail. Its first column names the check, and a
column `total` lets the page say how much of the list was left out.
"""

from importlib.resources import files

from duckdb import DuckDBPyConnection

from mmd_warehouse.reading.records import Record, fetch, grouped

_CHECKS = """
SELECT check_id, warnings[:10] AS warnings, len(warnings) AS n_warnings, alpha, alert_basis, rows_reference,
    usual_rows, method, window_closed, reference_fingerprint, current_fingerprint, settings_id,
    method_version, run_id, runner, flow_run_id, versions
FROM check_history LEFT JOIN run_starts USING (run_id) WHERE check_id IN (SELECT unnest($checks))
"""

_OTHER_REVISIONS = """
SELECT standing.check_id AS standing, other.check_id
FROM check_history standing JOIN check_history other USING (monitor, window_label)
WHERE standing.check_id IN (SELECT unnest($checks)) AND other.check_id <> standing.check_id
ORDER BY other.revision DESC
"""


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
    for query in sorted((files(__package__) / "lists").iterdir(), key=lambda query: query.name):
        name = query.name.removesuffix(".sql")
        records = fetch(connection, query.read_text(encoding="utf-8"), checks=checks)
        for detail in details.values():
            detail[name] = []
        for record in records:
            details[record.pop(next(iter(record)))][name].append(record)
    return details
