"""Find the data files that a path, a glob or an s3:// URL names."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pyarrow import fs

from mmd_core.errors import DataError
from mmd_core.sources.files.storage import S3, locate, reading
from mmd_core.sources.spelling.delimited import is_delimited

_WILDCARD = re.compile(r"[*?\[]")
# Hive, Trino and Athena write Parquet without an extension: 000000_0, part-00000.
_PARQUET_NAME = re.compile(r".*\.(parquet|parq|pq)|(part-)?\d[\w-]*", re.IGNORECASE)


@dataclass(frozen=True)
class DataFile:
    path: str
    below_root: str
    size: int
    modified: int | None
    stamp: str

    @property
    def name(self) -> str:
        return self.below_root.rpartition("/")[2]


def list_files(source: str) -> list[DataFile]:
    """The source's data files, sorted by path."""
    source = source.rstrip("/") if source.startswith(S3) else Path(source).expanduser().absolute().as_posix()
    with reading(source, "Check the source's path."):
        root, pattern = _split(source)
        filesystem, inner = locate(root)
        info = filesystem.get_file_info(inner)
        if info.type == fs.FileType.NotFound:
            raise DataError(f"The source {source} does not exist. Check its path.")
        if info.is_file and not pattern:
            own = f"{info.size}:{info.mtime_ns}" if root.startswith(S3) else _stamp(Path(root).stat())
            return [DataFile(root, info.base_name, info.size, info.mtime_ns, own)]
        found = list(_objects(root, pattern) if root.startswith(S3) else _walk(Path(root), (), pattern, ()))
    # Text files beside other data are its notes and licences.
    files = [file for file in found if not file.name.lower().endswith(".txt")] or found
    if not files:
        raise DataError(f"The source {source} has no data files (.parquet, .csv or .tsv). Check its path.")
    return sorted(files, key=lambda file: file.path)


def _split(source: str) -> tuple[str, list[str]]:
    """The path up to the first wildcard, and the rest. A name that exists as written is not a pattern."""
    names = source.split("/")
    for index, name in enumerate(names):
        if _WILDCARD.search(name):
            if source.startswith(S3) and index == 2:
                raise DataError(f"The source {source} has a wildcard in its bucket. Name one bucket.")
            filesystem, inner = locate("/".join(names[: index + 1]))
            if filesystem.get_file_info(inner).type == fs.FileType.NotFound:
                return "/".join(names[:index]) or "/", names[index:]
    return source, []


def _hidden(name: str, folder: bool) -> bool:
    # As in Spark, a partition key may begin with an underscore.
    return name.startswith(".") or (name.startswith("_") and not (folder and "=" in name))


def _is_data(name: str) -> bool:
    return not _hidden(name, folder=False) and bool(_PARQUET_NAME.fullmatch(name) or is_delimited(name))


def _matches(names: Sequence[str], pattern: Sequence[str], folder: bool = False) -> bool:
    """Whether a file, or a folder above it, matches. For a folder: whether such a file may be in it."""
    if not pattern:
        return True
    if not names:
        return folder
    if pattern[0] == "**":
        return _matches(names, pattern[1:], folder) or _matches(names[1:], pattern, folder)
    return _name_matches(names[0], pattern[0]) and _matches(names[1:], pattern[1:], folder)


def _name_matches(name: str, pattern: str) -> bool:
    stem, dot, extension = name.rpartition(".")
    spellings = (name, stem + dot + extension.lower(), stem + dot + extension.upper()) if dot else (name,)
    return any(fnmatchcase(spelling, pattern) for spelling in spellings)


def _walk(
    folder: Path, above: tuple[str, ...], pattern: Sequence[str], ancestors: tuple[Path, ...]
) -> Iterator[DataFile]:
    real = folder.resolve()
    if real in ancestors:  # a link back to a folder above
        return
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        names = (*above, entry.name)
        if entry.is_dir():
            if not _hidden(entry.name, folder=True) and _matches(names, pattern, folder=True):
                yield from _walk(folder / entry.name, names, pattern, (*ancestors, real))
        elif _is_data(entry.name) and _matches(names, pattern):
            try:
                # A dangling link is listed, so that it is reported as unreadable.
                status = entry.stat(follow_symlinks=entry.is_file())
            except FileNotFoundError:  # renamed by its writer just now
                continue
            yield DataFile(
                Path(entry).as_posix(), "/".join(names), status.st_size, status.st_mtime_ns, _stamp(status)
            )


def _stamp(status: os.stat_result) -> str:
    """A program can set a file's time of modification back, but not its time of change."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def _objects(root: str, pattern: Sequence[str]) -> Iterator[DataFile]:
    filesystem, inner = locate(root)
    for info in filesystem.get_file_info(fs.FileSelector(inner, recursive=True)):
        below_root = info.path.removeprefix(f"{inner}/")
        *folders, name = names = below_root.split("/")
        visible = not any(_hidden(folder, folder=True) for folder in folders)
        if info.is_file and visible and _is_data(name) and _matches(names, pattern):
            yield DataFile(
                S3 + info.path, below_root, info.size, info.mtime_ns, f"{info.size}:{info.mtime_ns}"
            )
