"""The versions of the tables that a run read."""

from mmd_core.batches.plan import Plan
from mmd_warehouse.recording.checks import Row


def version_rows(plan: Plan, run_id: str) -> dict[str, list[Row]]:
    rows = [
        {"run_id": run_id, "monitor": plan.monitor.name, "role": role, "version": own.version}
        for role, own in plan.listings.items()
        if own.version is not None
    ]
    return {"source_versions": rows}
