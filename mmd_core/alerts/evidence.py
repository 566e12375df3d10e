"""What is found out about a window once it alerts, beyond the results that every window has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmd_core.alerts.pair_profiles import PairProfile
from mmd_core.alerts.profiles import Profile
from mmd_core.alerts.wording.explanations import Narrator
from mmd_core.batches.tallies import Segment
from mmd_core.explaining.explanation import Explanation
from mmd_core.explaining.pool import is_present
from mmd_core.stats.arrays import Columns

# Columns went null together if the rows that they share hold this part of what each of them gained.
_TOGETHER = 0.9


@dataclass(frozen=True)
class SharedNulls:
    """`shares` holds each feature's null rate, before and now. The rows agree `exactly`, or mostly."""

    segment: Segment | None
    shares: dict[str, tuple[float, float]]
    exactly: bool


@dataclass(frozen=True)
class Evidence:
    explanation: Explanation
    narrator: Narrator
    segment_profiles: tuple[tuple[Segment, Profile], ...]
    pair_profiles: tuple[PairProfile, ...]
    shared_nulls: tuple[SharedNulls, ...]


def find_shared_nulls(
    segment: Segment | None, shares: dict[str, tuple[float, float]], rows: Columns
) -> list[SharedNulls]:
    """Among the features of `shares` that gained nulls, those that did so in the same `rows`."""
    nulls = {name: ~is_present(rows[name]) for name, (before, now) in shares.items() if now > before}
    gained = {name: (1 - shares[name][0] / shares[name][1]) * own.sum() for name, own in nulls.items()}

    def together(names: Sequence[str]) -> bool:
        shared = np.logical_and.reduce([nulls[name] for name in names]).sum()
        return bool(shared and shared >= _TOGETHER * max(gained[name] for name in names))

    groups: list[list[str]] = []
    for name in sorted(nulls):
        if group := next((own for own in groups if together([*own, name])), None):
            group.append(name)
        else:
            groups.append([name])
    return [
        SharedNulls(
            segment,
            {name: shares[name] for name in group},
            all((nulls[name] == nulls[group[0]]).all() for name in group),
        )
        for group in groups
        if len(group) > 1
    ]
