"""Whatever the schema and values: a finite result or one of the product's errors, in any row order."""

import math
import tempfile
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmd_core import ConfigError, Gaussian, Laplace, Linear, MonitorError, compare
from projects import Project, day

INTEGERS = {
    pl.Int8: (-128, 127),
    pl.UInt32: (0, 2**32 - 1),
    pl.Int64: (-(2**63), 2**63 - 1),
    pl.UInt64: (0, 2**64 - 1),
}
KINDS = [
    *((dtype, st.integers(*bounds)) for dtype, bounds in INTEGERS.items()),
    (pl.Float64, st.floats()),
    (pl.Float64, st.floats(-2, 2)),
    (pl.Float32, st.floats(width=32)),
    (pl.Float16, st.floats(width=16)),
    (pl.Decimal(20, 3), st.integers(-(10**19), 10**19).map(lambda number: Decimal(number).scaleb(-3))),
    (pl.Boolean, st.booleans()),
    (pl.String, st.text(max_size=5)),
    (pl.String, st.sampled_from(["1", "2.5", "1,5", "NA", "", "1e400", "2024-01-01"])),
    (pl.Categorical, st.sampled_from("abc")),
    (pl.Enum(["x", "y"]), st.sampled_from("xy")),
    (pl.Duration("us"), st.timedeltas(timedelta(-9999), timedelta(9999))),
    (pl.Date, st.dates(date(1900, 1, 1), date(2100, 1, 1))),
    (pl.Binary, st.binary(max_size=3)),
    (pl.Null, st.none()),
    (pl.Array(pl.Float64, 3), st.lists(st.floats() | st.none(), min_size=3, max_size=3)),
    (pl.List(pl.Int32), st.lists(st.integers(-9, 9), min_size=2, max_size=2)),
    (pl.List(pl.Float64), st.lists(st.floats(), max_size=3)),
    (
        pl.Struct({"a": pl.Float64, "b": pl.String}),
        st.fixed_dictionaries({"a": st.floats(), "b": st.text(max_size=2)}),
    ),
]
NAMES = st.sampled_from(["x", "X", "user_id", "a b", "a.b", "*", "^x$", '"', "价格", "day", "0"])
QUICK = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}


@st.composite
def table_pairs(draw):
    """Now and then a column has another type on the current side, or is gone."""
    schema = draw(st.dictionaries(NAMES, st.sampled_from(KINDS), min_size=1, max_size=4))
    changes = draw(
        st.dictionaries(st.sampled_from(list(schema)), st.none() | st.sampled_from(KINDS), max_size=1)
    )
    random, tables = draw(st.randoms(use_true_random=True)), []
    for own in (schema, schema | changes):
        rows, columns = draw(st.sampled_from([40, 25, 140, 3, 2, 0])), []
        for name, (dtype, values) in ((name, kind) for name, kind in own.items() if kind):
            pool = draw(st.lists(values | st.none(), min_size=1, max_size=12))
            columns.append(pl.Series(name, random.choices(pool, k=rows), dtype))
        tables.append(pl.DataFrame(columns))
    return tables


def outcome(tables, **options):
    try:
        return compare(*tables, permutations=19, **options).to_dict()
    except MonitorError as error:
        return type(error)


def test_compare():
    tested = []

    @settings(max_examples=150, **QUICK)
    @given(
        table_pairs(),
        st.sampled_from([None, None, None, Gaussian(1.0), Laplace(2.0), Linear()]),
        st.sampled_from(["split", "fused"]),
        st.sampled_from(["exact", "sketch"]),
    )
    def holds(tables, kernel, selection, method):
        options = {"kernel": kernel, "selection": selection, "method": method}
        found, shuffled = outcome(tables, **options), outcome([own.reverse() for own in tables], **options)
        tested.append(not isinstance(found, type))
        if isinstance(found, type):
            assert shuffled is found
            return
        for own in (found, *found["features"]):
            assert math.isfinite(own["mmd2"]) and math.isfinite(own["standard_error"])
            assert 0 < own["p_value"] <= 1
        for key in ("mmd2", "p_value", "features"):
            assert shuffled[key] == found[key]

    holds()
    # Refusing every table would satisfy the rest.
    assert sum(tested) > len(tested) / 3


def test_negative_zero_reads_as_zero():
    found = outcome([pl.DataFrame({"x": [0.0] * 40}), pl.DataFrame({"x": [-0.0, 1.0] * 20})])
    assert found["features"][0]["change"] == "was constant at 0, now runs from 0 to 1"


def test_run():
    tested = []

    @settings(max_examples=20, **QUICK)
    @given(table_pairs())
    def holds(tables):
        with tempfile.TemporaryDirectory() as folder:
            project = Project(Path(folder)).configure(min_rows=2, permutations=19)
            for number in range(8):
                table = tables[number == 7]
                times = pl.Series("at", [day(number)] * table.height, pl.Date)
                project.write(day(number), pl.DataFrame([*table, times]))
            summary = project.run(7)
        # Only a table with nothing to test may be refused, and only a window's size may leave it untested.
        assert all(isinstance(error, ConfigError) for error in summary.errors.values())
        assert len(summary.errors) + len(summary.results) == 1 and not summary.failures
        for result in summary.results:
            assert result.rows_current == tables[1].height
            assert tables[1].height < 25 or tables[0].height < 25 or math.isfinite(result.mmd2)
            tested.append(result.mmd2 is not None)

    holds()
    assert sum(tested) >= 5
