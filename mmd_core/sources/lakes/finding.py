"""Telling a table's folder from a folder of plain files."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pyarrow import fs

from mmd_core.config.options import IcebergSource
from mmd_core.errors import DataError
from mmd_core.sources.extras import import_extra
from mmd_core.sources.files.storage import file_info, locate, read_bytes, reading
from mmd_core.sources.files.walking import split_glob
from mmd_core.sources.lakes.delta import delta_snapshot, delta_version
from mmd_core.sources.lakes.snapshots import Snapshot

_METADATA = re.compile(r"v?(\d+)(-.*)?(\.gz)?\.metadata\.json")


class LakeTable(NamedTuple):
    """`snapshot` takes a version, or None for the newest. `pattern` picks a partition's or a glob's files."""

    snapshot: Callable[[str | None], Snapshot]
    version: Callable[[], str]
    pattern: Sequence[str] = ()


def find_lake_table(source: str | IcebergSource) -> LakeTable | None:
    if isinstance(source, IcebergSource):
        return _iceberg(source)
    with reading(source, "Check the source's path."):
        root, pattern = split_glob(source)
        if (info := file_info(root)).is_file and info.size:
            is_metadata = root.endswith(".metadata.json")
            return _iceberg(IcebergSource(iceberg=root)) if is_metadata else None
    # A role that may read a prefix need not have the right to look above it.
    with suppress(DataError), reading(source):
        while root.partition("://")[2] or root.startswith("/"):
            if file_info(f"{root}/_delta_log").type == fs.FileType.Directory:
                return LakeTable(partial(delta_snapshot, root), partial(delta_version, root), pattern)
            if newest_metadata(root):
                return _iceberg(IcebergSource(iceberg=root), pattern)
            root, _, name = root.rpartition("/")
            if "=" not in name and name != "data":
                break
            pattern = [re.sub(r"[*?\[]", r"[\g<0>]", name), *pattern]
    return None


def _iceberg(source: IcebergSource, pattern: Sequence[str] = ()) -> LakeTable:
    module = import_extra("mmd_core.sources.lakes.iceberg", "iceberg", f"the Iceberg table {source.iceberg}")
    return LakeTable(
        partial(module.iceberg_snapshot, source), partial(module.iceberg_version, source), pattern
    )


def newest_metadata(root: str) -> str | None:
    """The metadata file of an Iceberg table that is named by its folder, with no catalog to ask."""
    if file_info(f"{root}/metadata").type != fs.FileType.Directory:
        return None
    filesystem, inner = locate(f"{root}/metadata")
    found = {info.base_name: info.mtime_ns for info in filesystem.get_file_info(fs.FileSelector(inner))}
    numbers = {name: int(match[1]) for name in found if (match := _METADATA.fullmatch(name))}
    if "version-hint.text" in found:
        hint = read_bytes(f"{root}/metadata/version-hint.text").decode().strip()
        numbers = {name: n for name, n in numbers.items() if hint == str(n)} or numbers
    newest = max(numbers, key=lambda name: (numbers[name], found[name]), default=None)
    return newest and f"{root}/metadata/{newest}"
