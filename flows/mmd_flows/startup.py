"""Settings for the product's own processes, which would otherwise spend much of a small run starting."""

import atexit
import ctypes
import gc
import platform
import sys
from importlib.abc import MetaPathFinder

_MALLOC_OPTIONS = {"M_ARENA_MAX": (-8, 1), "M_MMAP_THRESHOLD": (-3, 2**25), "M_TRIM_THRESHOLD": (-1, 2**26)}


def collect_garbage_rarely() -> None:
    """Imports make millions of objects that stay, and walking them over and over is a quarter of a start."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def reuse_freed_memory() -> None:
    """glibc keeps a heap for each thread and gives large arrays back at once, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.values():
            ctypes.CDLL(None).mallopt(option, value)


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
