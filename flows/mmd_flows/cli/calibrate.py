"""`mmd-monitor calibrate`"""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from mmd_flows.cli.progress import progress_bar
from mmd_flows.cli.terminal import ConfigPath, JsonOption, MonitorOption, print_table, say

_FAULTS = {
    "nulls": "rows null",
    "default_value": "rows at a default",
    "times_1000": "rows × 1,000",
    "unit_off": "unit off by",
    "shuffled": "rows shuffled",
}

if TYPE_CHECKING:
    from mmd_core.tools.calibrating.advice import Calibration


def calibrate(
    config: ConfigPath,
    monitor: MonitorOption = None,
    as_json: JsonOption = False,
    repetitions: Annotated[int, typer.Option(min=1, max=100_000, help="Random splits to test.")] = 100,
) -> None:
    """Measure false alarms, and the smallest shifts and faults that alert, on a monitor's own reference.

    Example: mmd-monitor calibrate monitor.toml --repetitions 200
    """
    from mmd_core.batches.plan import open_plan
    from mmd_core.caching.cache import temporary_cache
    from mmd_core.config.file import load_config
    from mmd_core.tools.calibrating.calibration import calibrate_monitor

    settings = load_config(config)
    with progress_bar() as progress, temporary_cache() as cache:
        found = [
            calibrate_monitor(
                open_plan(own, settings.limits, cache), datetime.now(UTC), repetitions, progress
            )
            for own in settings.select(monitor)
        ]
    if as_json:
        say(json.dumps([asdict(own) | {"advice": own.advice} for own in found], indent=2))
        return
    for own in found:
        _print(own)


def _print(found: "Calibration") -> None:
    def shift(size: float | None, deviation: float | None) -> str:
        if size is None:
            return "none found"
        return (
            f"{size:.1%} of rows in a new category"
            if deviation is None
            else f"{size:.2g} sd ({size * deviation:.3g})"
        )

    sizes = f"{found.batch_rows:,} rows against {found.reference_rows:,}"
    say(f"{found.monitor}: batches of {sizes}, alpha = {found.alpha}")
    say(f"  Random splits with p ≤ alpha:     {found.random_splits}")
    say(f"  Held-out windows with p ≤ alpha:  {found.held_out_windows}")
    say(f"  Held-out windows that alert:      {found.held_out_alerts}\n")
    rows = [
        (
            own.feature,
            *(
                shift(size, own.standard_deviation)
                for size in (own.smallest_detectable_shift, own.smallest_alerting_shift)
            ),
        )
        for own in found.features
    ]
    print_table(("feature", "detected 4 times in 5", "alerts"), rows)
    say()
    if found.faults:
        _print_faults(found)
    for sentence in found.advice:
        say(f"- {sentence}")
    say()


def _print_faults(found: "Calibration") -> None:
    sizes: dict[str, dict[str, str]] = {}
    for own in found.faults:
        size = own.smallest_alerting
        sizes.setdefault(own.feature, {})[own.fault] = "missed" if size is None else f"{100 * size:g}%"
    say(f"The smallest fault that alerts 4 times in 5, planted in {found.planted_windows} held-out windows:")
    rows = [(name, *(own.get(fault, "") for fault in _FAULTS)) for name, own in sizes.items()]
    print_table(("feature", *_FAULTS.values()), rows)
    say()
