"""What was learned by opening each file, kept so that only new and changed files are opened."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from mmd_core.caching.cache import Cache

# Opening a file is mostly waiting, above all in an object store.
_THREADS = 8


class Stamped(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def stamp(self) -> str: ...


File = TypeVar("File", bound=Stamped)
Value = TypeVar("Value")


def for_each_file(
    cache: Cache,
    key: str,
    files: Sequence[File],
    learn: Callable[[File], Value],
    lasts: Callable[[File, Value], bool] = lambda file, value: True,
) -> list[Value]:
    """`learn` of each file, all kept in one entry. A value that does not last is learned again next time."""
    known = (files and cache.get(key)) or {}
    new = [file for file in files if (file.path, file.stamp) not in known]
    with ThreadPoolExecutor(_THREADS) as pool:
        learned = {
            (file.path, file.stamp): value for file, value in zip(new, pool.map(learn, new), strict=True)
        }
    every = known | learned
    values = [every[file.path, file.stamp] for file in files]
    kept = {(file.path, file.stamp): own for file, own in zip(files, values, strict=True) if lasts(file, own)}
    if cache.folder and kept.keys() != known.keys():
        cache.put(key, kept)
    return values
