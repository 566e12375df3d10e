import math
from itertools import product

import numpy as np
import pytest

from mmd_core import (
    ConfigError,
    DataError,
    Gaussian,
    Laplace,
    Linear,
    mmd2_biased,
    mmd2_paired,
    mmd2_unbiased,
    mmd_test,
)

C = math.exp(-2)
KERNELS = [Gaussian(1.3), Laplace(0.7), Linear()]
ALL_DRAWS = [(draw[:2], draw[2:]) for draw in product([-1, 1], repeat=4)]


def scalar_kernel(kernel, a, b):
    if kernel.family == "linear":
        return math.fsum(p * q for p, q in zip(a, b, strict=True))
    distance = math.dist(a, b) / kernel.bandwidth
    return math.exp(-distance * distance / 2 if kernel.family == "gaussian" else -distance)


def double_loop(x, y, kernel, estimator):
    def mean(left, right, skip_same_index):
        values = [
            scalar_kernel(kernel, a, b)
            for i, a in enumerate(left.tolist())
            for j, b in enumerate(right.tolist())
            if i != j or not skip_same_index
        ]
        return math.fsum(values) / len(values)

    within, across = estimator is not mmd2_biased, estimator is mmd2_paired
    return mean(x, x, within) + mean(y, y, within) - 2 * mean(x, y, across)


def samples(estimator, kind):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(23, 3)), random.normal(0.4, size=(23 if estimator is mmd2_paired else 14, 3))
    if kind == "repeated":
        x[5:12], y[:4], y[7] = x[0], x[0], x[15]
    return (x.round(), y.round()) if kind == "whole numbers" else (x, y)


class TestKnownValues:
    def test_identical_samples_give_a_negative_u(self):
        assert mmd2_unbiased([-1, 1], [-1, 1]) == pytest.approx(-0.864665, abs=5e-7)
        assert mmd2_unbiased([-1, 1], [-1, 1]) == pytest.approx(C - 1, abs=1e-14)
        assert mmd2_biased([-1, 1], [-1, 1]) == pytest.approx(0, abs=1e-14)
        assert mmd2_paired([-1, 1], [-1, 1]) == pytest.approx(0, abs=1e-14)

    def test_only_the_paired_estimator_depends_on_order(self):
        assert mmd2_unbiased([-1, 1], [1, -1]) == pytest.approx(C - 1, abs=1e-14)
        assert mmd2_biased([-1, 1], [1, -1]) == pytest.approx(0, abs=1e-14)
        assert mmd2_paired([-1, 1], [1, -1]) == pytest.approx(2 * (C - 1), abs=1e-14)

    def test_u_averages_zero_over_all_draws(self):
        values = sorted(mmd2_unbiased(x, y) for x, y in ALL_DRAWS)
        assert values == pytest.approx([C - 1] * 4 + [0] * 10 + [2 * (1 - C)] * 2, abs=1e-14)
        assert np.mean(values) == pytest.approx(0, abs=1e-14)

    def test_clipping_and_v_are_biased(self):
        clipped = np.mean([max(0, mmd2_unbiased(x, y)) for x, y in ALL_DRAWS])
        assert clipped == pytest.approx(0.216166, abs=5e-7)
        assert np.mean([mmd2_biased(x, y) for x, y in ALL_DRAWS]) == pytest.approx(0.432332, abs=5e-7)

    def test_the_test_reports_the_same_negative_u(self):
        result = mmd_test([-1, 1], [-1, 1], kernel=Gaussian(1.0))
        assert result.mmd2 == pytest.approx(C - 1, abs=1e-14)
        assert (result.n_reference, result.n_current, result.p_value) == (2, 2, 1.0)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("estimator", [mmd2_unbiased, mmd2_biased, mmd2_paired])
class TestAgainstDoubleLoop:
    @pytest.mark.parametrize("kind", ["distinct", "repeated", "whole numbers"])
    def test_ordinary_values(self, estimator, kernel, kind):
        x, y = samples(estimator, kind)
        assert estimator(x, y, kernel) == pytest.approx(double_loop(x, y, kernel, estimator), abs=1e-10)

    def test_values_near_1e9(self, estimator, kernel):
        x, y = (sample + 1e9 for sample in samples(estimator, "repeated"))
        # Subtracting 1e9 is exact and changes no estimator, but spares the loop its own cancellation.
        expected = double_loop(x - 1e9, y - 1e9, kernel, estimator)
        assert estimator(x, y, kernel) == pytest.approx(expected, abs=1e-10)

    def test_values_of_1e300(self, estimator, kernel):
        x, y = samples(estimator, "repeated")
        x[1, 0], x[2, 0], y[9, 0], y[10, 0] = 1e300, 1e300, 1e300, 2e300
        if kernel == Linear():
            with pytest.raises(DataError, match="overflow"):
                estimator(x, y, kernel)
        else:
            assert estimator(x, y, kernel) == pytest.approx(double_loop(x, y, kernel, estimator), abs=1e-10)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_samples_that_span_several_tiles(kernel):
    random = np.random.default_rng(2)
    x, y = random.normal(size=(530, 1)).round(1), random.normal(0.2, size=(70, 1))
    expected = double_loop(x, y, kernel, mmd2_unbiased)
    assert mmd2_unbiased(x, y, kernel) == pytest.approx(expected, abs=1e-10)
    assert mmd2_unbiased(random.permutation(y), x[::-1], kernel) == pytest.approx(expected, abs=1e-10)
    assert mmd_test(x, y, kernel, permutations=9).mmd2 == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=repr)
@pytest.mark.parametrize("gap", [50, 1e4, 1e9])
def test_groups_far_apart_keep_their_inner_distances(kernel, gap):
    x, y = samples(mmd2_unbiased, "repeated")
    x[::2] += gap
    y[::3] += gap
    assert mmd2_unbiased(x, y, kernel) == pytest.approx(double_loop(x, y, kernel, mmd2_unbiased), abs=1e-10)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1], [1, 2], "at least 2 rows"),
        ([[1, 2], [3, 4]], [1, 2], "columns"),
        (["a", "b"], [1, 2], "must hold numbers"),
        ([1, np.nan], [1, 2], "NaN or infinity"),
    ],
)
def test_unusable_samples_are_refused(x, y, message):
    with pytest.raises(DataError, match=message):
        mmd2_unbiased(x, y)


def test_the_paired_estimator_needs_equal_sizes():
    with pytest.raises(DataError, match="equal sizes"):
        mmd2_paired([1, 2, 3], [1, 2])


@pytest.mark.parametrize("bandwidth", [0, -1, math.inf, math.nan, "1"])
def test_a_bad_bandwidth_is_refused(bandwidth):
    with pytest.raises(ConfigError, match="bandwidth"):
        Gaussian(bandwidth)
