"""Everyday faults, and a table with one of them in every third day."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import cycle

import numpy as np
import polars as pl

from faults.tables import DAY, Table


@dataclass(frozen=True)
class Scene:
    """A day's rows, and what a fault in them may touch: all drawn at random."""

    rows: pl.DataFrame
    yesterday: pl.DataFrame
    time: str
    amount: str
    other_amount: str
    group: str
    member: str
    code: str
    chance: pl.Series

    def set(self, values: pl.Expr | float | None, where: pl.Expr | pl.Series | bool = True) -> "Planted":
        changed = pl.when(where).then(values).otherwise(self.amount).alias(self.amount)
        return self.rows.with_columns(changed), self.amount

    def set_code(self, values: pl.Expr, share: float) -> "Planted":
        changed = pl.when(self.chance < share).then(values).otherwise(self.code).alias(self.code)
        return self.rows.with_columns(changed), self.code

    @property
    def x(self) -> pl.Expr:
        return pl.col(self.amount)

    @property
    def at(self) -> pl.Expr:
        return pl.col(self.time)


# The day's rows, and the column at fault, or None if whole rows are.
Planted = tuple[pl.DataFrame, str | None]
Fault = Callable[[Scene], Planted]


def _yesterday_again(day: Scene) -> Planted:
    today = day.rows[DAY][0]
    later = f"{(today - day.yesterday[DAY][0]).days}d"
    return day.yesterday.with_columns(day.at.dt.offset_by(later), day=pl.lit(today)), None


def _swapped(day: Scene) -> Planted:
    both = {day.amount: day.other_amount, day.other_amount: day.amount}
    return day.rows.rename(both).select(day.rows.columns), f"{day.amount}|{day.other_amount}"


def _two_hours_early(day: Scene) -> Planted:
    return day.rows.with_columns(day.at.dt.offset_by("-2h")), None


EVERYDAY: dict[str, Fault] = {
    "6% imputed with the mean": lambda day: day.set(day.x.mean(), day.chance < 0.06),
    "3% set to −1": lambda day: day.set(-1, day.chance < 0.03),
    "3% nulls": lambda day: day.set(None, day.chance < 0.03),
    "1% multiplied by 1,000": lambda day: day.set(day.x * 1000, day.chance < 0.01),
    "a unit off by 10%": lambda day: day.set(day.x * 1.1),
    "rounded to tens": lambda day: day.set((day.x / 10).round() * 10),
    "a column shuffled": lambda day: day.set(day.x.sort_by(day.chance)),
    "one group scaled by 1.3": lambda day: day.set(day.x * 1.3, pl.col(day.group) == day.member),
    "one group lost": lambda day: (day.rows.filter(pl.col(day.group) != day.member), day.group),
    "the late hours lost": lambda day: (
        day.rows.filter(day.at.dt.hour() < day.at.dt.hour().quantile(0.8)),
        None,
    ),
    "25% of rows duplicated": lambda day: (pl.concat([day.rows, day.rows.filter(day.chance < 0.25)]), None),
    "yesterday's file again": _yesterday_again,
}
# No threshold was set with these in view.
FURTHER: dict[str, Fault] = {
    "10% with the sign flipped": lambda day: day.set(-day.x, day.chance < 0.1),
    "two columns swapped": _swapped,
    "clipped at the 90th percentile": lambda day: day.set(day.x.clip(upper_bound=day.x.quantile(0.9))),
    "stuck from 14:00": lambda day: day.set(
        day.x.filter(day.at.dt.hour() >= 14).drop_nulls().first(), day.at.dt.hour() >= 14
    ),
    "5% set to 0": lambda day: day.set(0, day.chance < 0.05),
    "one hour multiplied by 10": lambda day: day.set(day.x * 10, day.at.dt.hour() == 12),
    "20% of a code in lower case": lambda day: day.set_code(pl.col(day.code).str.to_lowercase(), 0.2),
    "a code cut to its first letter": lambda day: day.set_code(pl.col(day.code).str.head(1), 1),
    "4% of a code UNKNOWN": lambda day: day.set_code(pl.lit("UNKNOWN"), 0.04),
    "a code shuffled": lambda day: day.set_code(pl.col(day.code).sort_by(day.chance), 1),
    "times two hours early": _two_hours_early,
    "every other hour lost": lambda day: (day.rows.filter(day.at.dt.hour() % 2 == 0), None),
}


def plant(
    table: Table, faults: dict[str, Fault], seed: int
) -> tuple[pl.DataFrame, dict[date, tuple[str, str | None]]]:
    """The rows, and by day the fault and its column. Severe days are left as they are."""
    random = np.random.default_rng(seed)
    days = {day: rows for (day,), rows in table.rows.sort(DAY).partition_by(DAY, as_dict=True).items()}
    previous = dict(zip(list(days)[1:], days.values(), strict=False))
    names, planted = cycle(random.permutation(list(faults)).tolist()), {}
    for day in table.days[seed % 3 :: 3]:
        if table.kinds.get(day) == "severe":
            continue
        rows, name, group = days[day], next(names), str(random.choice(table.groups))
        # One of the three largest groups, short of most of the table: losing that is a matter of row counts.
        shares = rows[group].value_counts(normalize=True).sort("proportion", group, descending=True)
        members = shares[group] if "lost" not in name else shares.filter(pl.col("proportion") < 0.5)[group]
        scene = Scene(
            rows,
            previous[day],
            table.time_column,
            *random.choice(table.amounts, 2, replace=False).tolist(),
            group,
            str(random.choice(members[:3].to_list() or [""])),
            str(random.choice(table.codes)),
            pl.Series(random.random(rows.height)),
        )
        days[day], column = faults[name](scene)
        planted[day] = name, column
    return pl.concat(days.values()), planted
