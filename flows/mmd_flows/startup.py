"""Settings for the product's own processes, which would otherwise spend much of a small run starting."""

import atexit
import ctypes
import gc
import platform
import sys
from importlib.abc import MetaPathFinder

from mmd_core.stats.threads import core_count

# The numbers of glibc's options.
_ARENA_MAX, _MMAP_THRESHOLD, _TRIM_THRESHOLD = -8, -3, -1


def collect_garbage_rarely() -> None:
    """Imports make millions of objects that stay, and walking them over and over is a quarter of a start."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def reuse_freed_memory() -> None:
    """glibc keeps a heap for each thread and gives large arrays back at once, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, max(1, core_count() // 2))
        mallopt(_MMAP_THRESHOLD, 2**25)
        mallopt(_TRIM_THRESHOLD, 2**26)


def dask_setup(worker: object) -> None:
    """For workers that preload this module. Under Dask's own glibc setting, page faults double their time."""
    reuse_freed_memory()


def keep_pyarrow_from_pandas() -> None:
    """PyArrow loads pandas, in half a second, only to learn that a list is no Series.

    It looks once. A database driver that does need pandas can still import it afterwards.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _WithoutPandas())
    pa.array([])
    sys.meta_path.remove(finder)


class _WithoutPandas(MetaPathFinder):
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("No module named 'pandas'", name=fullname)
