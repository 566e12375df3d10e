"""The real tables of the study, each as a monitor would be set up for it."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import polars as pl

DAY = "day"


@dataclass(frozen=True)
class Table:
    """`rows` has a column `day`. Days before `measured_from` served to set the thresholds.

    Faults go into `amounts`, `groups` and `codes`. `kinds` labels the days that are not ordinary ones.
    """

    name: str
    rows: pl.DataFrame
    time_column: str
    timezone: str
    features: list[str]
    reference: tuple[date, date]
    measured_from: date
    amounts: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    kinds: dict[date, str] = field(default_factory=dict)

    @property
    def days(self) -> list[date]:
        return self.rows.filter(pl.col(DAY) > self.reference[1])[DAY].unique().sort().to_list()


def flights(folder: Path) -> Table:
    amounts, codes = ["dep_delay", "arr_delay", "air_time", "distance"], ["carrier", "origin", "dest"]
    features, zone = [*amounts, "sched_dep_time", *codes], "America/New_York"
    rows = pl.read_parquet(folder / "flights_2013_h1.parquet").select(
        pl.col(amounts).cast(pl.Float64),
        *features[len(amounts) :],
        pl.col("time_hour").dt.convert_time_zone(zone),
        day=pl.col("time_hour").dt.convert_time_zone(zone).dt.date(),
    )
    cancelled, delay = pl.col("dep_delay").is_null().mean(), pl.col("dep_delay").mean()
    weather = pl.when((cancelled >= 0.15) | (delay >= 50)).then(pl.lit("severe"))
    weather = weather.when((cancelled < 0.02) & (delay < 20)).then(pl.lit("calm")).otherwise(pl.lit("rough"))
    kinds = dict(rows.group_by(DAY).agg(weather).rows())
    january, april = (date(2013, 1, 1), date(2013, 1, 31)), date(2013, 4, 1)
    return Table(
        "flights", rows, "time_hour", zone, features, january, april, amounts, codes[:2], codes, kinds
    )


def retail(folder: Path) -> Table:
    amounts, codes = ["Quantity", "UnitPrice"], ["Country", "StockCode"]
    rows = pl.read_parquet(folder / "retail_2011_h2.parquet").select(
        pl.col(amounts).cast(pl.Float64), *codes, "InvoiceDate", day=pl.col("InvoiceDate").dt.date()
    )
    june, september = (date(2011, 6, 1), date(2011, 6, 30)), date(2011, 9, 1)
    return Table(
        "retail", rows, "InvoiceDate", "UTC", amounts + codes, june, september, amounts, codes[:1], codes
    )


def servers(folder: Path) -> list[Table]:
    """One monitor for each server. Every other one served to set the thresholds."""
    readings = pl.read_parquet(folder / "servers.parquet").with_columns(day=pl.col("ts").dt.date())
    features = [name for name in readings.columns if name.startswith("m")]
    share = pl.col("anomaly").mean()
    kind = pl.when(share >= 0.1).then(pl.lit("incident")).when(share > 0).then(pl.lit("brief"))
    tables = []
    for number, name in enumerate(readings["server"].unique().sort()):
        rows = readings.filter(server=name)
        training = rows.filter(part="train")[DAY]
        kinds = dict(rows.group_by(DAY).agg(kind.otherwise(pl.lit("quiet"))).rows())
        tables.append(
            Table(
                name,
                rows.select(*features, "ts", DAY),
                "ts",
                "UTC",
                features,
                (training.min(), training.max()),
                date.min if number % 2 else date.max,
                kinds=kinds,
            )
        )
    return tables
