"""Data for the statistical studies. Each function returns a reference and a current sample."""

from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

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
