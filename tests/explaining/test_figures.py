"""Whatever goes wrong, and wherever, every figure of a message is what the raw rows give."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

from explaining.figures import Audit
from mmd_core.batches import scans
from mmd_core.batches.plan import open_plan
from mmd_core.checks.pipeline import check_windows
from mmd_core.config.file import load_config
from mmd_core.steps import run_directly
from projects import REFERENCE_DAYS, noon, rows_on

PRICE, COLOUR, SHOP = pl.col("price"), pl.col("colour"), pl.col("shop")
FAULTS = [
    {"price": None},
    {"price": None, "items": None, "colour": None},
    {"price": PRICE * 100},
    {"price": PRICE + 4},
    {"price": -999.0},
    {"items": 0},
    {"items": pl.col("items") + 5},
    {"colour": pl.lit("blue")},
    {"colour": COLOUR.str.to_uppercase()},
    {"colour": pl.lit("red")},
    None,
]
PLACES = [SHOP == "north", SHOP == "south", pl.lit(True), pl.col("at").dt.hour() >= 12, pl.col("items") > 2]


def day_of(number, rows):
    """The shops differ, so a figure taken from the wrong rows is a wrong figure."""
    south = (SHOP == "south").cast(int)
    colour = pl.when((south == 1) & (pl.int_range(pl.len()) % 3 == 0)).then(pl.lit("red")).otherwise(COLOUR)
    return rows_on(number, rows, price=(PRICE + 5 * south).round(2), colour=colour, day=number)


def with_faults(rows, trial):
    """Every kind of fault in turn, in a random place and share of it, and sometimes a second one."""
    random = np.random.default_rng(trial)
    for fault in [FAULTS[trial % len(FAULTS)], *random.choice(FAULTS[:-1], random.integers(2))]:
        place = PLACES[random.integers(len(PLACES)) if fault else 0]
        hit = rows.with_columns(hit=place)["hit"].fill_null(False) & pl.Series(
            random.random(rows.height) < random.uniform(0.6, 1.2)
        )
        if fault is None:
            return rows.filter(~hit | pl.Series(random.random(rows.height) < 0.15))
        rows = rows.with_columns(
            pl.when(hit).then(own).otherwise(name).alias(name) for name, own in fault.items()
        )
    return rows


@pytest.mark.parametrize(
    ("rows", "trials"), [(300, len(FAULTS)), (2100, len(FAULTS))], ids=["whole", "sampled"]
)
def test_every_figure_of_a_message_follows_from_the_raw_rows(project, monkeypatch, rows, trials):
    if rows > 2000:
        monkeypatch.setattr(scans, "SAMPLE_VALUES", 1)
    reference = pl.concat(day_of(number, rows) for number in range(REFERENCE_DAYS))
    windows = [with_faults(day_of(REFERENCE_DAYS + trial, rows), trial) for trial in range(trials)]
    project.write("all", pl.concat([reference, *windows], how="vertical_relaxed").drop("day"))
    config = load_config(project.configure(segments=["shop"], method="sketch", permutations=99).config)
    plan, checked = open_plan(config.monitors[0], config.limits), Counter()
    spans = [plan.calendar.at(noon(REFERENCE_DAYS + trial)) for trial in range(trials)]
    for check, current in zip(check_windows(plan, spans, run_directly, noon(99), {}), windows, strict=True):
        assert check.verdict.alert and check.verdict.status == "drift", check.verdict.message
        audit = Audit(reference, current)
        told = [check.verdict.message, *(own.sentence for own in check.verdict.causes)]
        for result in check.verdict.segments:
            place = f" in {result.segment.label}" if result.segment else ""
            told += [f"{own.feature}{place}: {own.change}." for own in result.features if own.change]
        for sentence in re.split(r"(?<=\.) ", " ".join(told)):
            audit.sentence(re.sub(r"And \d+ more findings?", "", sentence.strip()))
        checked.update(audit.checked)
    kinds = ["nulls", "range", "median", "new", "category", "signal"]
    assert {*kinds, *(f"{kind} in a segment" for kind in kinds), "slice", "mix"} <= checked.keys()
