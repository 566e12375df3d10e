"""Scored tables to estimate performance on. Each has the columns `label` and `prediction`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


@dataclass(frozen=True)
class Case:
    """`current` is cut into windows of `rows` once for each entry of `orders`, after sorting by it."""

    name: str
    reference: pl.DataFrame
    current: pl.DataFrame
    features: list[str]
    score: str | dict[str, str] | None
    rows: int
    orders: dict[str, str | None]

    @property
    def metrics(self) -> list[str]:
        return ["accuracy", "roc_auc", "f1"] if self.score else ["mae", "rmse"]

    def ordered(self, order: str) -> pl.DataFrame:
        """A last, short window is left out."""
        column = self.orders[order]
        frame = self.current.sort(column, maintain_order=True) if column else self.current
        return frame.head(frame.height - frame.height % self.rows)


def employment(path: Path) -> Iterator[Case]:
    """Each of the first two years serves as reference for all the others."""
    table = pl.read_parquet(path).sort("id").rename({"employed": "label"})
    table = table.with_columns(pl.col(pl.Categorical).cast(pl.String))
    features = [name for name in table.columns if name.isupper()]
    for year in sorted(set(table["year"]))[:2]:
        reference, current = (table.filter((pl.col("year") == year) == side) for side in (True, False))
        orders = {"as recorded": None, "by age": "AGEP"}
        yield Case(f"Employment, {year}", reference, current, features, "predicted_probability", 2000, orders)


def flights(path: Path) -> Iterator[Case]:
    """Whether a flight arrives early, on time or late, predicted as it departs."""
    table = pl.read_parquet(path).drop_nulls(["arr_delay", "dep_delay"])
    table = table.select(
        "dep_delay", "distance", "hour", "carrier", "origin", label=_bucket("arr_delay", (-10, 15))
    )
    features = table.columns[:-1]
    inputs = table.select(pl.col(pl.String).rank("dense"), "dep_delay", "distance", "hour").to_numpy()
    shares = np.random.default_rng(0).random(table.height)
    model = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    scores = model.fit(inputs[shares < 0.1], table["label"].filter(shares < 0.1)).predict_proba(inputs)
    score = {str(place): f"p{place}" for place in range(3)}
    table = table.with_columns(pl.DataFrame(scores, list(score.values())), prediction=scores.argmax(axis=1))
    table = table[np.argsort(shares)].slice(int(np.sum(shares < 0.1)))
    orders = {"at random": None, "by distance": "distance"}
    yield Case(
        "Flights, 3 classes", table.head(40_000), table.slice(40_000, 80_000), features, score, 2000, orders
    )


def bikes(path: Path) -> Iterator[Case]:
    """Hourly rentals. Days are dealt in turn to training, the reference and the windows, three ways.

    The last case goes by date instead. Rentals grew by more than half in 2012, which no feature shows.
    """
    table = pl.read_csv(path, infer_schema=False).drop_nulls("cnt")
    features = [
        "yr",
        "season",
        "hr",
        "holiday",
        "weekday",
        "workingday",
        "weathersit",
        "temp",
        "hum",
        "windspeed",
    ]
    table = table.select(
        pl.col(features).str.strip_chars().cast(pl.Float64),
        label=pl.col("cnt").str.strip_chars().cast(pl.Float64),
        day=pl.col("dteday").rank("dense").cast(pl.Int64),
    )
    day, orders = table["day"].to_numpy(), {"as recorded": None, "by temperature": "temp", "by hour": "hr"}
    splits = {f"Bikes, deal {turn + 1}": ((day + turn) % 3, orders) for turn in range(3)}
    splits["Bikes, 2011 then 2012"] = (np.where(day > 365, 2, day % 2), {"as recorded": None})
    for name, (part, own_orders) in splits.items():
        inputs = table.select(features).to_numpy()
        model = HistGradientBoostingRegressor(random_state=0).fit(
            inputs[part == 0], table["label"].filter(part == 0)
        )
        scored = table.with_columns(prediction=model.predict(inputs))
        yield Case(name, scored.filter(part == 1), scored.filter(part == 2), features, None, 168, own_orders)


def _bucket(column: str, edges: tuple[int, ...]) -> pl.Expr:
    return pl.sum_horizontal((pl.col(column) > edge).cast(pl.Int64) for edge in edges)
