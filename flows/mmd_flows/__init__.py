"""When checks run: the Prefect flow, its deployments, arrivals and notifications."""

import os
from importlib import import_module
from typing import Any

# Prefect reads these when it is imported, and its telemetry is on unless they say otherwise.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")
# A flow called from Python may start Prefect's temporary server, for which 20 seconds can be too short.
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")

_HOMES = {"drift_check": "mmd_flows.flow", "notify": "mmd_flows.serving.arrivals"}
__all__ = ["drift_check", "notify"]


def __getattr__(name: str) -> Any:
    # Lazy, so that commands which run no flow do not pay for importing Prefect.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
