"""The part of a monitor's config that decides its results."""

import json
from hashlib import blake2b

from mmd_core.config.monitors import Monitor
from mmd_core.limits import Limits
from mmd_core.stats.kernels import Gaussian, Kernel, Laplace, Linear
from mmd_core.stats.procedure import Procedure

# Raise this when a release changes the numbers: rechecked windows then get a revision that says so.
METHOD_VERSION = 1

# Where the data is and how it is spelt are left out: the fingerprints cover what was read.
_NO_EFFECT = {"name", "source", "csv", "time_format", "time_unit"}
_NO_EFFECT |= {"schedule", "watch", "grace", "lookback", "first_run_windows"}
_TRAINING_SET = "training set"


def content_id(*parts: object) -> str:
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=10).hexdigest()


def settings_json(monitor: Monitor) -> str:
    settings = monitor.model_dump(mode="json", by_alias=True, exclude=_NO_EFFECT)
    del settings["alert"]["notify"]
    settings["reference"]["source"] = settings["reference"]["source"] and _TRAINING_SET
    for name in ("features", "exclude", "categorical", "segments"):
        settings[name] = settings[name] and sorted(set(settings[name]))
    if not isinstance(monitor.time_block, int | str | None):
        settings["time_block"] = "{:.0f}m{:f}s".format(*divmod(monitor.time_block.total_seconds(), 60))
    return json.dumps(settings, sort_keys=True)


def settings_id(monitor: Monitor) -> str:
    return content_id(settings_json(monitor))


def with_settings(monitor: Monitor, stored: str) -> Monitor:
    """The monitor as it was configured when `stored` was recorded, reading from where its data is now."""
    settings = json.loads(stored)
    settings["reference"]["source"] = settings["reference"]["source"] and (
        monitor.reference.source or monitor.source
    )
    return Monitor.model_validate({name: getattr(monitor, name) for name in _NO_EFFECT} | settings)


def procedure_of(monitor: Monitor, limits: Limits) -> Procedure:
    kernel: Kernel | None = None
    if choice := monitor.kernel:
        radial = Gaussian if choice.family == "gaussian" else Laplace
        kernel = Linear() if choice.bandwidth is None else radial(choice.bandwidth)
    return Procedure(
        kernel,
        monitor.scaling,
        monitor.selection,
        monitor.selection_fraction,
        monitor.permutations,
        monitor.seed,
        monitor.method,
        limits,
    )
