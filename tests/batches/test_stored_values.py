"""The way a value is stored never changes the verdict, and a real difference is never taken for noise."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mmd_core import compare, mmd_test
from mmd_core.stats.ties import find_ties, restore_ties

ROWS = 300


def verdict(reference, current, **options):
    tables = (side if hasattr(side, "columns") else {"x": side} for side in (reference, current))
    return compare(*tables, permutations=199, **options)


def drawn(values, seed=0):
    return np.random.default_rng(seed).choice(np.array(values), ROWS)


TIED = {
    "tenths": drawn([0.1, 0.2, 0.3]),
    "constant": drawn([0.1]),
    "thirds": drawn([0, 1 / 3, 2 / 3]),
    "standardised counts": (drawn(range(9)) - 4.123456789) / 2.581988897,
    "tiny": drawn([1e-12, 2e-12, 3e-12]),
    "prices past Float32's cents": drawn([199_999.99, 249_999.99, 299_999.99]),
    "an imputed mean": np.where(drawn([0, 1]), np.pi, np.random.default_rng(1).normal(3, 1, ROWS).round(1)),
}
NOISES = {
    "Float32": lambda values: values.astype(np.float32),
    "Float32 widened": lambda values: values.astype(np.float32).astype(np.float64),
    "arithmetic": lambda values: values * 3.3 / 1.1 / 3,
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", TIED)
def test_noise_does_not_break_ties(name, noise):
    exact, noisy = TIED[name], NOISES[noise](TIED[name])
    assert len(
        np.unique([restore_ties(side.astype(float), *find_ties(exact)) for side in (exact, noisy)])
    ) == len(np.unique(exact))
    assert verdict(exact, noisy).p_value > 0.05


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (0.1, 0.3 - 0.2),
        (0.3 - 0.2, 0.1),
        (0.0, 0.1 + 0.2 - 0.3),
        (np.float32(1 / 3), 1 / 3),
        (np.float32(0.1), 0.1),
    ],
)
def test_noise_on_either_side(before, now):
    sides = np.full(ROWS, before), np.full(ROWS, now)
    assert verdict(*sides).p_value == mmd_test(*sides, permutations=199).p_value == 1
    assert verdict(*sides, categorical=["x"]).p_value == 1 or before == 0


@pytest.mark.parametrize(
    ("base", "step"),
    [(1_250_000, 30), (1_250_000.0, 0.25), (123_456_789.0, 1), (1e9 + 1 / 3, 1 / 3), (1e-9, 1e-12),
     (40.712776, 1e-5), (2**62, 50), (-(2**62), 1)],
)  # fmt: skip
def test_small_real_differences_stay(base, step):
    for spread in (drawn([0]), drawn([0, 1, 2])):
        sides = base + step * spread, base + step * (spread + 1)
        assert verdict(*sides).p_value == mmd_test(*sides, permutations=199).p_value == 0.005


@pytest.mark.parametrize("dtype", [pl.UInt64, pl.Decimal(38, 0), pl.String])
def test_large_integers_in_any_type(dtype):
    before = pl.Series(2**62 + drawn(range(100)))
    assert verdict(before, before.cast(dtype)).p_value > 0.05
    assert verdict(before.cast(dtype), (before + 50).cast(dtype)).p_value == 0.005


def test_continuous_values_are_left_as_they_are():
    values = np.random.default_rng(0).normal(size=5000)
    assert find_ties(values) == find_ties(values.astype(np.float32).astype(float)) == (None, ())


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("__index_level_0__", lambda start: start + drawn(range(900)), "a row number"),
        ("Unnamed: 0", lambda start: start + 3 * np.arange(ROWS), "a row number"),
        ("n", lambda start: start + np.arange(ROWS) % 100, "a row number"),
        ("t", lambda start: 1_700_000_000 + start + drawn(range(86_400)), "a timestamp"),
        ("logged", lambda start: 1.7e12 + 1000 * (start + drawn(range(86_400))), "a timestamp"),
        (
            "last_seen",
            lambda start: drawn([0, 1]) * (1_500_000_000 + start + drawn(range(99))),
            "a timestamp",
        ),
    ],
)
def test_row_numbers_and_epochs_are_left_out_unless_named(name, values, reason):
    sides = [pl.DataFrame({name: values(start), "x": drawn([1, 2])}) for start in (0, 86_400)]
    result = verdict(*sides)
    assert result.left_out == {name: reason} and result.p_value > 0.05
    assert verdict(*sides, features=[name]).p_value == 0.005


def test_large_amounts_are_not_epochs():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.normal(1.5e9, 1e6, ROWS).round(), "y": random.uniform(1e9, 2e9, ROWS)})
    assert not verdict(table, table).left_out


@pytest.mark.parametrize("categorical", [[], ["x"]])
def test_binary_text_is_a_category(categorical):
    words = pl.Series(drawn(["rød", "grøn"]))
    same = verdict(words.cast(pl.Binary), words, categorical=categorical)
    assert same.p_value > 0.05 and "type" not in same.message
    changed = words.replace("rød", "blå").cast(pl.Binary)
    assert "blå" in verdict(words.cast(pl.Binary), changed, categorical=categorical).message


def test_codes_that_a_file_took_for_numbers_get_their_spelling_back():
    codes = pl.Series(drawn(["008.45", "250.00", "401.9", "428.0"]))
    same = verdict(codes, codes.cast(pl.Float64))
    assert same.p_value > 0.05 and "type" not in same.message
    assert "new category '250.0'" in verdict(codes, codes.replace("250.00", "250.0")).message


def test_other_bytes_are_left_out():
    table = pl.DataFrame({"x": drawn([1, 2]), "digest": [bytes([255, n % 3]) for n in range(ROWS)]})
    assert verdict(table, table).left_out == {"digest": "bytes that are not text"}


def test_intervals_are_categories():
    before, now = (pd.DataFrame({"x": pd.cut(drawn(ages), [0, 18, 65])}) for ages in ([9, 30], [30]))
    assert "(18, 65]" in verdict(before, now).message
    assert verdict(before, before.astype(str)).p_value > 0.05


@pytest.mark.parametrize(
    "spelling",
    [lambda row: str(row.tolist()), str, repr, lambda row: str(list(row)),
     lambda row: "{" + ",".join(map(str, row)) + "}"],
    ids=["JSON", "NumPy", "array", "NumPy scalars", "Postgres"],
)  # fmt: skip
def test_vectors_as_text(spelling):
    before, now = np.random.default_rng(0).normal(size=(2, 60, 12))
    text = [*map(spelling, before)]
    assert verdict(text, [*map(spelling, now + 3)]).p_value == 0.005
    calm = verdict(before.tolist(), ["#REF!", *map(spelling, now)])
    assert calm.p_value > 0.05 and "type" not in calm.message


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_row_with_no_cluster_id_is_its_own_cluster(missing):
    before, now = drawn([0, 0, 0, 1]), drawn([0, 1, 1, 1])
    ids = [missing] * ROWS
    assert mmd_test(before, now, permutations=199, clusters=(ids, ids)).p_value == 0.005
    sides = ({"x": side, "user": [None] * ROWS} for side in (before, now))
    assert compare(*sides, permutations=199, cluster_column="user").p_value == 0.005
