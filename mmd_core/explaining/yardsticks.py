"""What a change is held against: sampling noise, and how much the reference's own windows differ."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

from mmd_core.explaining.axes import Axis
from mmd_core.explaining.lenses import Lens
from mmd_core.explaining.pool import Pool, cross_count
from mmd_core.explaining.search import Lead, concentration
from mmd_core.stats.arrays import Array

# Among the reference's windows, one in ten may have had an incident of its own.
_ORDINARY = 0.9
# The evidence, in nats, that the best of some thousands of slices reaches by sampling noise alone.
CHANCE = 10.0
# Windows are steady if what they vary beyond sampling is within this many of its own root-mean errors.
_STEADY = 9.0
# Common values come and go in bulk, and are no precedent for rare ones. Symptoms are alike up to this many
# times a lead's share of the reference, and all that have less than the second share.
_ALIKE, _RARE = 3.0, 0.003
_KINDS_APART = {"null": "nulls", "present": "nulls", "equal": "one value"}


@dataclass(frozen=True)
class Shift:
    """The symptom that gained most surely in some rows. `size` is the largest gain in share of any."""

    lens: Lens
    symptom: int
    deviations: float
    size: float


class Gauge:
    """Measures one lens in any set of rows, on the arcsine scale, where noise is the same at every rate."""

    def __init__(self, pool: Pool, lens: Lens) -> None:
        self._pool, self.lens = pool, lens
        before = ~pool.current
        table = cross_count(pool.windows[before], pool.n_windows, lens.levels[before], len(lens.members))
        table = table[table.any(axis=1)]
        rows = table.sum(axis=1, keepdims=True)
        angles = _angle(table @ lens.members, rows)
        spread = np.square(angles - np.average(angles, axis=0, weights=rows[:, 0])) - 0.25 / rows
        self._between_windows = np.maximum(np.average(spread, axis=0, weights=rows[:, 0]), 0)
        noise = 0.25 * len(rows) / rows.sum()
        self.steady = bool(self._between_windows.max() <= noise * _STEADY / np.sqrt(len(rows)))

    def shift(self, rows: Array) -> Shift:
        lens = self.lens
        table = cross_count(self._pool.current[rows], 2, lens.levels[rows], len(lens.members))
        hits, sizes = table @ lens.members, table.sum(axis=1, keepdims=True)
        if not sizes.all():
            return Shift(lens, 0, 0.0, 0.0)
        before, now = _angle(hits, sizes)
        deviations = (now - before) / np.sqrt((0.25 / sizes).sum() + self._between_windows)
        surest = int(deviations.argmax())
        gains = (hits[1] / sizes[1] - hits[0] / sizes[0])[deviations >= deviations[surest] / 2]
        return Shift(lens, surest, float(deviations[surest]), float(gains.max(initial=0)))


def exact_p_value(pool: Pool, lead: Lead, rows: Array) -> float:
    """Fisher's test, among `rows`, that the slice has more of the symptom than it had.

    A slice that the reference lacks, such as a new version's rows, is held against all of the reference.
    """
    hits, inside = lead.lens.hits(lead.symptom), lead.rows
    before = rows & ~pool.current & (True if is_new(pool, inside) else inside)
    return _fisher(hits[rows & pool.current & inside], hits[before])


def is_new(pool: Pool, inside: Array) -> bool:
    return bool(inside[~pool.current].mean() < inside[pool.current].mean() / 50)


class Precedents:
    """The most that an ordinary window of the reference shows in any slice, each held against the others.

    Real windows differ in some slice nearly always, and by far more than sampling explains.
    """

    def __init__(self, pool: Pool, axes: dict[str, Axis]) -> None:
        self._pool, self._axes, self._before = pool, axes, ~pool.current
        self._sizes = np.bincount(pool.windows[self._before])
        self._along_any: dict[int, Array] = {}

    def evidence(self, lead: Lead) -> float:
        """Beyond chance: for symptoms like the lead's along any one column, and its own along its two."""
        lens = lead.lens
        if id(lens) not in self._along_any:
            axes = [axis for axis in self._axes.values() if axis.column != lens.feature]
            self._along_any[id(lens)] = np.max([self._peaks(lens, [axis]) for axis in axes], axis=0)
        shares = np.bincount(lens.levels[self._before], minlength=len(lens.members)) @ lens.members
        shares = shares / self._sizes.sum()
        kinds = np.array([_KINDS_APART.get(symptom.kind, "values") for symptom in lens.symptoms])
        alike = (shares <= max(_ALIKE * shares[lead.symptom], _RARE)) & (kinds == kinds[lead.symptom])
        peaks = self._along_any[id(lens)][:, alike].max(axis=1)
        if len(lead.cuts) > 1:
            pair = self._peaks(lens.only(lead.symptom), [self._axes[cut.axis.column] for cut in lead.cuts])
            peaks = np.maximum(peaks, pair[:, 0])
        held = self._sizes > 0
        # What exceeds chance grows with the rows, and the window may have more than each of these has.
        scale = max(1.0, self._pool.current.sum() / float(np.median(self._sizes[held])))
        return max(0.0, float(np.quantile(peaks[held], _ORDINARY)) - CHANCE) * scale

    def _peaks(self, lens: Lens, axes: list[Axis]) -> Array:
        """The best slice's evidence, by window and symptom."""
        shape = (len(self._sizes), *(axis.size for axis in axes), len(lens.members))
        codes = [self._pool.windows, *(axis.bins for axis in axes), lens.levels]
        cells = np.ravel_multi_index([code[self._before] for code in codes], shape)
        table = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)
        table = table @ np.column_stack([lens.members, np.ones(len(lens.members))])
        whole = table.sum(axis=tuple(range(1, len(axes) + 1)), keepdims=True)
        for place, axis in enumerate(axes, 1):
            running = np.insert(table.cumsum(axis=place), 0, 0, axis=place)
            table = running.take(axis.runs[:, 1], place) - running.take(axis.runs[:, 0], place)
        counts = (table, whole, table.sum(axis=0) - table, whole.sum(axis=0) - whole)
        evidence = concentration(*((own[..., :-1], own[..., -1:]) for own in counts))
        return np.asarray(evidence.reshape(len(table), -1, evidence.shape[-1]).max(axis=1))


def _angle(hits: Array, rows: Array) -> Array:
    return np.arcsin(np.sqrt((hits + 0.375) / (rows + 0.75)))


def _fisher(now: Array, before: Array) -> float:
    """The chance of at least as many hits in `now`, were both drawn from the same rows."""

    def log_choose(n: int, k: Array | int) -> Array:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    hits = int(now.sum() + before.sum())
    drawn = np.arange(now.sum(), min(hits, len(now)) + 1)
    ways = log_choose(len(now), drawn) + log_choose(len(before), hits - drawn)
    return min(1.0, float(np.exp(logsumexp(ways) - log_choose(len(now) + len(before), hits))))
