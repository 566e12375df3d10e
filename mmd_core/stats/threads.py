"""One pool of threads for all tiles, with BLAS held to one thread inside it.

NumPy's exponentials run on one core, so tiles are what runs in parallel. Tests that run side by side
share the pool, so they never outnumber the cores, and every sum is rounded the same on any core count.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# A tile needs the interpreter's lock after each NumPy call. Beside a thread that runs plain Python, as
# Prefect's do, it would by default wait 5 ms for it, which is longer than the call took.
_SWITCH_SECONDS = 0.0003

_lock = threading.Lock()
_blas_limit = ExitStack()
_holders = 0
_thread_count: int | None = None


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_threads(count: int | None) -> None:
    """Set how many threads this process computes on; None means one per core."""
    global _thread_count
    _thread_count = count


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    # The limit is process-wide, so the first thread in sets it and the last one out lifts it.
    global _holders
    with _lock:
        if _holders == 0:
            _blas_limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            _blas_limit.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(min(_SWITCH_SECONDS, sys.getswitchinterval()))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _blas_limit.close()


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in the order of `items`. `function` must not call this in turn."""
    work = list(items)
    threads = min(_thread_count or core_count(), core_count())
    with single_threaded_blas():
        if threads == 1 or len(work) == 1:
            yield from map(function, work)
        else:
            yield from _pool(threads, os.getpid()).map(function, work)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _pool(threads: int, process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, as a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="mmd-tiles")
