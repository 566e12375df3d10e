"""What was learned by opening each file, kept so that only new and changed files are opened."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from zlib import crc32

from mmd_core.caching.cache import Cache
from mmd_core.sources.files.data_file import DataFile

# Opening a file is mostly waiting, above all in an object store.
_THREADS = 8
# A new file costs the rewriting of its entry, so many files are spread over several.
_FILES_IN_ONE_ENTRY, _SHARDS = 128, 16

Value = TypeVar("Value")


def for_each_file(
    cache: Cache,
    key: str,
    files: Sequence[DataFile],
    learn: Callable[[DataFile], Value],
    lasts: Callable[[DataFile, Value], bool] = lambda file, value: True,
) -> list[Value]:
    """`learn` of each file. A value that does not last is learned again next time."""
    count = _SHARDS if len(files) > _FILES_IN_ONE_ENTRY else 1
    shards: dict[str, list[DataFile]] = defaultdict(list)
    for file in files:
        shards[f"{key}-{crc32(os.fsencode(file.path)) % count}-of-{count}"].append(file)
    entries = {shard: cache.get(shard) or {} for shard in shards}
    values = {name: value for entry in entries.values() for name, value in entry.items()}
    new = [file for file in files if _name(file) not in values]
    with ThreadPoolExecutor(_THREADS) as pool:
        values.update(zip(map(_name, new), pool.map(learn, new), strict=True))
    for shard, members in shards.items():
        kept = {_name(file): values[_name(file)] for file in members if lasts(file, values[_name(file)])}
        if cache.folder and kept.keys() != entries[shard].keys():
            cache.put(shard, kept)
    return [values[_name(file)] for file in files]


def _name(file: DataFile) -> str:
    return f"{file.stamp} {file.path}"
