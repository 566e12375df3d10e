"""A window's time in slots, by the local clock: the hours of a day."""

from datetime import datetime

import numpy as np

from mmd_core.sources.time.windows import Calendar, Window, to_micros
from mmd_core.stats.arrays import Array

SLOTS = 24
# A slot is empty with under this part of its usual share of the rows.
_EMPTY = 0.1
# Slots count as a gap only if chance would leave them empty less than once in e to this power.
_LEAST_SURPRISE = 12.0
_ENDS = (0.1, 0.3)
# A column strays in a slot by this many times what nine in ten windows stay within: about six deviations.
_ASTRAY = 3.5
# A few columns may follow one ordinary cause. An upset takes this many, and this part of them all.
_UPSET_COLUMNS, _UPSET_PART = 4, 0.2
_UPSET_ROWS, _UPSET_WINDOWS = 5, 14
# In thousandths of a column's span, so that one that never moved does not stray by its last digit.
_LEAST_STRAYING = 15


def slot_starts(window: Window, calendar: Calendar) -> list[datetime]:
    """An hour that the clock skips starts when the next one does."""
    if calendar.size == "hour":
        return [calendar.local(window.start + (window.end - window.start) * n / SLOTS) for n in range(SLOTS)]
    start, end = calendar.local(window.start), calendar.local(window.end)
    return [start + (end - start) * number / SLOTS for number in range(SLOTS)]


def slot_edges(window: Window, calendar: Calendar) -> Array:
    starts = [to_micros(start) for start in slot_starts(window, calendar)]
    return np.minimum.accumulate([window.span[1], *starts[::-1]])[::-1]


def usual_profile(rows: Array) -> tuple[Array, Array]:
    """From rows by window and slot: the share that each slot nearly always reaches, and its mean share."""
    rows = np.nan_to_num(rows)
    shares = rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    return np.sort(shares, axis=0)[len(shares) // 10], shares.mean(axis=0)


def gaps(rows: Array, profile: Array) -> Array:
    """By window, the slots that usually have rows and now have next to none."""
    totals = np.nansum(rows, axis=1)
    empty = rows < _EMPTY * profile * totals[:, None]
    lost = np.minimum(empty @ profile, 0.999)
    # Any of the slots could have been the empty ones, which makes each less of a surprise.
    surprise = -totals * np.log1p(-lost) - empty.sum(axis=1) * np.log(
        SLOTS / np.maximum(empty.sum(axis=1), 1)
    )
    return empty & (surprise - empty.sum(axis=1) > _LEAST_SURPRISE)[:, None]


def ends(profile: Array) -> list[tuple[str, int]]:
    """Slots before which ("early") or from which ("late") a small part of the rows usually comes."""
    before = np.cumsum(profile) - profile
    found = [("early", int(np.searchsorted(before, share))) for share in _ENDS]
    found += [("late", int(np.searchsorted(before, 1 - share, "right")) - 1) for share in _ENDS]
    return [own for own in dict.fromkeys(found) if 0 < own[1] < SLOTS and 0 < before[own[1]] < 0.999]


def upsets(rows: Array, heights: Array) -> Array:
    """By window, column and slot: where many columns at once are far from their level at that time."""
    filled = np.nan_to_num(rows) >= _UPSET_ROWS
    astray = np.zeros(heights.shape, bool)
    slots = np.flatnonzero(filled[:-1].sum(axis=0) >= max(_UPSET_WINDOWS, 0.8 * (len(rows) - 1)))
    least = max(_UPSET_COLUMNS, _UPSET_PART * np.count_nonzero(heights.any(axis=(0, 2))))
    if not len(slots) or heights.shape[1] < least:
        return astray
    filled, rows = filled[:, None, slots], np.fmax(rows[:, None, slots], 1)
    levels = heights[..., slots] / rows
    gaps = np.abs(levels - np.sort(levels[:-1], axis=0)[len(rows) // 2]) * filled
    reach = np.sort(gaps[:-1], axis=0)[int(0.9 * (len(rows) - 2))]
    reach = np.maximum(reach, np.median(reach, axis=1, keepdims=True)) + _LEAST_STRAYING
    astray[..., slots] = gaps > _ASTRAY * reach * np.sqrt(np.maximum(1, np.median(rows, axis=0) / rows))
    return astray & (astray.sum(axis=1, keepdims=True) >= least)
