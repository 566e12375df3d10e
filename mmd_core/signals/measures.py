"""Every signal of a window beside the same signal of earlier windows, as one table of shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mmd_core.signals.counting import SignalCounts
from mmd_core.signals.fitting import SignalFit
from mmd_core.signals.kinds import PAIRED, Probe
from mmd_core.signals.slots import SLOTS, ends, gaps, upsets, usual_profile
from mmd_core.signals.spikes import KNOWN, NEW, surplus
from mmd_core.stats.arrays import Array


@dataclass(frozen=True)
class Measures:
    """`hits` of `trials`, by window and signal: one of `probes` in one of the last window's places."""

    probes: list[Probe]
    probe: Array
    place: Array
    hits: Array
    trials: Array

    @cached_property
    def features(self) -> dict[str | None, int]:
        return {name: number for number, name in enumerate(dict.fromkeys(own.feature for own in self.probes))}

    @cached_property
    def columns(self) -> Array:
        """Two rows: the number of each signal's feature, and that of the other in its pair, or its own."""
        number = self.features
        return self.by_signal(
            lambda own: (number[own.feature], number[own.value if own.signal in PAIRED else own.feature])
        )

    def by_signal(self, describe: Callable[[Probe], Any]) -> Array:
        """What `describe` says of each signal's probe. A tuple gives one row for each of its parts."""
        return np.array([describe(probe) for probe in self.probes])[self.probe].T


def measure(
    fit: SignalFit, windows: Sequence[SignalCounts], order: Array, places: Array, starts: Sequence[datetime]
) -> Measures:
    """`windows` end with the one judged, whose slots begin at `starts`. `order` sorts them by time."""
    labels = [windows[-1].segments[place - 1].label for place in places[1:]]
    rows, counted, spiked = map(np.array, zip(*(own.placed(labels) for own in windows), strict=True))
    # A segment is allowed all the rows that a value usually has in the whole table.
    expected = np.array([own.spikes.shares * own.rows[0] for own in windows])
    # Either column of a pair may be the one at fault.
    paired = [index for index, probe in enumerate(fit.probes) if probe.signal == "mismatch"]
    mirrored = [Probe(fit.probes[index].value, "mismatch", fit.probes[index].feature) for index in paired]
    spikes = surplus(spiked, expected[:, None]).max(axis=3)
    by_place = np.concatenate([counted, counted[..., paired], spikes], axis=2)
    probes = [
        *fit.probes,
        *mirrored,
        *(Probe(own.name, "spike", kind) for own in fit.columns for kind in (NEW, KNOWN)),
    ]
    whole = _bursts(fit, windows, starts) | _times(fit, windows, starts) | _repeats(windows, order)
    hits, trials = np.array(list(whole.values())).transpose(1, 2, 0)
    hits = np.hstack([by_place.reshape(len(windows), -1), hits])
    trials = np.hstack([np.repeat(rows, len(probes), axis=1), trials])
    probe = np.append(np.tile(np.arange(len(probes)), len(places)), len(probes) + np.arange(len(whole)))
    place = np.append(np.repeat(places, len(probes)), np.zeros(len(whole), int))
    # What no window has in a segment is no signal of that segment.
    kept = (place == 0) | hits.any(axis=0)
    return Measures([*probes, *whole], probe[kept], place[kept], hits[:, kept], trials[:, kept])


def _bursts(
    fit: SignalFit, windows: Sequence[SignalCounts], starts: Sequence[datetime]
) -> dict[Probe, Array]:
    """Of each window and column, the slot whose extreme values are least like chance."""
    rows = np.nan_to_num([own.slots for own in windows])[:, None]
    extremes = np.array([own.extremes for own in windows])
    worst = (extremes**2 / np.maximum(rows, 1)).argmax(axis=2)[..., None]
    found = np.array([np.take_along_axis(own, worst, 2)[..., 0] for own in (extremes, rows)])
    # Where the times say nothing, the burst would be the whole window over again.
    found *= np.count_nonzero(rows, axis=2) > 1
    return {
        Probe(column.name, "burst", _clock(starts, int(worst[-1, index, 0]))): found[..., index]
        for index, column in enumerate(fit.columns)
    }


def _times(fit: SignalFit, windows: Sequence[SignalCounts], starts: Sequence[datetime]) -> dict[Probe, Array]:
    slots = np.array([own.slots for own in windows])
    rows, (profile, mean) = np.nan_to_num(slots), usual_profile(slots[:-1] if len(slots) > 1 else slots)
    totals, empty = rows.sum(axis=1), gaps(slots, profile)
    found = {Probe(None, "gap", _when(starts, empty[-1])): np.array([(empty @ profile) * totals, totals])}
    astray = upsets(slots, np.array([own.heights for own in windows]))
    for index in np.flatnonzero(astray[-1].any(axis=1)):
        probe = Probe(fit.columns[index].name, "upset", _when(starts, astray[-1, index]))
        found[probe] = np.array([(rows * astray[:, index]).sum(axis=1), totals])
    for signal, slot in ends(mean):
        part = rows[:, :slot] if signal == "early" else rows[:, slot:]
        found[Probe(None, signal, _clock(starts, slot))] = np.array([part.sum(axis=1), totals])
    return found


def _repeats(windows: Sequence[SignalCounts], order: Array) -> dict[Probe, Array]:
    replayed, recurring = np.zeros((2, len(windows), 2))
    for earlier, later in pairwise(order):
        replayed[later] = windows[later].events.shared_with(windows[earlier].events)
        recurring[later] = windows[later].contents.shared_with(windows[earlier].contents)
    return {
        Probe(None, "replayed"): replayed.T,
        Probe(None, "recurring"): recurring.T,
        Probe(None, "duplicates"): np.array([own.events.repeated for own in windows]).T,
        Probe(None, "copies"): np.array([own.contents.repeated for own in windows]).T,
    }


def _when(starts: Sequence[datetime], marked: Array) -> str | None:
    runs = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()
    return ", ".join(f"{_clock(starts, first)} to {_clock(starts, end)}" for first, end in runs) or None


def _clock(starts: Sequence[datetime], slot: int) -> str:
    length = starts[1] - starts[0]
    moment = starts[slot] if slot < SLOTS else starts[-1] + length
    return f"{moment:%H:%M}" if length.total_seconds() <= 3600 else f"{moment:%d %b %H:%M}"
