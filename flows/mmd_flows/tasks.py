"""A check's steps as Prefect tasks, on threads or on Dask."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Generic, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import State
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from mmd_core.config.monitors import Runner
from mmd_core.errors import ConfigError, MonitorError, TransientError
from mmd_core.stats.threads import core_count, use_threads
from mmd_core.steps import RETRY_DELAYS_SECONDS, Step, Value, ahead, as_monitor_error
from mmd_flows import startup


class _Parcel(Generic[Value]):
    """Opaque to Prefect, which would walk every argument and hold every result to the flow's end."""

    def __init__(self, content: Value) -> None:
        self.content: list[Value] = [content]


def task_runner_for(runner: Runner) -> TaskRunner[Any]:
    if runner.kind == "threads":
        return ThreadPoolTaskRunner(max_workers=runner.workers or core_count())
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise ConfigError(
            "[runner] kind = \"dask\" needs the extra: pip install 'mmd-monitor[dask]'."
        ) from None
    if runner.address:
        return DaskTaskRunner(address=runner.address)
    local = {
        "n_workers": runner.workers or core_count(),
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
        "preload": startup.__name__,
    }
    return DaskTaskRunner(cluster_kwargs=local)


class TaskSteps:
    """Submits a few steps ahead of the reader, so that finished results do not pile up in memory."""

    def __init__(self, task_runner: TaskRunner[Any], runner: Runner) -> None:
        self._task_runner = task_runner
        self._ahead = 2 * (runner.workers or (64 if runner.address else core_count())) + 2
        # Dask already runs a task on every core.
        self._threads = 1 if runner.kind == "dask" else runner.workers

    def __call__(self, steps: Iterable[Step[Value]]) -> Iterator[Value | MonitorError]:
        futures = (
            self._task_runner.submit(_task(step.name), {"step": _Parcel(step), "threads": self._threads})
            for step in steps
        )
        return map(_outcome, ahead(futures, self._ahead))


def _outcome(future: PrefectFuture[_Parcel[Value]]) -> Value | MonitorError:
    try:
        return future.result().content.pop()
    except Exception as error:
        return as_monitor_error(error)


def _do_step(step: _Parcel[Step[Value]], threads: int | None) -> _Parcel[Value]:
    use_threads(threads)
    return _Parcel(step.content[0].work())


def _run_name(parameters: dict[str, Any]) -> str:
    step = parameters["step"].content[0]
    return f"{step.name}: {step.subject}"


def _is_transient(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


@cache
def _task(name: str) -> Task[Any, Any]:
    return task(
        name=name,
        task_run_name=cast(Any, _run_name),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS_SECONDS),
        retry_delay_seconds=RETRY_DELAYS_SECONDS,
        retry_condition_fn=_is_transient,
    )(_do_step)
