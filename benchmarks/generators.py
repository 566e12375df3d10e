"""Data for the statistical studies. Each function returns a reference and a current sample."""

from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mmd_core.stats.arrays import Columns, take
from mmd_core.stats.hashing import mix

Sample = NDArray[np.float64]


def mixture(random: Generator, rows: int, wider_sd: float = 1.6) -> tuple[Sample, Sample]:
    """Four normals at (±20, ±20); in the current sample one of them is wider."""
    centres = np.array(list(product([20.0, -20.0], repeat=2)))

    def draw(first_sd: float) -> Sample:
        part = random.integers(4, size=rows)
        return centres[part] + random.standard_normal((rows, 2)) * np.where(part == 0, first_sd, 1)[:, None]

    return draw(1.0), draw(wider_sd)


def perturbed_uniform(random: Generator, rows: int, width: int, amplitude: float) -> tuple[Sample, Sample]:
    """Uniform on the unit cube, against a density with two signed bumps along each axis."""
    signs = random.choice([-1, 1], size=(2,) * width)
    candidates = random.random((4 * rows, width))
    half = (2 * candidates).astype(int)
    bumps = _bump(2 * candidates - half - 1).prod(axis=1)
    density = 1 + amplitude * np.e**width * signs[tuple(half.T)] * bumps
    accepted = candidates[random.random(len(candidates)) * (1 + amplitude) < density]
    return random.random((rows, width)), accepted[:rows]


def _bump(t: Sample) -> Sample:
    left = t < -0.5
    inner = np.where(left, 4 * t + 3, 4 * t + 1)
    return np.where(left, 1, -1) * np.exp(-1 / np.maximum(1 - inner**2, 1e-12))


def shifted_normal(
    random: Generator, rows: int, width: int, moved: int, shift: float
) -> tuple[Sample, Sample]:
    reference, current = random.standard_normal((2, rows, width))
    current[:, :moved] += shift
    return reference, current


def autoregressive(random: Generator, rows: int, correlation: float) -> tuple[Sample, Sample]:
    """Two independent stretches of one stationary AR(1) process."""
    series = random.standard_normal((rows, 2))
    for row in range(1, rows):
        series[row] = correlation * series[row - 1] + np.sqrt(1 - correlation**2) * series[row]
    return series[:, 0], series[:, 1]


def wider_normal(random: Generator, rows: int, width: int, sd: float) -> tuple[Sample, Sample]:
    reference, current = random.standard_normal((2, rows, width))
    current[:, 0] *= sd
    return reference, current


def correlated_normal(random: Generator, rows: int, width: int, correlation: float) -> tuple[Sample, Sample]:
    """The current sample's first two features are correlated; no feature changes on its own."""
    reference, current = random.standard_normal((2, rows, width))
    current[:, 1] = correlation * current[:, 0] + np.sqrt(1 - correlation**2) * current[:, 1]
    return reference, current


def broken_pair(random: Generator, rows: int, width: int, correlation: float) -> tuple[Sample, Sample]:
    """The reference's first two features are correlated, and the current sample's no longer are."""
    current, reference = correlated_normal(random, rows, width, correlation)
    return reference, current


def grouped(random: Generator, ids: tuple[NDArray, NDArray], correlation: float) -> tuple[Sample, Sample]:
    """Two normal features. Rows with one id share an effect, whichever side they are on."""
    effects = np.sqrt(correlation) * random.standard_normal((max(map(np.max, ids)) + 1, 2))
    reference, current = (
        effects[side] + np.sqrt(1 - correlation) * random.standard_normal((len(side), 2)) for side in ids
    )
    return reference, current


def unchanged(random: Generator, kind: str, sizes: tuple[int, int], width: int = 3) -> tuple[Sample, Sample]:
    shape = (sum(sizes), width)
    pooled = {
        "normal": lambda: random.standard_normal(shape),
        "heavy-tailed": lambda: random.standard_cauchy(shape),
        "binary": lambda: (random.random(shape) < 0.3).astype(np.float64),
        "mostly zero": lambda: np.where(random.random(shape) < 0.95, 0, random.lognormal(size=shape)),
    }[kind]()
    return pooled[: sizes[0]], pooled[sizes[0] :]


def mixed_with_nulls(random: Generator, sizes: tuple[int, int]) -> tuple[Columns, Columns]:
    """A lognormal, a count and a category with 94 unevenly common values; 20% of each is missing."""
    rows = sum(sizes)
    shares = 1 / np.arange(1, 95)
    categories = mix(1 + random.choice(94, rows, p=shares / shares.sum()))
    missing = random.random((3, rows)) < 0.2
    pooled = {
        "amount": np.where(missing[0], np.nan, random.lognormal(size=rows)),
        "count": np.where(missing[1], np.nan, random.poisson(2, rows)),
        "category": np.where(missing[2], np.uint64(0), categories),
    }
    return take(pooled, slice(sizes[0])), take(pooled, slice(sizes[0], None))
