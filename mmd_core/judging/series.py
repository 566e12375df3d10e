"""Series: what is measured in every window, as matrices of windows by series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from mmd_core.judging.scales import RAW_VALUES, arcsine
from mmd_core.stats.arrays import Array

Kind = Literal["feed", "mix", "volume", "timing", "model"]
# In place of a feature, for the series of a model's metrics: they have a baseline and alerts of their own.
MODEL = "\x1fmodel"


class Measure(NamedTuple):
    """What the judge needs to know of a kind of series. `least_effect` is on the even-noise scale.

    One that `grows` by itself is expected where it lately was, and its slow rise is no news. One that
    `follows_mix` varies between windows at least as its column's mix does. One that `sticks` shows a stuck
    column when it counts nearly all rows. Where several of one column are unusual, the lowest `rank` says
    most plainly what is wrong.

    Up to the share `drift_up_to` a rise may be the world's doing. For a gauge, whose rows are readings of one
    thing, that share is the first of `gauge_drift`, or the second if the gauge has hardly moved so far.
    """

    name: str
    reason: str
    kind: Kind
    least_effect: float
    rises: bool = True
    falls: bool = False
    grows: bool = False
    follows_mix: bool = False
    sticks: bool = False
    drift_up_to: float = 0.0
    gauge_drift: tuple[float, float] = (0.0, 0.0)
    scale: str = "share"
    rank: int = 0


class Probe(NamedTuple):
    """One thing that is measured. With no feature it is about whole rows.

    `value` is the category, number or bound in question. `partner` is the other column of a pair.
    """

    feature: str | None
    measure: Measure
    value: str | None = None
    partner: str | None = None


@dataclass(frozen=True)
class Series:
    """Each is one of `probes` in one place: 0 for all rows, or the number of a segment.

    The matrices go by window, the judged one last. `levels` holds the `observed` values on a scale where
    their noise is even, and NaN where there is none. `variances` is that noise, from sampling `rows`.
    """

    probes: Sequence[Probe]
    probe: Array
    place: Array
    observed: Array
    levels: Array
    variances: Array
    rows: Array

    @classmethod
    def of(
        cls, probes: Sequence[Probe], observed: Array, levels: Array, variances: Array, rows: Array
    ) -> Self:
        """From arrays by window, place and probe."""
        windows, places, _ = observed.shape
        matrices = (np.broadcast_to(part, observed.shape) for part in (observed, levels, variances, rows))
        place, probe = np.divmod(np.arange(places * len(probes)), max(len(probes), 1))
        return cls(probes, probe, place, *(matrix.reshape(windows, -1) for matrix in matrices))

    @classmethod
    def of_shares(cls, probes: Sequence[Probe], hits: Array, rows: Array, design: Array | float = 1) -> Self:
        """`design` is how many of the counted rows tell as much as one independent row would."""
        known = np.where(rows > 0, rows, np.nan)
        return cls.of(probes, hits / known, arcsine(hits / known), design / known, rows)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.probes) for part in parts)])
        return cls(
            [probe for part in parts for probe in part.probes],
            np.concatenate([part.probe + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.place for part in parts]),
            *map(np.hstack, zip(*(part._matrices for part in parts), strict=True)),
        )

    def subset(self, kept: Array) -> "Series":
        matrices = (matrix[:, kept] for matrix in self._matrices)
        return Series(self.probes, self.probe[kept], self.place[kept], *matrices)

    def without(self, marked: Array) -> Self:
        """With no value where `marked`, by window and series."""
        return replace(self, levels=np.where(marked, np.nan, self.levels))

    def each(self, describe: Callable[[Probe], Any]) -> Array:
        """What `describe` says of each series' probe. A tuple gives one row for each of its parts."""
        return np.array([describe(probe) for probe in self.probes])[self.probe].T

    def probe_at(self, index: int) -> Probe:
        return self.probes[self.probe[index]]

    def flag(self, name: Literal["rises", "falls", "grows", "follows_mix"]) -> Array:
        return self.each(lambda probe: getattr(probe.measure, name))

    @cached_property
    def features(self) -> dict[str | None, int]:
        names = dict.fromkeys(name for probe in self.probes for name in (probe.feature, probe.partner))
        return {name: number for number, name in enumerate(names)}

    @cached_property
    def columns(self) -> Array:
        """Two rows: the number of each series' feature, and that of its partner, or again its feature's."""
        number = self.features
        return self.each(lambda probe: (number[probe.feature], number[probe.partner or probe.feature]))

    @cached_property
    def is_feed(self) -> Array:
        return self.each(lambda probe: probe.measure.kind == "feed")

    @cached_property
    def is_joint(self) -> Array:
        return self.each(lambda probe: probe.feature is None and probe.measure.name == "mmd2")

    @cached_property
    def of_data(self) -> list[bool]:
        """By feature: whether it is a column, or the rows as a whole."""
        return [name != MODEL for name in self.features]

    @cached_property
    def is_share(self) -> Array:
        return self.each(lambda probe: probe.measure.scale == "share")

    def raw(self, levels: Array) -> Array:
        """One level for each series, as values of the judged window."""
        values, scales = levels.copy(), self.each(lambda probe: probe.measure.scale)
        for scale, raw in RAW_VALUES.items():
            chosen = scales == scale
            values[..., chosen] = raw(levels[..., chosen], self.variances[-1, chosen])
        return values

    @property
    def _matrices(self) -> tuple[Array, ...]:
        return self.observed, self.levels, self.variances, self.rows
