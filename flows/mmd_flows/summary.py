"""A run's results in words and table cells, for the terminal and for Prefect's artifact."""

import re

from mmd_flows.running import RunSummary
from mmd_warehouse.reading.history import WindowResult

HEADER = ["monitor", "window", "status", "alert", "mmd2", "p", "rows", "message"]
_ARTIFACT_ROWS = 200
_COMMANDS = "`mmd-monitor report` and `mmd-monitor query` show"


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


def markdown(summary: RunSummary) -> str:
    """Lists, as Prefect's page gives a table's columns equal widths and prints long cells over each other."""
    results = sorted(summary.results, key=lambda result: not result.alert)
    lines = [f"- {_text(name)} **failed**: {_text(str(error))}" for name, error in summary.errors.items()]
    for result in results[:_ARTIFACT_ROWS]:
        cells = dict(zip(HEADER, result_cells(result), strict=True))
        figures = "".join(f", {name} {cells[name]}" for name in ("mmd2", "p", "rows") if cells[name])
        state = f"{'**ALERT** ' * result.alert}`{result.status}`{figures}"
        lines.append(f"- {_text(result.monitor)} {result.window}: {state}. {_text(result.message)}")
    if rest := results[_ARTIFACT_ROWS:]:
        alerts = sum(result.alert for result in rest)
        lines.append(
            f"\n{len(rest):,} more windows are left out, {alerts:,} of them alerting. {_COMMANDS} them all."
        )
    return "\n".join([headline(summary), "", *lines])


def _text(text: str) -> str:
    return " ".join(map(_word, re.split(r"[ \t\r\n]", text)))


def _word(word: str) -> str:
    # Addresses become links even when they are escaped. Only a code span keeps them text.
    if re.search(r"://|www\.|@", word, re.IGNORECASE):
        fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
        return f"{fence} {word} {fence}"
    # Prefect's page shows entities in a list as they are spelt, so these are escaped by a backslash.
    return re.sub(r"[][\\`*_<>&|~#!$]", r"\\\g<0>", word)
