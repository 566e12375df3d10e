"""One run: find what to check, check it, record it and tell people. Knows nothing of Prefect."""

import json
import platform
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from uuid import uuid4

from duckdb import DuckDBPyConnection

from mmd_core.alerts.performance import MODEL_ERROR
from mmd_core.alerts.results import FAILED
from mmd_core.batches.plan import Plan, open_plan
from mmd_core.batches.sharing import shared_sources
from mmd_core.caching.cache import Cache
from mmd_core.checks.due import due_windows, named_windows
from mmd_core.checks.history import History
from mmd_core.checks.pipeline import Check, check_windows
from mmd_core.config.monitors import Config, Monitor
from mmd_core.config.settings import METHOD_VERSION
from mmd_core.errors import DataError, MonitorError, TransientError, WarehouseError, listing
from mmd_core.reference.loading import select_reference
from mmd_core.sources.time.windows import Window
from mmd_core.stats.threads import use_threads
from mmd_core.steps import Step, StepRunner, as_monitor_error, run_directly, run_one
from mmd_flows.notifying.notifications import Emit, announce, tell
from mmd_flows.requests import Request
from mmd_warehouse.reading.decisions import decisions_in_force
from mmd_warehouse.reading.history import WindowResult, read_history, standing_results
from mmd_warehouse.recording.checks import Records
from mmd_warehouse.recording.sources import version_rows
from mmd_warehouse.store import Warehouse

# A kill loses at most this much work, and a backfill of quick windows does not write an entry for each.
_COMMIT_SECONDS = 1.0
# A long backfill must not fill the disk before the cache is trimmed at its end.
_WINDOWS_PER_TRIM = 32
_VERSIONED = ("mmd-monitor", "numpy", "polars", "pyarrow", "duckdb")

# Told a monitor's name, the windows done and the windows in all.
Progress = Callable[[str, int, int], None]
# A callback cannot be a flow parameter, as those are stored, nor a global of the flow, which Dask pickles.
progress_listener: ContextVar[Progress] = ContextVar("progress_listener", default=lambda *_: None)


@dataclass
class RunSummary:
    """`errors` holds what stopped whole monitors; a window that failed is among `results`."""

    run_id: str
    results: list[WindowResult] = field(default_factory=list)
    errors: dict[str, MonitorError] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    # The monitors with an alert that is new or still open.
    pressing: list[str] = field(default_factory=list)

    @property
    def alerts(self) -> list[WindowResult]:
        return [result for result in self.results if result.alert]

    @property
    def failures(self) -> list[WindowResult]:
        return [result for result in self.results if result.status == FAILED]

    @property
    def exit_code(self) -> int:
        return max([int(bool(self.failures)), *(error.exit_code for error in self.errors.values())])


def run_checks(
    config: Config,
    request: Request,
    runner: StepRunner = run_directly,
    *,
    flow_run_id: str | None = None,
    emit: Emit | None = None,
    now: datetime | None = None,
) -> RunSummary:
    monitors, warehouse = config.select(request.monitor), Warehouse(config.warehouse)
    names = [monitor.name for monitor in monitors]
    use_threads(config.runner.workers)
    named = {
        monitor.name: named_windows(monitor, *request.days, now or datetime.now(UTC), config.limits)
        if request.days
        else []
        for monitor in monitors
    }
    with warehouse.locked(names, _log):
        run = _Run(config, request, runner, warehouse, now or datetime.now(UTC))
        summary = run.summary
        with warehouse.snapshot() as earlier:
            warehouse.commit({"run_starts": [run.start_row(names, flow_run_id)]})
            for monitor in monitors:
                run.check(monitor, named[monitor.name], earlier)
        run.cache.release()
        run.cache.trim(config.limits.cache_megabytes * 10**6)
        recorded = sum(result.recorded for result in summary.results)
        end = {
            "run_id": summary.run_id,
            "finished_at": datetime.now(UTC),
            "n_recorded": recorded,
            "n_unchanged": sum(not own.recorded and own.status != FAILED for own in summary.results),
            "n_failed": len(summary.failures) + len(summary.errors),
        }
        warehouse.commit({"run_ends": [end]})
        # Published first, so that whoever is told can look the check up, however slow a delivery is.
        warehouse.publish()
        announced = announce(warehouse, monitors, config.file)
    summary.pressing = announced.pressing
    summary.notices += tell(warehouse, announced, emit, _log)
    warehouse.publish()
    return summary


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class _Run:
    def __init__(
        self,
        config: Config,
        request: Request,
        runner: StepRunner,
        warehouse: Warehouse,
        now: datetime,
    ) -> None:
        self._config, self._request, self._runner, self._warehouse = config, request, runner, warehouse
        self._now, self._progress = now, progress_listener.get()
        self.summary = RunSummary(uuid4().hex)
        self.cache = Cache(warehouse.state_folder / "cache", distrusted=request.force)
        self._sharing = shared_sources(config.select(request.monitor))
        self._outages: dict[object, TransientError] = {}

    def start_row(self, monitors: list[str], flow_run_id: str | None) -> dict[str, object]:
        versions = {"method": METHOD_VERSION, "python": platform.python_version()}
        days = self._request.days
        return {
            "run_id": self.summary.run_id,
            "started_at": datetime.now(UTC),
            "runner": self._config.runner.kind if flow_run_id else "direct",
            "flow_run_id": flow_run_id,
            "monitors": monitors,
            "requested": "{} through {}".format(*days) + ", and due" * self._request.catch_up
            if days
            else "due",
            "versions": json.dumps(versions | {name: version(name) for name in _VERSIONED}),
        }

    def check(self, monitor: Monitor, named: list[Window], earlier: DuckDBPyConnection) -> None:
        """A monitor that cannot start is recorded, and does not stop the others."""
        try:
            self._check(monitor, named, earlier)
        except WarehouseError:
            raise
        except Exception as cause:
            error = self.summary.errors[monitor.name] = as_monitor_error(cause)
            row = {"run_id": self.summary.run_id, "monitor": monitor.name, "recorded_at": datetime.now(UTC)}
            self._warehouse.commit({"run_errors": [row | {"error": str(error)}]})

    def _open(self, monitor: Monitor) -> Plan:
        """Sources that stayed unreachable through one monitor's retries are not waited for again."""
        sources = (monitor.source, monitor.reference.source, monitor.model and monitor.model.labels)
        if sources not in self._outages:
            work = partial(open_plan, monitor, self._config.limits, self.cache, sharing=self._sharing)
            try:
                return run_one(self._runner, Step("list sources", monitor.name, work))
            except TransientError as error:
                self._outages[sources] = error
        raise self._outages[sources]

    def _check(self, monitor: Monitor, windows: list[Window], earlier: DuckDBPyConnection) -> None:
        limits, history = self._config.limits, read_history(earlier, monitor)
        plan = self._open(monitor)
        notes = filter(None, (own.note_of_skipped() for own in plan.listings.values()))
        self.summary.notices += [f"{monitor.name}: {note}" for note in notes]
        if self._request.catch_up or not self._request.days:
            find_range = Step("find time range", monitor.name, partial(plan.data_range, self._now))
            due, notices = due_windows(
                monitor, history, self._now, partial(run_one, self._runner, find_range), limits
            )
            windows = sorted({*windows, *due})
            self.summary.notices += [f"{monitor.name}: {notice}" for notice in notices]
        if not windows:
            return
        windows = [
            replace(own, label=history[own.label].label) if own.label in history else own for own in windows
        ]
        history = {own.label: own for own in history.values()}
        decisions = decisions_in_force(earlier, monitor.name)
        checks = check_windows(
            plan, windows, self._runner, self._now, history, decisions, force=self._request.force
        )
        records, committed_at = Records(monitor, self.summary.run_id), time.monotonic()
        self._warehouse.commit(version_rows(plan, self.summary.run_id))
        results: dict[str, WindowResult] = {}
        self._progress(monitor.name, 0, len(windows))
        try:
            for done, outcome in enumerate(checks, 1):
                if isinstance(outcome, Check):
                    results[outcome.window.label] = _record(monitor, outcome, history, records)
                if time.monotonic() - committed_at > _COMMIT_SECONDS:
                    self._warehouse.commit(records.take())
                    committed_at = time.monotonic()
                if done % _WINDOWS_PER_TRIM == 0:
                    self.cache.trim(limits.cache_megabytes * 10**6)
                self._progress(monitor.name, done, len(windows))
        finally:
            self._warehouse.commit(records.take())
        results |= standing_results(
            earlier, monitor, [own.label for own in windows if own.label not in results]
        )
        self.summary.results += [results[window.label] for window in windows]
        if error := _model_error([results[window.label] for window in windows]):
            raise DataError(error)
        if not history and (guessed := _guessed_columns(plan, windows[-1])):
            self.summary.notices.append(f"{monitor.name}: left out {listing(guessed, 10)}.")


def _model_error(results: list[WindowResult]) -> str | None:
    """Told when it is found, and again for as long as the latest window has it."""
    fresh = [own for own in reversed(results) if own.recorded or own is results[-1]]
    found = (
        f"{own.window}: {text}" for own in fresh for text in own.warnings if text.startswith(MODEL_ERROR)
    )
    return next(found, None)


def _guessed_columns(plan: Plan, window: Window) -> list[str]:
    """Those left out for a reason that the config does not give."""
    try:
        left_out = select_reference(plan, window)[1].survey.left_out
    except MonitorError:
        return []
    return [f"{name} ({why})" for name, why in left_out.items() if not why.startswith(("the ", "excluded"))]


def _record(monitor: Monitor, check: Check, history: History, records: Records) -> WindowResult:
    before, verdict, check_id = history.get(check.window.label), check.verdict, None
    # Failing again in the same way is no news.
    if not (before and verdict.status == FAILED and before.error == verdict.message):
        check_id = records.add(check, before.revisions + 1 if before else 1, datetime.now(UTC))
    whole = verdict.segments[0] if verdict.segments else None
    trend = whole.tested.analysis.trend if whole and whole.tested else None
    return WindowResult(
        monitor=monitor.name,
        window=check.window.label,
        window_date=check.window.date,
        check_id=check_id,
        status=verdict.status,
        alert=verdict.alert,
        mmd2=trend.mmd2 if trend else None,
        p_value=verdict.p_value,
        n_reference=trend.n_reference if trend else None,
        n_current=trend.n_current if trend else None,
        rows_current=whole.rows[1] if whole else None,
        message=verdict.message,
        warnings=verdict.warnings,
        recorded=check_id is not None,
    )
