from dataclasses import replace

import numpy as np
import pytest

from mmd_core import ConfigError, DataError, Gaussian, InsufficientDataError, mmd2_unbiased, mmd_test
from mmd_core.stats import threads


def shifted(seed, m=150, n=90):
    random = np.random.default_rng(seed)
    return random.normal(size=(m, 2)), random.normal(0.3, size=(n, 2))


def rewritten(samples, kept_rows):
    """Other values in all rows but the kept ones; some are copies of kept rows."""
    changed = []
    for offset, sample, rows in zip((0, 4), samples, kept_rows, strict=True):
        other = sample * 0.05 + offset
        other[::5] = sample[rows[0]]
        other[rows] = sample[rows]
        changed.append(other)
    return changed


@pytest.mark.parametrize("seed", range(4))
def test_calibration_rows_never_change_the_selected_kernel(seed):
    samples = shifted(seed)
    before = mmd_test(*samples, permutations=9)
    rows = before.selection_rows
    after = mmd_test(*rewritten(samples, rows), permutations=9, selection_rows=rows)
    assert (after.kernel, after.encoding) == (before.kernel, before.encoding)
    assert [own.score for own in after.candidates] == pytest.approx([own.score for own in before.candidates])
    assert after.mmd2 != pytest.approx(before.mmd2, abs=0.01)


def test_with_clusters_the_split_follows_the_ids_alone():
    samples, ids = shifted(0), (np.arange(150) // 3, 100 + np.arange(90) // 3)
    before = mmd_test(*samples, permutations=9, clusters=ids)
    after = mmd_test(*rewritten(samples, before.selection_rows), permutations=9, clusters=ids)
    assert (after.kernel, after.encoding) == (before.kernel, before.encoding)
    assert after.mmd2 != pytest.approx(before.mmd2, abs=0.01)


def test_selection_rows_do_change_the_selected_kernel():
    x, y = shifted(0)
    rows = (np.arange(60), np.arange(60))
    moved, lumpy = y.copy(), y.copy()
    moved[:60] += 3
    lumpy[:60] = x[0] + y[:60] / 50
    wide, narrow = (mmd_test(x, other, permutations=9, selection_rows=rows) for other in (moved, lumpy))
    assert narrow.kernel.bandwidth < wide.kernel.bandwidth


def test_a_results_selection_rows_reproduce_it():
    samples = shifted(1)
    first = mmd_test(*samples)
    assert mmd_test(*samples, selection_rows=first.selection_rows) == first


def test_the_estimate_is_u_on_the_calibration_rows():
    samples = shifted(2)
    result = mmd_test(*samples, permutations=9)
    encoded = []
    for sample, rows in zip(samples, result.selection_rows, strict=True):
        columns = dict(zip(("x0", "x1"), np.delete(sample, rows, axis=0).T, strict=True))
        encoded.append(result.encoding.coordinates(None, columns, result.encoding.levels(columns)))
    assert (result.n_reference, result.n_current) == (120, 72)
    assert result.mmd2 == pytest.approx(mmd2_unbiased(*encoded, result.kernel), abs=1e-10)
    assert result.kernel == max(result.candidates, key=lambda own: own.score).kernel


def test_fused_uses_every_row_and_an_encoding_that_ignores_the_labels():
    x, y = shifted(3)
    result = mmd_test(x, y, selection="fused")
    assert (result.n_reference, result.n_current) == (150, 90)
    assert result.p_value < 0.05
    relabelled = mmd_test(np.vstack([x[:60], y]), x[60:], selection="fused", permutations=9)
    assert relabelled.kernel == result.kernel
    assert relabelled.encoding.scales["x0"].edges == result.encoding.scales["x0"].edges


@pytest.mark.parametrize(
    "options", [{}, {"selection": "fused"}, {"kernel": Gaussian(1.0)}, {"method": "sketch"}], ids=str
)
def test_row_order_and_thread_count_change_nothing(options, monkeypatch):
    x, y = (sample.round(1) for sample in shifted(4, 700, 300))
    monkeypatch.setattr(threads, "core_count", lambda: 1)
    first = mmd_test(x, y, permutations=99, **options)
    monkeypatch.setattr(threads, "core_count", lambda: 3)
    random = np.random.default_rng(0)
    second = mmd_test(random.permutation(x), random.permutation(y), permutations=99, **options)
    assert replace(second, warnings=first.warnings) == first


def test_the_seed_moves_the_split():
    first, second = (mmd_test(*shifted(5), permutations=9, seed=seed) for seed in (0, 1))
    assert set(first.selection_rows[0]) != set(second.selection_rows[0])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"selection": "fuse"}, ConfigError, "Did you mean 'fused'"),
        ({"permutations": 0}, ConfigError, "permutations"),
        ({"permutations": 10**7}, ConfigError, "limit"),
        ({"selection_fraction": 1}, ConfigError, "between 0 and 1"),
        ({"kernel": "gaussian"}, ConfigError, "Gaussian"),
        ({"selection_rows": ([0], [0]), "selection": "fused"}, ConfigError, "selection_rows"),
        ({"selection_rows": ([0], [0]), "time_block": 5}, ConfigError, "selection_rows"),
        ({"selection_rows": ([0], [90])}, DataError, "positions"),
        ({"selection_rows": ([], [0])}, DataError, "positions"),
        ({"selection_rows": ([0.5], [0])}, DataError, "positions"),
        ({"selection_rows": 3}, DataError, "positions"),
        ({"selection_rows": (range(149), [0])}, InsufficientDataError, "fewer than 2"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        mmd_test(*shifted(0), **options)


def test_a_reference_too_small_to_split_names_the_alternatives():
    with pytest.raises(InsufficientDataError, match="fused"):
        mmd_test([1, 2], [3, 4, 5])
