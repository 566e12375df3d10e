import numpy as np
import pytest

from mmd_core import Gaussian, Linear, mmd_test

ENTITIES = np.repeat(np.arange(60), 3)


@pytest.mark.parametrize(
    ("shift", "ids"),
    [(0.0, None), (0.8, None), (0.8, (ENTITIES, ENTITIES + 60)), (0.8, (ENTITIES, ENTITIES))],
    ids=["no drift", "drift", "clusters", "pairs"],
)
@pytest.mark.slow
def test_standard_errors_match_the_spread_of_estimates(shift, ids):
    random, results = np.random.default_rng(0), []
    for _ in range(120):
        x, y = random.normal(size=(2, 180, 3))
        if ids:
            effects = random.normal(size=(120, 3))
            x, y = 0.5 * x + effects[ids[0]], 0.5 * y + effects[ids[1]]
        results.append(mmd_test(x, y + shift, Gaussian(2.0), permutations=1, clusters=ids))
    typical_error = np.sqrt(np.mean([result.standard_error**2 for result in results]))
    ratio = typical_error / np.std([result.mmd2 for result in results])
    # Without drift the error is floored, which errs on the large side.
    assert 0.8 < ratio < (1.25 if shift else 1.7)


@pytest.mark.parametrize(
    ("kernel", "warning"),
    [(Linear(), "only means"), (Gaussian(1e-4), "sees nothing"), (Gaussian(1e4), "too large")],
    ids=repr,
)
def test_a_blind_kernel_is_pointed_out(kernel, warning):
    x, y = np.random.default_rng(1).normal(size=(2, 100, 3))
    result = mmd_test(x, 3 * y, kernel, permutations=9)
    assert len(result.warnings) == 1
    assert warning in result.warnings[0]


@pytest.mark.parametrize("kernel", [None, Gaussian(1.5)], ids=repr)
def test_a_fitting_kernel_carries_no_warning(kernel):
    x, y = np.random.default_rng(1).normal(size=(2, 100, 3))
    assert mmd_test(x, y, kernel, permutations=9).warnings == ()
