"""Whether an unusual series shows a fault, or a world that has changed."""

import numpy as np

from mmd_core.judging.constants import CLOSING_BAR, CONFINED, MOST_OF_THE_ROWS, ROWS_PER_CELL, STUCK_SHARE
from mmd_core.judging.judge import Judgement
from mmd_core.judging.series import Series
from mmd_core.stats.arrays import Array


def excess_rows(series: Series, found: Judgement) -> Array:
    """Beyond the usual. A series that is no share has its move, which adds up over rows in the same way."""
    usual = np.where(found.crept, found.baseline, found.expected)
    return np.where(series.is_share, series.observed[-1] - usual, found.move) * series.rows[-1]


def is_fault(series: Series, found: Judgement, index: int) -> bool:
    measure, has_risen = series.probe_at(index).measure, found.move[index] > 0
    if measure.kind == "volume":
        is_surge = has_risen and measure.falls
        return not (is_surge or found.crept[index])
    if has_risen and 0 < series.observed[-1, index] <= measure.drift_up_to:
        return False
    fills_the_column = has_risen and series.observed[-1, index] >= STUCK_SHARE
    # A few independent readings may well all agree.
    has_enough_rows = series.variances[-1, index] < 1 / ROWS_PER_CELL
    if measure.kind == "model" or (measure.sticks and fills_the_column and has_enough_rows):
        return True
    if measure.name == "nulls":
        return bool(fills_the_column) or not _are_nulls_of_the_world(series, found, index)
    if measure.kind != "feed":
        return False
    return not (_follows_the_mix(series, found, index) if measure.follows_mix else found.wanders[index])


def _are_nulls_of_the_world(series: Series, found: Judgement, index: int) -> bool:
    if found.move[index] < 0:
        # Filling in a default takes away nearly all of a column's nulls.
        return bool(series.observed[-1, index] > (1 - MOST_OF_THE_ROWS) * found.baseline[index])
    # Nulls that come in several columns at once mark a kind of row, such as a cancelled flight.
    feature = series.probe_at(index).feature
    pairs = ((it.feature, it.partner) for it in series.probes if it.measure.name == "lone_nulls")
    together = {name for pair in pairs if feature in pair for name in pair}
    nulls = series.each(lambda it: it.measure.name == "nulls" and it.feature in together)
    excess = excess_rows(series, found)
    as_many = nulls & (series.place == series.place[index]) & (excess >= excess[index])
    return bool((found.wanders & as_many).any())


def _follows_the_mix(series: Series, found: Judgement, index: int) -> bool:
    here, excess = series.place == series.place[index], excess_rows(series, found)
    mix = series.each(lambda it: it.measure.kind == "mix") & here
    of_columns = np.isin(series.columns[0], series.columns[:, index])
    has_moved = found.crept | (np.abs(found.score) > CLOSING_BAR)
    moving = mix & ((of_columns & has_moved) | found.unusual)
    # Far more rows have moved than it counts.
    is_a_part = (np.abs(excess[moving & series.is_share]) * MOST_OF_THE_ROWS > excess[index]).any()
    if found.crept[index] or is_a_part:
        return True
    if series.probe_at(index).partner:
        # A bad join leaves each column as it was, while a pair also parts when either of them moves.
        return bool((moving & of_columns).any())
    # A party of like rows brings as many of some ordinary value to many other columns.
    as_many = series.flag("follows_mix") & series.is_share & (excess > MOST_OF_THE_ROWS * excess[index])
    others = len(np.unique(series.columns[0, here & has_moved & as_many & ~of_columns]))
    return bool(found.wanders[index] or others >= max(2, CONFINED * (len(series.features) - 2)))
