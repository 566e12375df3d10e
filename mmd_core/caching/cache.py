"""Values kept under a hash of all that they follow from, in memory and in a folder of bounded size."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

from mmd_core.caching.packing import pack, unpack

Value = TypeVar("Value")

_MEMORY_BYTES = 224 * 2**20
_ITEMS_SIZED = 16
_DRAFT = ".draft"
# No write takes this long, so an older draft is a killed run's.
_DRAFT_SECONDS = 3600

_lock = threading.Lock()
_memory: OrderedDict[tuple[str, str], tuple[Any, int]] = OrderedDict()
_memory_bytes = 0
_computing: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()


def cache_key(kind: str, *inputs: object) -> str:
    """`inputs` must have a `repr` that is complete and the same in every process, which a set's is not."""
    return f"{kind}-{blake2b(repr(inputs).encode(), digest_size=16, key=_code()).hexdigest()}"


@dataclass(frozen=True)
class Cache:
    """One run's view, small enough to send to a worker. Of a `distrusted` folder it reads only its own."""

    folder: Path | None = None
    distrusted: bool = False
    run: str = field(default_factory=lambda: uuid4().hex)

    def get(self, key: str) -> Any:
        """None if the value is missing or damaged."""
        with _lock:
            if (self.run, key) in _memory:
                _memory.move_to_end((self.run, key))
                return _memory[self.run, key][0]
        if self.folder is None:
            return None
        try:
            with (self.folder / key).open("rb") as file:
                stored_under, run, value = unpack(file)
        except Exception:  # Whatever is wrong with the file, the value can be worked out again.
            return None
        if stored_under != key or (self.distrusted and run != self.run):
            return None
        with suppress(OSError):
            os.utime(self.folder / key)
        return self.put(key, value, on_disk=False)

    def may_have(self, key: str) -> bool:
        """Without reading it."""
        is_stored = self.folder is not None and not self.distrusted and os.access(self.folder / key, os.R_OK)
        return is_stored or (self.run, key) in _memory

    def put(self, key: str, value: Value, *, on_disk: bool = True) -> Value:
        global _memory_bytes
        size = _size(value)
        with _lock:
            _memory_bytes += size - _memory.pop((self.run, key), (None, 0))[1]
            _memory[self.run, key] = value, size
            while _memory_bytes > _MEMORY_BYTES and len(_memory) > 1:
                _memory_bytes -= _memory.popitem(last=False)[1][1]
        if on_disk and self.folder:
            draft = self.folder / f"{uuid4().hex}{_DRAFT}"
            # A full disk or a closed folder only costs time.
            with suppress(OSError):
                try:
                    # Entries hold sampled rows, so they are for this user's eyes alone.
                    self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    with draft.open("wb") as file:
                        pack((key, self.run, value), file)
                    draft.replace(self.folder / key)
                finally:
                    draft.unlink(missing_ok=True)
        return value

    def fetch(self, key: str, compute: Callable[[], Value], *, on_disk: bool = True) -> Value:
        """Threads that ask for one key at once wait for the first of them to compute it."""
        with _lock:
            turn = _computing.setdefault((self.run, key), threading.Lock())
        with turn:
            found = self.get(key)
            return self.put(key, compute(), on_disk=on_disk) if found is None else found

    def release(self) -> None:
        """Give back this process's memory."""
        global _memory_bytes
        with _lock:
            for key in [key for key in _memory if key[0] == self.run]:
                _memory_bytes -= _memory.pop(key)[1]

    def trim(self, most_bytes: int) -> None:
        """Delete the entries that were used longest ago, until the rest fit."""
        entries = []
        with suppress(OSError):
            for path in self.folder.iterdir() if self.folder else ():
                with suppress(FileNotFoundError):
                    status = path.stat()
                    entries.append((status.st_mtime, status.st_size, path))
        for used_at, size, path in sorted(entries, reverse=True):
            most_bytes -= size
            if time.time() - used_at > _DRAFT_SECONDS if path.suffix == _DRAFT else most_bytes < 0:
                with suppress(OSError):
                    path.unlink()


@contextmanager
def temporary_cache() -> Iterator[Cache]:
    """For a command that must read everything anew, and whose results may not all fit in memory."""
    with TemporaryDirectory(prefix="mmd-monitor-") as folder:
        own = Cache(Path(folder))
        try:
            yield own
        finally:
            own.release()


@cache
def _code() -> bytes:
    """Any change to the core or to the libraries that read and compute makes every entry stale."""
    digest = blake2b(repr([version(name) for name in ("numpy", "polars", "pyarrow", "duckdb")]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _size(value: Any) -> int:
    """Roughly. A long sequence holds items of one kind, so a few of them stand for all."""
    if hasattr(value, "nbytes"):
        return value.nbytes + 100
    if isinstance(value, list | tuple):
        some = value[:: 1 + len(value) // _ITEMS_SIZED]
        return sum(map(_size, some)) * len(value) // max(1, len(some))
    if isinstance(value, dict):
        # Columns differ in size, and only counts of values come in their thousands.
        return _size([*value.values()]) if len(value) > 1000 else sum(map(_size, value.values()))
    return _size(vars(value)) if is_dataclass(value) and not isinstance(value, type) else 100
