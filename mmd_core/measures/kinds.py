"""The kinds of measure, and what each says about the data."""

from typing import Any

import numpy as np

from mmd_core.batches.features import Feature
from mmd_core.judging.constants import (
    LARGE_EFFECT,
    MEDIUM_EFFECT,
    MOST_OF_THE_ROWS,
    SMALL_EFFECT,
    VOLUME_EFFECT,
)
from mmd_core.judging.series import Measure, Probe

UNUSUAL_VALUES, UNUSUAL_MIX, UNUSUAL_DRIFT = "unusual_values", "unusual_mix", "unusual_drift"
PAIR_BROKEN, ROWS_REPEATED, ROWS_MISSING = "pair_broken", "rows_repeated", "rows_missing"
EXPECTATION_FAILED = "expectation_failed"


def _feed(name: str, least_effect: float, reason: str = UNUSUAL_VALUES, **traits: Any) -> Measure:
    return Measure(name, reason, "feed", least_effect, **traits)


def _mix(name: str, **traits: Any) -> Measure:
    return Measure(name, UNUSUAL_MIX, "mix", MEDIUM_EFFECT, falls=True, follows_mix=True, **traits)


# The plainest come first.
_IN_ORDER = (
    _feed("stray_times", SMALL_EFFECT, ROWS_MISSING),
    _feed("replayed", LARGE_EFFECT, ROWS_REPEATED),
    _feed("recurring", LARGE_EFFECT, ROWS_REPEATED),
    _feed("duplicates", MEDIUM_EFFECT, ROWS_REPEATED),
    _feed("copies", LARGE_EFFECT, ROWS_REPEATED),
    Measure("gap", ROWS_MISSING, "volume", MEDIUM_EFFECT, scale="arcsine"),
    Measure("rows", "rows_collapsed", "volume", VOLUME_EFFECT, falls=True, grows=True, scale="count"),
    _feed("nulls", SMALL_EFFECT, falls=True),
    _feed("lone_nulls", SMALL_EFFECT),
    _feed("empty", SMALL_EFFECT),
    _feed("repeated_text", MEDIUM_EFFECT, follows_mix=True),
    _feed("spike", SMALL_EFFECT, sticks=True, gauge_drift=(0, 1)),
    _feed("outside", SMALL_EFFECT, sticks=True, gauge_drift=(MOST_OF_THE_ROWS, 1)),
    _feed("new_format", SMALL_EFFECT),
    _feed("rounded", LARGE_EFFECT, follows_mix=True),
    _feed("off_step", MEDIUM_EFFECT, gauge_drift=(0, 1)),
    _feed("new_categories", MEDIUM_EFFECT, follows_mix=True),
    _feed("new_numbers", LARGE_EFFECT, follows_mix=True, gauge_drift=(1, 1)),
    _feed("mismatch", MEDIUM_EFFECT, PAIR_BROKEN, follows_mix=True, gauge_drift=(1, 1)),
    Measure("mmd2", UNUSUAL_DRIFT, "mix", 0.0, scale="root"),
    _mix("share", sticks=True),
    *map(_mix, ("above", "below", "early", "late")),
    Measure("burst", UNUSUAL_MIX, "mix", LARGE_EFFECT, follows_mix=True),
    Measure("upset", UNUSUAL_MIX, "timing", LARGE_EFFECT, scale="plain"),
)
MEASURES = {measure.name: measure._replace(rank=rank) for rank, measure in enumerate(_IN_ORDER)}


def probe_of(feature: str | None, measure: str, value: str | None = None, **changes: Any) -> Probe:
    """`changes` are to the measure, for this column alone."""
    return Probe(feature, MEASURES[measure]._replace(**changes), value)


def number_text(value: float | np.floating, feature: Feature | None = None) -> str:
    """Also where it was stored in 32 bits, a number shows the digits that were meant."""
    with np.errstate(over="ignore"):
        short = np.float32(value)
    text = (
        f"{float(str(short if float(short) == float(value) and abs(float(value)) < 2**24 else value)):.15g}"
    )
    if feature is None:
        return text
    return feature.shown(str(feature.origin + int(value)) if feature.origin and np.isfinite(value) else text)
