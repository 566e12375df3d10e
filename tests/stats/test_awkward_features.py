import numpy as np
import pytest

from mmd_core import Gaussian, mmd_test
from mmd_core.stats.budget import adjust, joint_change
from mmd_core.stats.hashing import text_hash
from mmd_core.stats.procedure import Procedure
from mmd_core.stats.two_sample import run_test


def normal(seed, rows=300, width=3):
    return np.random.default_rng(seed).normal(size=(2, rows, width))


def drifted(result):
    return [own.feature for own in result.features if own.p_adjusted <= 0.05]


@pytest.mark.parametrize("method", ["exact", "sketch"])
@pytest.mark.parametrize("kernel", [None, Gaussian(1.0)], ids=repr)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9, np.nan])
def test_constant_data_shows_nothing(value, kernel, method):
    result = mmd_test(
        np.full((333, 2), value), np.full((71, 2), value), kernel, permutations=99, method=method
    )
    assert result.p_value == 1
    assert result.mmd2 == pytest.approx(0, abs=1e-6 if method == "sketch" else 1e-12)


def test_a_constant_column_has_no_part_in_the_drift():
    x, y = normal(0)
    x[:, 1] = y[:, 1] = 7
    y[:, 0] += 1
    last = mmd_test(x, y).features[-1]
    assert (last.feature, last.p_value) == ("x1", 1)
    assert last.mmd2 == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("before", [7.0, np.nan])
def test_a_constant_column_that_now_varies_is_named(before):
    x, y = normal(1)
    x[:, 1], y[30:, 1] = before, before
    assert drifted(mmd_test(x, y)) == ["x1"]


@pytest.mark.parametrize("share", [0.1, 0.6, 1.0])
def test_rising_nulls_are_named(share):
    x, y = normal(2)
    y[: round(300 * share), 2] = np.nan
    assert drifted(mmd_test(x, y)) == ["x2"]


def test_mostly_zero_columns_are_tested():
    x, y = np.exp(normal(3, 1000, 1))
    x[50:], y[100:] = 0, 0
    assert mmd_test(x, y).p_value <= 0.01


@pytest.mark.parametrize("options", [{}, {"selection": "fused"}, {"kernel": Gaussian(1.0)}], ids=str)
@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e300, -1.7e308])
def test_one_wild_value_neither_makes_nor_hides_drift(wild, options):
    x, y = normal(4, 150)
    x[3, 0] = y[5, 1] = wild
    calm, moved = (mmd_test(x, y + shift, permutations=99, **options) for shift in (0, 0.7))
    assert calm.p_value > 0.05
    assert abs(calm.mmd2) < 0.02
    assert moved.p_value == 0.01


@pytest.mark.parametrize(("factor", "offset"), [(1, 1e9), (1e-200, 0), (1e200, 0)])
def test_units_do_not_matter(factor, offset):
    x, y = normal(5)
    y[:, 0] += 0.5
    plain, scaled = (
        mmd_test(x * by + plus, y * by + plus, selection="fused", permutations=99)
        for by, plus in ((1, 0), (factor, offset))
    )
    assert scaled.features[0].feature == "x0"
    assert scaled.features[0].mmd2 == pytest.approx(plain.features[0].mmd2, rel=1e-4)
    assert scaled.mmd2 == pytest.approx(plain.mmd2, rel=0.15)


def test_a_new_category_and_a_moved_embedding_are_named():
    random = np.random.default_rng(6)
    a, b, c = (np.uint64(text_hash(name)) for name in "abc")
    reference, current = (
        {
            "kind": random.choice([a, b, c], 400, p=shares),
            "steady": random.choice([a, b, np.uint64(0)], 400),
            "vector": random.normal(shift, size=(400, 16)),
        }
        for shares, shift in (([0.5, 0.5, 0], 0), ([0.47, 0.47, 0.06], 0.2))
    )
    assert sorted(drifted(run_test(reference, current, Procedure()))) == ["kind", "vector"]


def test_a_change_in_correlation_alone_is_described_as_such():
    x, y = normal(7, 500)
    y[:, 1] = 0.8 * y[:, 0] + 0.6 * y[:, 1]
    result = mmd_test(x, y)
    assert (result.p_value, drifted(result)) == (0.001, [])
    assert "move together" in joint_change(result.analysis)


def test_segments_and_features_share_one_budget():
    calm = mmd_test(*normal(8)).analysis
    x, y = normal(9)
    y[:, 2] += 1
    adjusted = adjust([{None: calm}, {"a": calm, "b": mmd_test(x, y).analysis}])
    assert adjusted.p_value == adjusted.segments["b"] == 0.002
    assert adjusted.segments[None] == min(1, 2 * calm.overall.p_value)
    assert [key for key, p_value in adjusted.features.items() if p_value <= 0.05] == [("b", "x2")]


@pytest.mark.parametrize("decimals", [0, 6])
@pytest.mark.parametrize("width", [1, 2, 20])
def test_a_copy_of_the_reference_is_not_drift(width, decimals):
    x = normal(10, width=width)[0].round(decimals)
    assert mmd_test(x, x, permutations=99, selection="fused").p_value > 0.9


def test_a_change_in_spread_alone_is_named():
    x, y = normal(11, 500, 10)
    y[:, 4] *= 1.35
    assert drifted(mmd_test(x, y)) == ["x4"]
