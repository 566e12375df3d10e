"""Deciding, from row counts alone, what is read together and what is streamed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mmd_core.batches.batch import Reading
from mmd_core.batches.selections import (
    Extract,
    Selection,
    Stretch,
    Stretches,
    count_rows_by_stretch,
    overlapping,
    share_out,
)
from mmd_core.checks.plan import Plan, stretches_of
from mmd_core.checks.steps import Step, StepRunner, succeeded
from mmd_core.sources.reading import Part
from mmd_core.sources.time.windows import Window
from mmd_core.stats.procedure import AUTO_EXACT_ROWS

# 128 MB of float64. A test holds a few copies of each side.
IN_MEMORY_VALUES = 16_000_000
_GROUP_WINDOWS = 64


@dataclass(frozen=True)
class Census:
    rows: Mapping[Stretch, int]
    untimed_rows: int

    def total(self, stretches: Stretches) -> int:
        return sum(self.rows[stretch] for stretch in stretches)


@dataclass(frozen=True)
class Pairing:
    window: Window
    reference: Selection
    current: Selection


def take_census(parts: Sequence[Part], stretches: Stretches, runner: StepRunner, subject: str) -> Census:
    shares = share_out(overlapping(parts, stretches))
    steps = (
        Step("count rows", subject, partial(count_rows_by_stretch, share, stretches)) for share in shares
    )
    counts = sum(map(succeeded, runner(steps)), np.zeros(len(stretches) + 1, np.int64)).tolist()
    return Census(dict(zip(stretches, counts[:-1], strict=True)), counts[-1])


def select(
    plan: Plan, reading: Reading, parts: Sequence[Part], stretches: Stretches, census: Census
) -> Selection:
    """The rows of `stretches`, read on their own."""
    rows = census.total(stretches)
    extract = Extract(reading, overlapping(parts, stretches), stretches)
    return Selection(extract, stretches, rows, _is_streamed(plan, reading, rows))


def pair_up(
    plan: Plan,
    reading: Reading,
    references: Mapping[Window, Stretches],
    census: Census,
    fixed: Selection | None,
    reference_census: Census,
) -> Iterator[list[Pairing]]:
    """Groups of windows whose rows, with their trailing references', are read in one go."""

    def pooled(window: Window) -> set[Stretch]:
        sides = [stretches_of([window])] + ([] if fixed else [references[window]])
        return {
            stretch
            for side in sides
            if not _is_streamed(plan, reading, census.total(side))
            for stretch in side
        }

    def pairings(group: list[Window], pool: set[Stretch]) -> list[Pairing]:
        stretches = tuple(sorted(pool))
        extract = Extract(reading, overlapping(plan.parts, stretches), stretches)

        def side(own: Stretches) -> Selection:
            if _is_streamed(plan, reading, census.total(own)):
                return select(plan, reading, plan.parts, own, census)
            return Selection(extract, own, census.total(own))

        def reference(own: Stretches) -> Selection:
            return (
                Selection(fixed.extract, own, reference_census.total(own), fixed.streamed)
                if fixed
                else side(own)
            )

        return [
            Pairing(window, reference(references[window]), side(stretches_of([window]))) for window in group
        ]

    group: list[Window] = []
    pool: set[Stretch] = set()
    for window in references:
        wider = pool | pooled(window)
        if group and (
            len(group) == _GROUP_WINDOWS or census.total(tuple(wider)) * reading.width > IN_MEMORY_VALUES
        ):
            yield pairings(group, pool)
            group, wider = [], pooled(window)
        group.append(window)
        pool = wider
    if group:
        yield pairings(group, pool)


def _is_streamed(plan: Plan, reading: Reading, rows: int) -> bool:
    if plan.monitor.method == "exact":
        plan.limits.enforce("exact_rows", rows, "rows in an exact test", 'Use method = "auto"')
        return False
    return rows * reading.width > IN_MEMORY_VALUES and (
        plan.monitor.method == "sketch" or rows > AUTO_EXACT_ROWS
    )
