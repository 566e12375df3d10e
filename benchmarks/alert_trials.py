"""The data of the alert study, checked by the product's own pipeline with its default settings."""

import tempfile
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from mmd_core.batches.plan import open_plan
from mmd_core.checks.due import named_windows
from mmd_core.checks.pipeline import Check, check_windows
from mmd_core.config.monitors import Monitor
from mmd_core.config.options import CsvOptions
from mmd_core.limits import Limits
from mmd_core.sources.reading import read_table
from mmd_core.steps import run_directly

Rows = list[dict[str, object]]

FLIGHTS = {
    "time_column": "time_hour",
    "timezone": "America/New_York",
    "reference": {"from": "2013-01-01", "through": "2013-01-31"},
    "features": [
        "dep_delay",
        "arr_delay",
        "air_time",
        "distance",
        "sched_dep_time",
        "carrier",
        "origin",
        "dest",
    ],
}
BIKE = {
    "time_column": "dteday",
    "reference": {"from": "2011-01-01", "through": "2011-12-31"},
    "features": ["temp", "atemp", "hum", "windspeed", "weathersit", "casual", "registered"],
    "categorical": ["weathersit"],
}
FAULTY_DAYS = 5
SEED = 2013


def checks(frame: pl.DataFrame, keys: dict, first: date, through: date) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(source := Path(folder) / "rows.parquet")
        monitor, now = (
            Monitor.model_validate({"name": "study", "source": str(source), **keys}),
            datetime.now(UTC),
        )
        windows = named_windows(monitor, first, through, now, Limits())
        for check in check_windows(open_plan(monitor, Limits()), windows, run_directly, now, {}):
            if check.verdict.status == "failed":
                raise RuntimeError(check.verdict.message)
            yield check


def brief(check: Check) -> dict[str, object]:
    significant = check.verdict.status == "drift"
    return {
        "day": check.window.date,
        "alert": bool(check.verdict.alert_reasons),
        "significant": significant,
    } | {"message": check.verdict.message}


def counted(label: str, days: pl.DataFrame) -> dict[str, object]:
    return {
        "Days": label,
        "Count": days.height,
        "p ≤ 0.05": days["significant"].sum(),
        "Alerts": days["alert"].sum(),
    }


def alerts(days: pl.DataFrame) -> Rows:
    return days.filter("alert").select(pl.col("day").cast(pl.String), "message").to_dicts()


def injected(frame: pl.DataFrame, keys: dict, day_of: pl.Expr, days: list[date], faults: dict) -> Rows:
    """Each fault goes into each of the days."""
    found = []
    for label, (column, values, segment) in faults.items():
        faulty = frame.with_columns(pl.when(day_of.is_in(days)).then(values).otherwise(column).alias(column))
        own_keys = keys | {"segments": [segment] if segment else []}
        in_reference = day_of <= date.fromisoformat(keys["reference"]["through"])
        kept = faulty.filter(day_of.is_in(days) | in_reference)
        results = [own for own in checks(kept, own_keys, days[0], days[-1]) if own.window.date in days]
        alerting = [check for check in results if check.verdict.alert_reasons]
        found.append(
            {
                "Fault": label,
                "Days": len(results),
                "Alerts": len(alerting),
                "Named first": sum(
                    check.verdict.message.startswith((f"{column}:", f"{column} in ")) for check in alerting
                ),
                "Example": (alerting or results)[0].message,
            }
        )
    return found


def in_some_rows(column: str, value: object) -> pl.Expr:
    return pl.when(pl.int_range(pl.len()) % 5 == 0).then(pl.lit(value)).otherwise(column)


def spread_over(days: pl.Series) -> list[date]:
    return days.sort().gather(np.linspace(0, len(days) - 1, FAULTY_DAYS).astype(int)).to_list()


def flights(path: Path) -> dict[str, Rows]:
    frame = pl.read_parquet(path)
    day_of = pl.col("time_hour").dt.convert_time_zone(FLIGHTS["timezone"]).dt.date()
    weather = frame.group_by(day=day_of).agg(
        cancelled=pl.col("dep_delay").is_null().mean(), delay=pl.col("dep_delay").mean()
    )
    days = pl.DataFrame(map(brief, checks(frame, FLIGHTS, date(2013, 2, 1), date(2013, 6, 30)))).join(
        weather, "day"
    )
    severe = (pl.col("cancelled") >= 0.15) | (pl.col("delay") >= 50)
    calm = (pl.col("cancelled") < 0.02) & (pl.col("delay") < 20)
    kinds = {"severe": severe, "calm": calm, "between": ~severe & ~calm}
    at_one_airport = pl.when(origin="LGA").then(pl.col("air_time") / 60).otherwise("air_time")
    faults = {
        "distance in kilometres": ("distance", pl.col("distance") * 1.609, None),
        "air_time stuck at 120": ("air_time", pl.lit(120), None),
        "20% of arr_delay null": ("arr_delay", in_some_rows("arr_delay", None), None),
        "20% of carrier new": ("carrier", in_some_rows("carrier", "ZZ"), None),
        "air_time in hours at one airport": ("air_time", at_one_airport, "origin"),
    }
    return {
        "days": [counted(label, days.filter(kind)) for label, kind in kinds.items()],
        "alerts": alerts(days),
        "faults": injected(
            frame, FLIGHTS, day_of, spread_over(days.filter(calm, ~pl.col("alert"))["day"]), faults
        ),
    }


def bike(path: Path) -> dict[str, Rows]:
    frame = read_table(str(path), CsvOptions(), ()).with_columns(pl.col("dteday").str.to_date())
    days = pl.DataFrame(map(brief, checks(frame, BIKE, date(2012, 1, 1), date(2012, 12, 31))))
    moving = BIKE | {"reference": {"trailing": 28}}
    trailed = pl.DataFrame(map(brief, checks(frame, moving, date(2011, 1, 29), date(2012, 12, 31))))
    known = pl.col("day").is_in([date(2011, 3, 10), date(2012, 8, 17), date(2012, 10, 29)])
    faults = {
        "hum in percent": ("hum", pl.col("hum") * 100, None),
        "windspeed stuck at 0.2": ("windspeed", pl.lit(0.2), None),
        "60% of temp null": ("temp", pl.when(pl.int_range(pl.len()) % 5 < 2).then("temp"), None),
        "weathersit new all day": ("weathersit", pl.lit(9), None),
    }
    return {
        "days": [counted("2012 against 2011", days), counted("both years, trailing = 28", trailed)],
        "known faults, trailing": trailed.filter(known)
        .select(pl.col("day").cast(pl.String), "alert", "message")
        .to_dicts(),
        "alerts": alerts(days),
        "faults": injected(
            frame, BIKE, pl.col("dteday"), spread_over(days.filter(~pl.col("alert"))["day"]), faults
        ),
    }


def simulated_column(kind: int, latent: np.ndarray, random: np.random.Generator) -> pl.Series:
    if kind == 2:
        missing = random.random(len(latent)) < 0.05 * random.lognormal(0, 0.3)
        return pl.Series(np.where(missing, np.nan, latent), nan_to_null=True)
    if kind == 4:
        return pl.Series(np.array(list("abcde"))[np.digitize(latent, [-1, 0, 0.5, 1.5])])
    return pl.Series(np.exp(latent) if kind == 3 else latent)


def simulated_days(width: int, first: date, count: int) -> pl.DataFrame:
    """Normal, partly null, lognormal and categorical features that move by weekday and by day."""
    random = np.random.default_rng([SEED, width])
    weekdays = random.normal(0, 0.1, (7, width))
    weekdays[5:] += random.normal(0, 0.3, width)
    loadings, frames = random.normal(0, 0.1, width), []
    for number in range(count):
        day = first + timedelta(days=number)
        rows = round((300 if day.weekday() >= 5 else 500) * random.lognormal(0, 0.1))
        centres = weekdays[day.weekday()] + random.normal(0, 0.1, width) + loadings * random.normal()
        latent = centres + random.lognormal(0, 0.05, width) * random.standard_normal((rows, width))
        columns = {
            f"x{index}": simulated_column(index % 5, values, random) for index, values in enumerate(latent.T)
        }
        frames.append(pl.DataFrame(columns).with_columns(at=day))
    return pl.concat(frames)


def simulated() -> dict[str, Rows]:
    first, summary, alerting = date(2021, 1, 4), [], []
    keys = {"time_column": "at", "reference": {"from": first, "through": first + timedelta(days=27)}}
    for width in (10, 200):
        frame = simulated_days(width, first, 28 + 365)
        days = pl.DataFrame(map(brief, checks(frame, keys, first + timedelta(days=28), frame["at"].max())))
        summary.append(counted(f"{width} features", days))
        alerting += alerts(days)
    return {"days": summary} | ({"alerts": alerting} if alerting else {})
