"""How far a share lies from those of earlier windows, in deviations of a normal distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmd_core.stats.arrays import Array

# One window in so many, at each end, may be a faulty one that did not alert.
_FAULTY_ONE_IN = 12
# Drawing those in takes about this factor off the variance of sound windows.
_SHRINKAGE = 1.4
# The column's other signals tell about as much of a signal's spread as this many more windows would.
_BORROWED_WINDOWS = 4


@dataclass(frozen=True)
class Baseline:
    """By signal: the pooled counts of some windows, and the squares of their deviations from that share."""

    hits: Array
    trials: Array
    windows: Array
    squares: Array

    @property
    def share(self) -> Array:
        return self.hits / np.maximum(self.trials, 1)

    def as_sure_as(self, other: Self) -> "Baseline":
        times = np.maximum(1, other.windows / np.maximum(self.windows, 1))
        return Baseline(self.hits * times, self.trials * times, self.windows * times, self.squares)

    def known(self, values: Array) -> Array:
        """NaN for the signals that it has no windows for."""
        return np.where(self.windows > 0, values, np.nan)


def baseline(hits: Array, trials: Array, used: Array) -> Baseline:
    """Of the `used` windows. The farthest few count for no more than the next, as they may be faulty."""
    some = used.any(axis=1) | (np.arange(len(used)) == 0)
    hits, used = hits[some], used[some]
    trials = trials[some] * used
    windows = np.count_nonzero(trials, axis=0)
    angles, weights = angle(hits / np.maximum(trials, 1) * used), np.sqrt(trials)
    ordered = np.sort(np.where(trials > 0, angles, np.inf), axis=0)
    signals, spared = np.arange(hits.shape[1]), (windows + _FAULTY_ONE_IN // 2) // _FAULTY_ONE_IN
    low, high = ordered[spared % len(ordered), signals], ordered[windows - 1 - spared, signals]
    angles = np.where(trials > 0, np.clip(angles, low, high), 0)
    total = trials.sum(axis=0)
    pooled = (np.square(np.sin(angles / 2)) * trials).sum(axis=0)
    centre = (angles * trials).sum(axis=0) / np.maximum(total, 1)
    squares = np.square((angles - centre) * weights).sum(axis=0)
    return Baseline(pooled, total, windows, squares)


def angle(shares: Array) -> Array:
    """On this scale the sampling variance of any share is one over the rows."""
    return 2 * np.arcsin(np.sqrt(np.minimum(shares, 1)))


def surprise(hits: Array, trials: Array, usual: Baseline) -> Array:
    """The signed root of the likelihood ratio for two shares, which holds for a few rows among many too."""
    share = (hits + usual.hits) / np.maximum(trials + usual.trials, 1)
    ratio = np.zeros(len(hits))
    for count, rows in ((hits, trials), (usual.hits, usual.trials)):
        for seen, expected in ((count, rows * share), (rows - count, rows * (1 - share))):
            ratio += seen * np.log(np.maximum(seen, 1e-9) / np.maximum(expected, 1e-9))
    return np.sign(hits - trials * share) * np.sqrt(2 * np.maximum(ratio, 0))


def log_odds(hits: Array, trials: Array) -> Array:
    return np.log((hits + 1e-3) / (np.maximum(trials - hits, 0) + 1e-3))


def dispersion_of(reference: Baseline, recent: Baseline) -> Array:
    """The variance between windows over that of sampling. Where recent windows stray more, theirs."""
    freedom = np.maximum(reference.windows - 1, 0), np.maximum(recent.windows - 1, 0)
    pooled = (reference.squares + recent.squares) / np.maximum(sum(freedom), 1)
    return _SHRINKAGE * np.maximum(pooled, recent.squares / np.maximum(freedom[1], 4))


def nearest(values: list[Array]) -> Array:
    """Of each signal, the value nearest to 0, or 0 if their signs differ. NaN stands for no value."""
    return np.nan_to_num(np.maximum(np.fmin.reduce(values), 0) + np.minimum(np.fmax.reduce(values), 0))


def score(hits: Array, trials: Array, usual: Baseline, dispersion: Array, windows: Array) -> Array:
    """`dispersion` was measured on so many `windows`."""
    # More rows lessen the sampling noise, and not the difference between windows.
    excess = (dispersion - 1) * np.maximum(1, trials * usual.windows / np.maximum(usual.trials, 1))
    t = surprise(hits, trials, usual) / np.sqrt(1 + excess)
    # Only the excess is estimated, so only it brings Student's long tails.
    freedom = (windows - 1 + _BORROWED_WINDOWS) * np.square((1 + excess) / np.maximum(excess, 1e-3))
    return np.sign(t) * np.sqrt(freedom * np.log1p(np.square(t) / freedom))
