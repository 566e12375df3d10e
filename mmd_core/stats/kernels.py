"""The kernels. Distances are Euclidean."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Literal

from mmd_core.errors import ConfigError


@dataclass(frozen=True)
class _Radial:
    bandwidth: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.bandwidth, Real) or not 0 < self.bandwidth < math.inf:
            raise ConfigError(f"A bandwidth must be a finite number above 0, not {self.bandwidth!r}.")


@dataclass(frozen=True)
class Gaussian(_Radial):
    """k(a, b) = exp(-|a - b|² / (2 bandwidth²))"""

    family: Literal["gaussian"] = field(default="gaussian", repr=False, kw_only=True)


@dataclass(frozen=True)
class Laplace(_Radial):
    """k(a, b) = exp(-|a - b| / bandwidth)"""

    family: Literal["laplace"] = field(default="laplace", repr=False, kw_only=True)


@dataclass(frozen=True)
class Linear:
    """k(a, b) = a · b, which sees only means."""

    family: Literal["linear"] = field(default="linear", repr=False, kw_only=True)


Kernel = Gaussian | Laplace | Linear


def require_kernel(kernel: object) -> None:
    if not isinstance(kernel, Kernel):
        raise ConfigError(f"kernel must be Gaussian(...), Laplace(...) or Linear(), not {kernel!r}.")


def blind_spot(kernel: Kernel, mean_value: float, rows: int) -> str | None:
    """Say what the kernel cannot see, given its mean over pairs of distinct rows."""
    if isinstance(kernel, Linear):
        return "A linear kernel sees only means: a change in spread or shape goes unnoticed."
    if mean_value * rows < 0.05:
        return f"The bandwidth {kernel.bandwidth:g} is so small that no two rows look alike: it sees nothing."
    if mean_value > 0.999:
        return (
            f"At bandwidth {kernel.bandwidth:g} all rows look alike: it is too large to see more than means."
        )
    return None
