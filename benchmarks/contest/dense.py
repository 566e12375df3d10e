"""The baseline: build the whole float64 kernel matrix and multiply it by a matrix of permuted labels."""

import numpy as np
from numpy.typing import NDArray

Sample = NDArray[np.float64]


def dense_test(x: Sample, y: Sample, bandwidth: float, permutations: int, seed: int) -> tuple[float, float]:
    """U under a Gaussian kernel, and its p-value from permuting rows."""
    estimates = permuted_estimates(x, y, bandwidth, permutations, seed)
    return float(estimates[0]), float(np.mean(estimates >= estimates[0]))


def permuted_estimates(x: Sample, y: Sample, bandwidth: float, permutations: int, seed: int) -> Sample:
    """U under the observed labels, then under each permutation."""
    m, n = len(x), len(y)
    kernel = kernel_matrix(np.vstack([x, y]), bandwidth)
    labels = np.tile(np.arange(m + n) < m, (permutations + 1, 1))
    labels[1:] = np.random.default_rng(seed).permuted(labels[1:], axis=1)
    in_x = labels.astype(np.float64)

    row_sums = kernel.sum(axis=1)
    within_x = np.einsum("ij,ij->i", in_x @ kernel, in_x)
    across = in_x @ row_sums - within_x
    within_y = row_sums.sum() - within_x - 2 * across
    return within_x / (m * (m - 1)) + within_y / (n * (n - 1)) - 2 * across / (m * n)


def kernel_matrix(rows: Sample, bandwidth: float) -> Sample:
    """With a zero diagonal. One product and one exponential in place, so the matrix is held only once."""
    scaled = (rows - rows.mean(axis=0)) / bandwidth
    halves, ones = -0.5 * np.einsum("ij,ij->i", scaled, scaled), np.ones(len(rows))
    kernel = np.column_stack([scaled, halves, ones]) @ np.column_stack([scaled, ones, halves]).T
    np.exp(kernel, out=kernel)
    np.fill_diagonal(kernel, 0)
    return kernel
