"""Results that a process keeps for its other tasks, so that a reference is read and summed once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, is_dataclass
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")

_BUDGET_BYTES = 512 * 2**20
# A reference, its sums and the windows in hand must stay, however large.
_ALWAYS_KEPT = 6


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None
    size: int = 0


_lock = threading.Lock()
_entries: OrderedDict[tuple[str, Hashable], _Entry] = OrderedDict()


def remembered(owner: str, key: Hashable, compute: Callable[[], Value]) -> Value:
    """Threads that ask for one key at once wait for the first of them to compute it."""
    with _lock:
        entry = _entries.setdefault((owner, key), _Entry())
        _entries.move_to_end((owner, key))
    with entry.lock:
        if entry.value is None:
            entry.value = compute()
            entry.size = _array_bytes(entry.value)
            with _lock:
                while len(_entries) > _ALWAYS_KEPT and sum(e.size for e in _entries.values()) > _BUDGET_BYTES:
                    _entries.popitem(last=False)
        return entry.value


def forget(owner: str) -> None:
    with _lock:
        for key in [key for key in _entries if key[0] == owner]:
            del _entries[key]


def _array_bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_array_bytes, value)) if isinstance(value, list | tuple) else 64
