import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mmd_core import DataError, Gaussian, compare, mmd2_unbiased
from projects import rows_on


def test_polars_pandas_and_arrow_tables_give_one_result():
    gaps = {name: pl.when(pl.col("price") > 8).then(name) for name in ("items", "colour")}
    tables = rows_on(0, **gaps), rows_on(1, price=pl.col("price") + 1, **gaps)
    expected = compare(*tables)
    assert expected.features.columns[:5] == ["feature", "mmd2", "p_value", "p_adjusted", "drifted"]
    assert expected.features["feature"][0] == "price"
    for convert in (pl.DataFrame.to_arrow, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.reverse):
        assert compare(*map(convert, tables)).to_dict() == expected.to_dict()


def test_pandas_own_types_are_read():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3] * 20, dtype="Int8"),
            "kind": pd.Categorical(["a", "b", None] * 20),
            "mixed": [1, "x", None] * 20,
            "vector": list(np.random.default_rng(0).random((60, 4))),
        }
    )
    assert set(compare(frame[:30], frame[30:]).features["feature"]) == {"0", "kind", "mixed", "vector"}


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.UInt64, pl.Int128, pl.Decimal(10, 2), pl.Float16, pl.Float32, pl.String], ids=str
)
def test_the_same_values_in_any_type_give_the_same_result(dtype):
    random = np.random.default_rng(0)
    tables = [pl.DataFrame({"x": random.poisson(mean, 200) * 1.0}).shift(9) for mean in (20, 21)]
    expected = compare(*tables).to_dict()
    assert compare(*(table.cast(dtype) for table in tables)).to_dict() == expected


def test_every_kind_of_column_is_one_feature_and_each_can_rank_first():
    def table(seed, moved=None):
        random, rows = np.random.default_rng(seed), 300

        def numbers(name, *shape):
            return random.normal(float(name == moved), 1, (rows, *shape))

        def letters(name):
            return np.where(numbers(name) > 0, "a", "b")

        return pl.DataFrame(
            {
                "flag": numbers("flag") > 0,
                "enum": pl.Series(letters("enum"), dtype=pl.Enum(["b", "a"])),
                "category": pl.Series(letters("category"), dtype=pl.Categorical),
                "wait": [timedelta(seconds=value) for value in numbers("wait")],
                "place": pl.DataFrame({"lat": numbers("place.lat"), "lon": numbers("place.lon")}).to_struct(),
                "array": numbers("array", 16),
                "list": numbers("list", 96).tolist(),
            }
        )

    names = ["flag", "enum", "category", "wait", "place.lat", "place.lon", "array", "list"]
    for name in names:
        features = compare(table(0), table(1, name), permutations=199).features
        assert features.row(0, named=True)["feature"] == name and features["drifted"][0]
        assert set(features["feature"]) == set(names)


def test_a_wide_embedding_does_not_drown_a_number_in_the_joint_kernel():
    def joint(width):
        random = np.random.default_rng(0)
        tables = [
            pl.DataFrame(
                {"x": random.normal(shift, 1, 300), "vector": 1e6 * random.normal(size=(300, width))}
            )
            for shift in (0, 1)
        ]
        return compare(*tables, permutations=19).test.analysis.trend.mmd2

    assert joint(512) == pytest.approx(joint(4), rel=0.4)


@pytest.mark.parametrize("kind", ["94 categories", "100 features", "600 against 300 rows"])
def test_false_alarms_stay_near_alpha(kind):
    def is_flagged(seed):
        random = np.random.default_rng(seed)
        if kind == "100 features":
            table = pl.DataFrame(random.normal(size=(60, 100)))
        else:
            table = pl.DataFrame({"c": random.integers(94 if "94" in kind else 3, size=900)})
        cut = table.height * 2 // 3 if "600" in kind else table.height // 2
        result = compare(
            table[:cut], table[cut:], permutations=99, categorical=table.columns[:1] * ("100" not in kind)
        )
        return result.drifted or result.features["drifted"].any()

    assert sum(map(is_flagged, range(40))) <= 6


def test_equal_class_shares_at_two_sizes_are_no_drift():
    classes = pl.DataFrame({"class": ["a"] * 150 + ["b"] * 100 + ["c"] * 50})
    result = compare(pl.concat([classes, classes]), classes)
    assert result.mmd2 < 0 and result.p_value > 0.5
    assert "does not show that the distributions are equal" in result.message


def test_huge_values_neither_cancel_nor_overflow():
    x, y = np.random.default_rng(0).normal([[0], [1]], 1, (2, 200)).round(3)
    y[0] = 1e300
    far = [pl.DataFrame({"x": 1e9 + values}) for values in (x, y)]
    y[0] = 1e3
    assert compare(*far, Gaussian(1.0)).mmd2 == pytest.approx(mmd2_unbiased(x, y), abs=1e-7)
    assert compare(*far).features.row(0, named=True)["change"].startswith("median")


def test_only_a_correlation_changes():
    x, y = np.random.default_rng(0).normal(size=(2, 500, 2))
    y[:, 1] = 0.9 * y[:, 0] + np.sqrt(0.19) * y[:, 1]
    result = compare(pl.DataFrame(x), pl.DataFrame(y))
    assert "how features move together" in result.message and not result.features["drifted"].any()
    assert "column_0 with column_1" in result.message
    (pair,) = result.to_dict()["pairs"]
    assert (pair["first"], pair["second"], pair["drifted"]) == ("column_0", "column_1", True)
    assert pair["current_correlation"] == pytest.approx(0.9, abs=0.03)


def test_a_broken_pair_is_named_beside_a_feature_that_moved():
    x, y = np.random.default_rng(1).normal(size=(2, 300, 3))
    x[:, 1] += x[:, 0]
    y *= [1, np.sqrt(2), 3]
    message = compare(pl.DataFrame(x), pl.DataFrame(y), permutations=199).message
    assert message.startswith("Drift: column_2: ") and "column_0 with column_1" in message


def test_an_untyped_empty_column_takes_the_other_sides_type_whatever_its_name():
    result = compare(pl.DataFrame({"^x$": [None] * 40}), pl.DataFrame({"^x$": np.arange(40.0)}))
    assert result.features["drifted"].to_list() == [True]


def test_it_prints_names_as_text_in_a_notebook():
    table = rows_on(0).rename({"price": "<script>"})
    result = compare(table[:75], table[75:])
    assert "&lt;script&gt;" in result._repr_html_() and "<script>" not in result._repr_html_()
    assert "<script>" in repr(result)


@pytest.mark.parametrize(
    ("current", "words"),
    [
        (np.ones((9, 2)), "`mmd_test` takes arrays"),
        (rows_on(1, 1), "has 1 rows"),
        ({"y": [1, 2]}, "share no column"),
    ],
)
def test_unusable_tables_are_refused(current, words):
    with pytest.raises(DataError, match=words):
        compare(rows_on(0), current)


def test_importing_it_does_not_import_prefect():
    subprocess.run(
        [
            sys.executable,
            "-c",
            "import sys; from mmd_core import compare; assert 'prefect' not in sys.modules",
        ],
        check=True,
    )
