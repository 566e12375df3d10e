"""Opening a window: its rows and references, as far as it takes to tell whether it needs a new check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from mmd_core.batches.plan import Plan
from mmd_core.checks.decisions import Decision, bearing_on
from mmd_core.checks.history import Inputs, Recorded
from mmd_core.checks.measuring import Sides, open_sides
from mmd_core.checks.modelling import labels_due, model_sides
from mmd_core.checks.strands import strands_of
from mmd_core.config.settings import METHOD_VERSION, content_id, settings_ids
from mmd_core.signals.expectations import check_expectations
from mmd_core.signals.kinds import Signal
from mmd_core.sources.time.windows import Window
from mmd_core.steps import StepRunner


@dataclass(frozen=True)
class OpenWindow:
    """`modelled` are the sides that hold the model's columns, and `expectations` the hard rules' counts."""

    inputs: Inputs
    strands: list[Sides]
    modelled: Sides | None
    expectations: tuple[Signal, ...]


def open_window(
    plan: Plan,
    window: Window,
    now: datetime,
    past: Mapping[int, Recorded],
    decisions: Sequence[Decision],
    runner: StepRunner,
) -> OpenWindow:
    bearing = bearing_on(decisions, window.date)
    strands = [open_sides(own, window, runner) for own in strands_of(plan, window, bearing, past)]
    modelled, expectations = model_sides(plan, strands[0], runner), check_expectations(plan, window, runner)
    every = [*strands, modelled] if modelled and modelled is not strands[0] else strands
    inputs = Inputs(
        # A rule may be about a column that is no feature, and so in no scan.
        current_fingerprint=_joined([own.current.scan.tally.fingerprint for own in every], expectations),
        reference_fingerprint=_joined([own.reference.scan.tally.fingerprint for own in every]),
        settings_id=settings_ids(plan.monitor).settings_id,
        method_version=METHOD_VERSION,
        window_closed=window.end <= now,
        rows_current=strands[0].current.scan.rows,
        rows_reference=strands[0].reference.scan.rows,
        decisions=bearing,
        labels_due=labels_due(modelled, now) if modelled else None,
    )
    return OpenWindow(inputs, strands, modelled, expectations)


def _joined(fingerprints: list[str], expectations: Sequence[Signal] = ()) -> str:
    return (
        content_id(fingerprints, expectations)[:16] if fingerprints[1:] or expectations else fingerprints[0]
    )
