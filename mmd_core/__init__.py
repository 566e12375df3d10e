"""What a drift check is. Imports neither Prefect nor the warehouse."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmd_core.errors import ConfigError, DataError, InsufficientDataError, MonitorError
from mmd_core.limits import Limits
from mmd_core.stats.estimators import mmd2_biased, mmd2_paired, mmd2_unbiased
from mmd_core.stats.kernels import Gaussian, Laplace, Linear
from mmd_core.stats.two_sample import MMDResult, mmd_test

if TYPE_CHECKING:
    from mmd_core.tools.comparison import Comparison, compare

__all__ = [
    "Comparison",
    "ConfigError",
    "DataError",
    "Gaussian",
    "InsufficientDataError",
    "Laplace",
    "Limits",
    "Linear",
    "MMDResult",
    "MonitorError",
    "compare",
    "mmd2_biased",
    "mmd2_paired",
    "mmd2_unbiased",
    "mmd_test",
]


def __getattr__(name: str) -> Any:
    # Lazy, so that work on arrays does not pay the time and memory of importing Polars.
    if name in ("Comparison", "compare"):
        return getattr(import_module("mmd_core.tools.comparison"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
