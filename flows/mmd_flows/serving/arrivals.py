"""Announcing that data has arrived, and making sure that something will check it."""

import datetime
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmd_core.checks.due import named_windows
from mmd_core.config.fields import parse_day
from mmd_core.config.file import load_config
from mmd_core.errors import ConfigError, TransientError
from mmd_flows.serving.events import ARRIVAL_EVENT, DATE_LABEL, THROUGH_LABEL, monitor_resource
from mmd_flows.serving.prefect_api import Call, PrefectApi, find_api

_PAGE = 200


def notify(
    config: str | Path,
    monitor: str | Sequence[str] | None = None,
    date: str | datetime.date | None = None,
    through: str | datetime.date | None = None,
) -> list[str]:
    """Have the monitor's windows of `date` (to `through`) checked, along with any others that are due.

    `monitor` is a name, a glob or several; without it, every monitor is told. Returns the events' ids once
    the server has accepted them, and raises a `MonitorError` if it has not or if nothing would act on them.
    """
    first, last = _day(date), _day(through)
    if last and not (first and first <= last):
        raise ConfigError(f"`through` ({last}) needs a `date` on or before it.")
    settings = load_config(config)
    monitors = settings.select(monitor)
    for chosen in monitors:
        if first:
            # Refused here, where the sender sees it, and not later in the run.
            named_windows(chosen, first, last or first, datetime.datetime.now(datetime.UTC), settings.limits)
    api = find_api(Path(config), settings)
    return [send_arrival(api, chosen.name, first, last) for chosen in monitors]


def send_arrival(
    api: PrefectApi, monitor: str, first: datetime.date | None, last: datetime.date | None
) -> str:
    resource = monitor_resource(monitor)
    if first:
        resource[DATE_LABEL] = first.isoformat()
    if last and last != first:
        resource[THROUGH_LABEL] = last.isoformat()
    event_id = str(uuid4())
    with api.connect() as call:
        # The server accepts any event, whether or not something listens for it.
        listeners = list(_listeners(call, resource["prefect.resource.id"]))
        active = [deployment for deployment in listeners if not deployment["paused"]]
        if not active:
            state = "is paused" if listeners else "does not exist"
            raise TransientError(
                f"Nothing would check {monitor!r}: its deployment on {api.address} {state}. "
                "Start or restart `mmd-monitor serve`, or deploy it with the arrival trigger."
            )
        now = datetime.datetime.now(datetime.UTC).isoformat()
        event = {"id": event_id, "occurred": now, "event": ARRIVAL_EVENT, "resource": resource}
        call("POST", "/events", [event])
    if not api.is_own and all(deployment.get("status") == "NOT_READY" for deployment in active):
        raise TransientError(
            f"The check of {monitor!r} is queued on {api.address}, but nothing is taking its runs. "
            "Start `mmd-monitor serve` or the work pool's worker."
        )
    return event_id


def _listeners(call: Call, resource_id: str) -> Iterator[dict[str, Any]]:
    """The deployments that an arrival would run, whether `serve` or `prefect deploy` made them."""
    for offset in count(0, _PAGE):
        automations = call("POST", "/automations/filter", {"offset": offset, "limit": _PAGE})
        for automation in automations:
            trigger = automation["trigger"]
            if (
                automation["enabled"]
                and _matches(ARRIVAL_EVENT, trigger.get("expect", []))
                and _matches(resource_id, trigger.get("match", {}).get("prefect.resource.id", "*"))
            ):
                runs = [action for action in automation["actions"] if action["type"] == "run-deployment"]
                # Filtered, not read by id, as an automation outlives the deployment that it runs.
                if ids := [action["deployment_id"] for action in runs if action.get("deployment_id")]:
                    yield from call("POST", "/deployments/filter", {"deployments": {"id": {"any_": ids}}})
        if len(automations) < _PAGE:
            return


def _matches(value: str, patterns: str | list[str]) -> bool:
    return any(fnmatchcase(value, each) for each in ([patterns] if isinstance(patterns, str) else patterns))


def _day(value: str | datetime.date | None) -> datetime.date | None:
    try:
        return None if value is None else parse_day(value)
    except ValueError as error:
        raise ConfigError(f"{error}.") from None
