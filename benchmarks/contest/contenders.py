"""Each contender behind one call. Imports are inside the calls, as no environment has them all."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from contest.dense import Sample, dense_test

FEATURES = 32
PERMUTATIONS = 999
LEVEL = 0.05
# The median heuristic for standard normal features, whose squared distances are about twice their count.
BANDWIDTH = math.sqrt(FEATURES)

# The estimate of MMD² (None where it is not U) and the p-value.
Outcome = tuple[float | None, float]


@dataclass(frozen=True)
class Contender:
    """A peer has `requirements`, the first of which names its environment."""

    label: str
    test: Callable[[Sample, Sample, int], Outcome]
    requirements: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


def draw(rows: int, seed: int) -> tuple[Sample, Sample]:
    """Standard normal features, all moved by 1/√rows, which keeps power near one half at every size."""
    # Not taken from generators.py, which needs mmd_core: the peers' environments lack it.
    reference, current = np.random.default_rng([rows, seed]).standard_normal((2, rows, FEATURES))
    current += 1 / math.sqrt(rows)
    return reference, current


def _fixed_kernel(method: str, x: Sample, y: Sample, seed: int) -> Outcome:
    from mmd_core import Gaussian, mmd_test

    result = mmd_test(x, y, kernel=Gaussian(BANDWIDTH), method=method, permutations=PERMUTATIONS, seed=seed)
    return result.mmd2, result.p_value


def _default(x: Sample, y: Sample, seed: int) -> Outcome:
    from mmd_core import mmd_test

    return None, mmd_test(x, y, permutations=PERMUTATIONS, seed=seed).p_value


def _dense(x: Sample, y: Sample, seed: int) -> Outcome:
    return dense_test(x, y, BANDWIDTH, PERMUTATIONS, seed)


def _alibi_detect(x: Sample, y: Sample, seed: int) -> Outcome:
    import torch
    from alibi_detect.cd import MMDDrift

    torch.manual_seed(seed)
    # Float32 is PyTorch's usual type, and the faster one.
    detector = MMDDrift(
        x.astype(np.float32),
        backend="pytorch",
        device="cpu",
        configure_kernel_from_x_ref=False,
        sigma=np.array([BANDWIDTH], np.float32),
        n_permutations=PERMUTATIONS,
    )
    found = detector.predict(y.astype(np.float32))["data"]
    return float(found["distance"]), float(found["p_val"])


def _frouros(x: Sample, y: Sample, seed: int) -> Outcome:
    from frouros.callbacks import PermutationTestDistanceBased
    from frouros.detectors.data_drift import MMD
    from frouros.utils.kernels import rbf_kernel

    permuting = PermutationTestDistanceBased(PERMUTATIONS, random_state=seed, name="permuting")
    detector = MMD(kernel=partial(rbf_kernel, sigma=BANDWIDTH), callbacks=permuting)
    detector.fit(X=x)
    found, logs = detector.compare(X=y)
    return float(found.distance), float(logs["permuting"]["p_value"])


def _compress_then_test(x: Sample, y: Sample, seed: int) -> Outcome:
    from goodpoints.ctt import ctt

    # Its kernel is exp(-|a - b|² / lam²), without the 2.
    found = ctt(
        x, y, g=4, B=PERMUTATIONS, lam=BANDWIDTH * math.sqrt(2), null_seed=seed, statistic_seed=seed + 1
    )
    return None, float(np.mean(found.estimator_values >= found.statistic_values))


CONTENDERS = {
    "exact": Contender("mmd_test, fixed kernel, exact", partial(_fixed_kernel, "exact")),
    "sketch": Contender("mmd_test, fixed kernel, sketch", partial(_fixed_kernel, "sketch")),
    "default": Contender("mmd_test, whole default test", _default),
    "dense": Contender("dense NumPy baseline", _dense),
    "ctt": Contender("Compress Then Test, g = 4", _compress_then_test, ("goodpoints==0.6.3",)),
    "alibi-detect": Contender(
        "alibi-detect",
        _alibi_detect,
        ("alibi-detect==0.13.0", "torch==2.13.0"),
        # With glibc's caches of small blocks its heap fragments, and grows by gigabytes in one test.
        {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"},
    ),
    "frouros": Contender("frouros", _frouros, ("frouros==0.9.0",)),
}
