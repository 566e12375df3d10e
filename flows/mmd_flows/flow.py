"""The Prefect flow."""

from datetime import date
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.runtime import flow_run

from mmd_core.config.file import load_config
from mmd_core.errors import MonitorError, listing
from mmd_flows.requests import request_for
from mmd_flows.running import RunSummary, run_checks
from mmd_flows.summary import headline, markdown
from mmd_flows.tasks import TaskSteps, task_runner_for


class ChecksFailedError(MonitorError):
    """Some windows or monitors failed. The others are recorded, and `summary` holds them all."""

    def __init__(self, message: str, summary: RunSummary | None = None) -> None:
        super().__init__(message)
        self.summary = summary


@flow(name="drift-check", persist_result=False)
def drift_check(
    config: str | Path,
    monitor: str | list[str] | None = None,
    start: str | date | None = None,
    through: str | date | None = None,
    force: bool = False,
    catch_up: bool = False,
) -> RunSummary:
    """Check the days from `start` through `through`, or with neither every window that is due.

    `monitor` is a name, a glob or a list of them. `start` alone names one day, and `catch_up` adds the
    due windows to the named ones. If any check fails, the rest are recorded and the flow raises
    `ChecksFailedError`.
    """
    settings = load_config(config)
    request = request_for(monitor, start, through, force=force, catch_up=catch_up)
    # The config chooses the task runner, so it is opened here and not by the decorator.
    with task_runner_for(settings.runner) as task_runner:
        summary = run_checks(
            settings,
            request,
            TaskSteps(task_runner, settings.runner),
            flow_run_id=str(flow_run.id),
            emit=_emit,
        )
    create_markdown_artifact(markdown(summary), key="drift-check", description="Results of the drift check")
    logger = get_run_logger()
    for notice in summary.notices:
        logger.warning("%s", notice)
    logger.info("%s", headline(summary))
    if summary.exit_code:
        causes = [*map(str, summary.errors.values()), *(result.message for result in summary.failures)]
        raise ChecksFailedError(f"{headline(summary)} {listing(dict.fromkeys(causes), 3)}", summary)
    return summary


def _emit(event: str, resource: dict[str, str], payload: dict[str, Any]) -> None:
    emit_event(event=event, resource=resource, payload=payload)
