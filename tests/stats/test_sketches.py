import numpy as np
import pytest

from mmd_core import Gaussian, Laplace, Linear, mmd_test
from mmd_core.stats.arrays import take
from mmd_core.stats.fourier import sketched_space
from mmd_core.stats.placement import Entities, place_by_key
from mmd_core.stats.procedure import AUTO_EXACT_ROWS, Procedure
from mmd_core.stats.summaries import sketch


def shifted(width):
    random = np.random.default_rng(width)
    return random.normal(size=(600, width)), random.normal(0.5, size=(400, width))


def test_sketches_of_parts_add_up_to_the_sketch_of_the_whole():
    random = np.random.default_rng(0)
    columns = {
        "number": np.where(random.random(900) < 0.1, np.nan, random.normal(size=900)),
        "category": random.integers(5, size=900).astype(np.uint64),
        "embedding": random.normal(size=(900, 6)),
    }
    encoding, cells = Procedure().fit(columns), random.integers(10, size=900)
    whole, first, empty, second = (
        sketch(encoding, take(columns, rows), cells[rows], 10, seed=0)
        for rows in (slice(None), slice(250), slice(0), slice(250, None))
    )
    merged = first + empty + second
    np.testing.assert_array_equal(merged.sizes, np.bincount(cells))
    np.testing.assert_equal(merged.counts, whole.counts)
    np.testing.assert_equal(merged.self_terms, whole.self_terms)
    for added, direct in zip(merged.features, whole.features, strict=True):
        np.testing.assert_allclose(added, direct, atol=1e-4)


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize(
    ("kernel", "error"), [(Gaussian(2.0), 0.15), (Laplace(2.0), 0.25), (Linear(), 1e-10)], ids=repr
)
def test_a_sketch_approximates_the_exact_estimate(kernel, error, width):
    exact, sketched = (
        mmd_test(*shifted(width), kernel, permutations=99, method=method) for method in ("exact", "sketch")
    )
    assert (exact.method, sketched.method) == ("exact", "sketch")
    assert sketched.mmd2 == pytest.approx(exact.mmd2, rel=error)
    assert sketched.p_value == 0.01


def test_a_sketch_states_an_error_that_covers_its_distance_from_the_exact_estimate():
    def trend(method, seed):
        return mmd_test(*shifted(8), Gaussian(2.0), permutations=1, seed=seed, method=method).analysis.trend

    exact, sketches = trend("exact", 0), [trend("sketch", seed) for seed in range(20)]
    distance = np.sqrt(np.mean([(own.mmd2 - exact.mmd2) ** 2 for own in sketches]))
    assert exact.sketch_error is None
    assert all(distance < own.sketch_error < 0.15 * exact.mmd2 for own in sketches)


def test_every_sketched_bandwidth_approximates_its_own_kernel():
    columns = dict(zip("ab", shifted(2)[0][:200].T, strict=True))
    encoding = Procedure().fit(columns)
    points = encoding.coordinates(None, columns, encoding.levels(columns))
    squared = np.square(points[:, None] - points).sum(axis=2)
    features = sketch(encoding, columns, np.arange(200), 200, seed=0).features[0]
    assert len(features) > 2
    for kernel, by_row in zip(sketched_space(encoding.spaces[0]).kernels, features, strict=True):
        assert np.abs(by_row @ by_row.T - np.exp(-squared / (2 * kernel.bandwidth**2))).mean() < 0.05


def test_a_sketch_keeps_each_features_own_estimate_exact():
    exact, sketched = (mmd_test(*shifted(2), permutations=9, method=method) for method in ("exact", "sketch"))
    assert [own.mmd2 for own in sketched.features] == pytest.approx([own.mmd2 for own in exact.features])


def test_large_samples_are_sketched_and_keep_constant_columns_quiet():
    random = np.random.default_rng(1)
    x, y = (np.column_stack([random.normal(size=rows), np.ones(rows)]) for rows in (AUTO_EXACT_ROWS, 500))
    result = mmd_test(x, y + np.array([0.3, 0]), permutations=99)
    assert (result.method, result.p_value) == ("sketch", 0.01)
    assert [(own.feature, own.p_value) for own in result.features] == [("x0", 0.01), ("x1", 1.0)]


@pytest.mark.parametrize("rows", [(10_000, 10_000), (28_000, 1_000), (30_000, 17_000), (700, 90_000)])
def test_bins_expect_as_many_rows_on_either_side_and_the_smaller_has_48_to_96(rows):
    sides = place_by_key(rows, 0.2, Entities())
    assert rows[0] * sides[0].bin_width == pytest.approx(rows[1] * sides[1].bin_width)
    assert all(48 <= side.cells.bins <= 96 and side.cells.bins * side.bin_width <= 0.8 for side in sides)
