from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest

from mmd_core import Gaussian, Laplace, Linear, mmd_test
from mmd_core.stats.fusion import Scores, step_down

DRAWS = 20_000


def exact_u(values, current, kernel, units=None):
    """In rational arithmetic, so that ties are ties. Pairs within a unit are left out."""
    units = range(len(values)) if units is None else units
    reference = [row for row in range(len(values)) if row not in current]

    def mean(left, right):
        pairs = [(i, j) for i in left for j in right if units[i] != units[j]]
        return sum(Fraction(kernel(values[i], values[j])) for i, j in pairs) / len(pairs)

    return mean(reference, reference) + mean(current, current) - 2 * mean(reference, current)


def gaussian(a, b):
    return np.exp(-((a - b) ** 2) / 2)


def assert_agrees(p_value, statistics, observed):
    exact = np.mean([statistic >= observed for statistic in statistics])
    strict = np.mean([statistic > observed for statistic in statistics])
    margin = 4 * np.sqrt(exact * (1 - exact) / DRAWS) + 1 / DRAWS
    assert exact - strict > 2 * margin, "the case must tell counted ties from missed ones"
    assert p_value == pytest.approx(exact, abs=margin)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [(Gaussian(1.0), gaussian), (Laplace(1.0), lambda a, b: np.exp(-abs(a - b))), (Linear(), int.__mul__)],
    ids=["gaussian", "laplace", "linear"],
)
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0, 0, 0, 0, 1], [0, 1, 1, 1, 1]),
        ([0, 0, 0, 1, 1, 2], [1, 2, 2]),
        ([0, 1, 1], [0, 0, 1, 1, 1, 1, 0]),
    ],
)
def test_p_values_agree_with_enumeration_under_ties(x, y, kernel, formula):
    values = x + y
    statistics = [exact_u(values, rows, formula) for rows in combinations(range(len(values)), len(y))]
    assert_agrees(mmd_test(x, y, kernel, permutations=DRAWS).p_value, statistics, statistics[-1])


def test_paired_p_values_agree_with_enumeration_of_swaps():
    x, y = [0, 0, 0, 0, 1, 1, 0, 1], [1, 1, 1, 1, 0, 1, 0, 1]
    ids = list(range(8))
    statistics = [
        exact_u(x + y, [row + 8 * stays for row, stays in enumerate(choice)], gaussian, ids * 2)
        for choice in product([0, 1], repeat=8)
    ]
    result = mmd_test(x, y, Gaussian(1.0), permutations=DRAWS, clusters=(ids, ids))
    assert_agrees(result.p_value, statistics, statistics[-1])


def test_the_default_test_agrees_with_enumeration_of_its_calibration_rows():
    # With one binary feature and equal sizes, every kernel ranks labellings by the gap in the count of ones.
    x, y = np.array([0] * 7 + [1] * 3), np.array([0] * 3 + [1] * 7)
    result = mmd_test(x, y, permutations=DRAWS)
    moving = [np.delete(side, rows) for side, rows in zip((x, y), result.selection_rows, strict=True)]
    pooled, fixed_ones = np.concatenate(moving).tolist(), y[result.selection_rows[1]].sum()
    gaps = [abs(2 * (fixed_ones + sum(chosen)) - 10) for chosen in combinations(pooled, len(moving[1]))]
    assert_agrees(result.p_value, gaps, gaps[-1])


@pytest.mark.parametrize(
    "options", [{}, {"selection": "fused"}, {"kernel": Gaussian(1.0)}, {"method": "sketch"}], ids=str
)
def test_three_sd_with_99_permutations_gives_the_smallest_p_value(options):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    assert mmd_test(x, y + 3, permutations=99, **options).p_value == 0.01


@pytest.mark.parametrize("options", [{}, {"selection": "fused"}, {"method": "sketch"}], ids=str)
@pytest.mark.slow
def test_p_values_are_uniform_without_drift(options):
    random = np.random.default_rng(3)
    p_values = np.array(
        [
            mmd_test(
                random.normal(size=(40, 2)), random.normal(size=(20, 2)), permutations=39, **options
            ).p_value
            for _ in range(100)
        ]
    )
    assert np.mean(p_values <= 0.1) <= 0.19
    assert p_values.mean() == pytest.approx(0.51, abs=0.09)


@pytest.mark.slow
def test_one_feature_of_500_can_be_named():
    x, y = np.random.default_rng(4).normal(size=(2, 120, 500))
    y[:, 321] += 1.2
    result = mmd_test(x, y)
    assert [own.feature for own in result.features if own.p_adjusted <= 0.005] == ["x321"]
    assert result.p_value <= result.features[0].p_adjusted


def test_features_that_tie_at_the_smallest_p_value_are_ranked_by_size():
    x, y = np.random.default_rng(5).normal(size=(2, 300, 4))
    features = mmd_test(x, y + np.array([1, 0, 3, 1.8]), permutations=199).features
    assert [own.feature for own in features] == ["x2", "x3", "x0", "x1"]
    assert [own.p_adjusted for own in features[:3]] == [0.005] * 3


def test_step_down_compares_each_part_with_the_best_of_the_weaker_ones():
    strong, weak = Scores(np.array([5.0, 1, 6, 4]), 0), Scores(np.array([3.0, 7, 0, 0]), 0)
    assert (strong.p_value, weak.p_value) == (0.5, 0.5)
    assert step_down([strong, weak]) == [0.75, 0.75]
    assert step_down([Scores(np.array([9.0, 1, 6, 4]), 0), weak]) == [0.25, 0.5]
