"""Which features changed in a set of rows, by more than the reference's windows do."""

from collections.abc import Collection, Sequence

import numpy as np

from mmd_core.explaining.lenses import own_lenses, partner_lenses
from mmd_core.explaining.pool import Pool
from mmd_core.explaining.yardsticks import Gauge, Shift
from mmd_core.stats.arrays import Array

# In deviations. Some hundreds of symptoms are looked at, and real windows have heavy tails.
UNUSUAL = 4.5
_MOST_FEATURES = 24


class Changes:
    """Of a very wide table, only the features that alerted or moved most are kept."""

    def __init__(self, pool: Pool, features: Sequence[str], alerted: Collection[str]) -> None:
        everything = np.ones(len(pool), bool)
        own = {name: [Gauge(pool, lens) for lens in own_lenses(pool, name)] for name in features}
        moved = {name: max(gauge.shift(everything).deviations for gauge in own[name]) for name in features}
        kept = sorted(features, key=lambda name: (name not in alerted, -moved[name]))[:_MOST_FEATURES]
        # Beside a broken partner a sound feature misfits too.
        partnered = [
            Gauge(pool, lens)
            for lens in partner_lenses(pool, kept)
            if moved[str(lens.partner)] < max(UNUSUAL, moved[lens.feature])
        ]
        self.gauges = [gauge for name in kept for gauge in own[name]] + partnered
        self.overall = self.within(everything)
        # Real windows move several features a little. Those that moved half as surely as any are broken.
        shifts = self.shifts(everything)
        surely = [own.lens for own in shifts if own.deviations >= shifts[0].deviations / 2]
        self.broken = {
            name for lens in surely for name in (lens.feature, lens.partner) if name in self.overall
        }
        self.steady = all(gauge.steady for gauge in self.gauges)

    def shifts(self, rows: Array, features: Collection[str] | None = None) -> list[Shift]:
        """The surest first."""
        gauges = (gauge for gauge in self.gauges if features is None or gauge.lens.feature in features)
        return sorted((gauge.shift(rows) for gauge in gauges), key=lambda shift: -shift.deviations)

    def within(self, rows: Array, least_size: float = 0.0) -> list[str]:
        """Where two features stopped fitting, the one that changed in itself is to blame; or else both."""
        unusual = [own for own in self.shifts(rows) if own.deviations >= UNUSUAL and own.size >= least_size]
        alone = [own.lens.feature for own in unusual if not own.lens.partner]
        pairs = [(own.lens.feature, own.lens.partner) for own in unusual if own.lens.partner]
        return list(
            dict.fromkeys([*alone, *(name for pair in pairs if not {*pair} & {*alone} for name in pair)])
        )
