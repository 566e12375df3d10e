"""A run's results in words and table cells, for the terminal and for Prefect's artifact."""

from mmd_flows.running import RunSummary
from mmd_warehouse.reading.history import WindowResult

HEADER = ["monitor", "window", "status", "alert", "mmd2", "p", "rows", "message"]


def result_cells(result: WindowResult) -> list[str]:
    return [
        result.monitor,
        result.window,
        result.status,
        "ALERT" if result.alert else "",
        "" if result.mmd2 is None else f"{result.mmd2:+.6f}",
        "" if result.p_value is None else f"{result.p_value:.3g}",
        "" if result.rows_current is None else f"{result.rows_current:,}",
        result.message,
    ]


def headline(summary: RunSummary) -> str:
    total, failed = len(summary.results), len(summary.failures)
    if not total:
        return "No window was checked." if summary.errors else "No window is due."
    recorded = sum(result.recorded and result.status != "failed" for result in summary.results)
    counts = f"{recorded} recorded, {total - recorded - failed} unchanged, {failed} failed"
    return f"{total} window{'s' * (total != 1)}: {counts}; {len(summary.alerts)} alerting."
