"""The windows that a signal is judged against: the reference's, the recent quiet ones, and its season's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmd_core.signals.counting import SignalCounts
from mmd_core.signals.measures import Measures
from mmd_core.stats.arrays import Array

_RECENT_WINDOWS = 14
# Of a long reference, the latest windows and the latest of the same season say all that is needed.
_MOST_REFERENCE_WINDOWS = 48


@dataclass(frozen=True)
class Counted:
    """A window's counts. `alerted` holds the features that alerted in it, and None if whole rows did.

    It may share the judged window's weekday or hour (`same_season`), and its day of the month.
    """

    start: int
    counts: SignalCounts
    same_season: bool = False
    same_day: bool = False
    alerted: frozenset[str | None] = frozenset()


class Yardsticks(NamedTuple):
    """By window and signal, whether the window serves as each."""

    reference: Array
    recent: Array
    season: Array
    day_of_month: Array


def line_up(window: Counted, reference: Sequence[Counted], recent: Sequence[Counted]) -> list[Counted]:
    """The other windows that have rows, each once and in order of time, and then the window itself."""
    seasonal = [own for own in reference if own.same_season][-_RECENT_WINDOWS:]
    monthly = [own for own in reference if own.same_day][-_RECENT_WINDOWS:]
    chosen = (*seasonal, *monthly, *reference[-_MOST_REFERENCE_WINDOWS:], *recent)
    others = {own.start: own for own in chosen if own.counts.rows[0] and own.start != window.start}
    return [*(others[start] for start in sorted(others)), window]


def yardsticks(
    found: Measures, windows: Sequence[Counted], reference: Sequence[Counted], recent: Sequence[Counted]
) -> Yardsticks:
    """A window in which a feature alerted is never recent for it, so that a lasting fault stays unusual."""
    telling = (found.trials > 0) & _has_begun(found)[:, found.columns].all(axis=1)

    def among(chosen: Sequence[Counted]) -> Array:
        starts = {own.start for own in chosen} - {windows[-1].start}
        return np.array([[own.start in starts] for own in windows]) & telling

    quiet = np.array([[name not in own.alerted for name in found.features] for own in windows])
    in_reference, in_recent = among(reference), among(recent) & quiet[:, found.columns].all(axis=1)
    alike = np.array([(own.same_season, own.same_day) for own in windows]).T[..., None]
    latest = np.cumsum(in_recent[::-1], axis=0)[::-1] <= _RECENT_WINDOWS
    return Yardsticks(in_reference, in_recent & latest, *(alike & (in_reference | in_recent)))


def _has_begun(found: Measures) -> Array:
    """By window and feature. The windows from before a column was added say nothing of it."""
    nulls = found.by_signal(lambda own: own.signal == "nulls") & (found.place == 0)
    filled = np.ones((len(found.hits), len(found.features)), bool)
    filled[:, found.columns[0, nulls]] = (found.hits < found.trials)[:, nulls]
    # One that has been empty all along is usually empty.
    return np.logical_or.accumulate(filled) | ~filled[:-1].any(axis=0)
