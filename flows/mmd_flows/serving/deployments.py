"""A config's monitors as Prefect deployments, and the process that takes their runs."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from uuid import UUID

import httpx
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron

from mmd_core.config.monitors import Monitor
from mmd_flows.flow import drift_check
from mmd_flows.serving.events import ARRIVAL_EVENT, DATE_LABEL, THROUGH_LABEL, monitor_resource
from mmd_flows.serving.prefect_api import config_key

# Repeats of an event are ignored for this long, and its run waits as long, so it sees what they announced.
BURST = timedelta(seconds=10)
_TIDY_EVERY = timedelta(minutes=1)


def arrival_trigger(monitor: str) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        expect={ARRIVAL_EVENT},
        match={"prefect.resource.id": monitor_resource(monitor)["prefect.resource.id"]},
        for_each={DATE_LABEL, THROUGH_LABEL},
        within=BURST,
        schedule_after=BURST,
        parameters={
            # Indexing a label that the event lacks would give no run and no error.
            "start": f"{{{{ event.resource.get('{DATE_LABEL}', '') }}}}",
            "through": f"{{{{ event.resource.get('{THROUGH_LABEL}', '') }}}}",
            "catch_up": True,
        },
    )


def deployment_of(path: Path, monitor: Monitor) -> RunnerDeployment:
    # Prefect forbids some characters in names, and a name in use would be taken over without a word.
    readable = re.sub(r"[^\w-]+", "-", monitor.name)[:60]
    unique = sha256(f"{config_key(path)}{monitor.name}".encode()).hexdigest()[:6]
    return RunnerDeployment.from_flow(
        drift_check,
        name=f"{readable}-{unique}",
        schedules=[Cron(monitor.schedule, timezone=monitor.timezone)] if monitor.schedule else [],
        triggers=[arrival_trigger(monitor.name)],
        parameters={"config": str(path), "monitor": monitor.name},
        tags=[_tag(path)],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


async def take_runs(path: Path, monitors: Sequence[Monitor], ready: Path) -> None:
    """Register the monitors, create the file `ready`, and start their runs until SIGTERM."""
    # Fetching runs ahead of time would start them within their burst.
    runner = Runner(name="mmd-monitor", prefetch_seconds=0, pause_on_shutdown=True)
    async with get_client() as client:
        tagged = DeploymentFilter(tags=DeploymentFilterTags(all_=[_tag(path)]))
        earlier = {found.id for found in await client.read_deployments(deployment_filter=tagged)}
        served = {await runner.aadd_deployment(deployment_of(path, each)): each for each in monitors}
        for deployment_id in earlier - served.keys():
            await client.delete_resource_owned_automations(f"prefect.deployment.{deployment_id}")
            await client.delete_deployment(deployment_id)
        for deployment_id, monitor in served.items():
            if deployment_id in earlier and (monitor.schedule or monitor.watch):
                # Ticks and files may have been missed since the last time.
                await client.create_flow_run_from_deployment(deployment_id)
        await drop_repeated_runs(client, list(served), due_by=datetime.now(UTC))

        running = asyncio.create_task(runner.start())
        while runner.last_polled is None and not running.done():
            await asyncio.sleep(0.1)
        if not running.done():
            ready.touch()
        while not (await asyncio.wait([running], timeout=_TIDY_EVERY.total_seconds()))[0]:
            with suppress(httpx.HTTPError, ObjectNotFound):
                await drop_repeated_runs(client, list(served), due_by=datetime.now(UTC) - _TIDY_EVERY)
        await running


async def drop_repeated_runs(client: PrefectClient, deployment_ids: list[UUID], due_by: datetime) -> None:
    """Of the waiting runs that would do the same, keep the last: each run catches up on all before it."""
    for deployment_id in deployment_ids:
        while True:
            waiting = await client.get_scheduled_flow_runs_for_deployments([deployment_id], due_by)
            waiting.sort(key=lambda run: run.next_scheduled_start_time or due_by)
            kept = {json.dumps(run.parameters, sort_keys=True): run.id for run in waiting}
            repeats = {run.id for run in waiting} - set(kept.values())
            if not repeats:
                break
            for run_id in repeats:
                await client.delete_flow_run(run_id)


def _tag(path: Path) -> str:
    return f"mmd-monitor:{config_key(path)}"
