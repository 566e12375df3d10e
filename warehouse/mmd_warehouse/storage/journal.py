"""The journal: one file per commit, kept until its rows are safely in the warehouse file."""

import io
import json
import time
import uuid
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa

from mmd_core.errors import WarehouseError
from mmd_warehouse import schema
from mmd_warehouse.storage.files import hold, inherit_permissions, replace_durably

Rows = Mapping[str, Sequence[Mapping[str, Any]]]

# An entry's name says whether a warehouse file existed when it was committed.
_FIRST, _LATER = ".first", ".later"
_ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "DOUBLE": pa.float64(),
    "FLOAT": pa.float32(),
    "INTEGER": pa.int32(),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
    "VARCHAR": pa.string(),
}


@dataclass(frozen=True)
class Entry:
    """A zip archive, for its checksums, of one Arrow stream per table."""

    path: Path
    content: bytes

    @property
    def format(self) -> int:
        with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
            return int(json.loads(archive.comment)[0])

    def tables(self) -> dict[str, pa.Table]:
        try:
            with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
                schema.refuse_newer(self.path, *json.loads(archive.comment))
                tables = {
                    name: pa.ipc.open_stream(archive.read(name)).read_all() for name in archive.namelist()
                }
                # The list of members has no checksum, and a wrong length in it hides the later ones.
                if any(member.comment or member.extra for member in archive.infolist()) or not tables:
                    raise zipfile.BadZipFile
                return tables
        except WarehouseError:
            raise
        except Exception:  # Damaged headers make zipfile raise errors of nearly every kind.
            raise WarehouseError(
                f"The journal entry {self.path} is damaged. Move it out of that folder; "
                "a run over the same days then checks its windows again."
            ) from None


class Journal:
    def __init__(self, warehouse: Path, state_folder: Path) -> None:
        self._warehouse = warehouse
        self._folder = state_folder / "journal"
        self._orphans = state_folder / "orphaned"
        self._lock = state_folder / "locks" / "journal"
        self._draft = state_folder / "entry.partial"

    def append(self, rows: Rows) -> None:
        content = encode(rows)
        self._folder.mkdir(parents=True, exist_ok=True)
        # With one draft at a time, the next commit overwrites whatever a killed one left.
        with hold(self._lock):
            kind = _LATER if self._warehouse.exists() else _FIRST
            name = entry_name() + kind
            try:
                self._draft.unlink(missing_ok=True)
                self._draft.write_bytes(content)
                inherit_permissions(self._draft, self._warehouse)
                replace_durably(self._draft, self._folder / name)
            finally:
                self._draft.unlink(missing_ok=True)

    def pending(self) -> list[Path]:
        """Entries in the order of their commits, without those whose warehouse has been deleted."""
        return self._entries(_FIRST, _LATER) if self._warehouse.exists() else self._entries(_FIRST)

    def set_orphans_aside(self) -> None:
        """Revisions of a deleted warehouse's checks must not open the history of a new one."""
        for path in [] if self._warehouse.exists() else self._entries(_LATER):
            self._orphans.mkdir(exist_ok=True)
            path.replace(self._orphans / path.name)

    def delete_leftovers(self) -> None:
        """The entries that will never be published."""
        with hold(self._lock):
            for path in [self._draft, *self._orphans.glob("*")]:
                path.unlink(missing_ok=True)

    def _entries(self, *kinds: str) -> list[Path]:
        try:
            return sorted(path for path in self._folder.iterdir() if path.suffix in kinds)
        except FileNotFoundError:
            return []


def entry_name() -> str:
    """Names sort in the order of their commits."""
    return f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}"


def read_entries(paths: Sequence[Path]) -> Iterator[Entry]:
    for path in paths:
        try:
            yield Entry(path, path.read_bytes())
        except FileNotFoundError:
            # Another process has published it since the listing.
            continue


def encode(rows: Rows) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = json.dumps([schema.current_format(), version("mmd-monitor")]).encode()
        for name, records in rows.items():
            if records:
                table = _typed(name, records)
                stream = pa.BufferOutputStream()
                with pa.ipc.new_stream(stream, table.schema) as writer:
                    writer.write_table(table)
                archive.writestr(name, stream.getvalue().to_pybytes())
    return buffer.getvalue()


def _typed(name: str, records: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Refuse here all that the table would refuse: one bad entry would stop every later publish."""
    if (declared := schema.table_columns(schema.current_format()).get(name)) is None:
        raise WarehouseError(f"Cannot record rows of {name!r}: the warehouse has no such table.")
    fields = pa.schema(map(_arrow_field, declared))
    if unknown := set().union(*records) - set(fields.names):
        raise WarehouseError(f"Cannot record rows of {name}: it has no column {min(unknown)!r}.")
    columns = []
    for field in fields:
        try:
            columns.append(pa.array([record.get(field.name) for record in records], field.type))
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            raise WarehouseError(f"Cannot record {name}.{field.name}: {error}.") from None
        if columns[-1].null_count and not field.nullable:
            raise WarehouseError(f"Cannot record {name}.{field.name}: it needs a value.")
    return pa.Table.from_arrays(columns, schema=fields)


def _arrow_field(column: schema.Column) -> pa.Field:
    kind = _ARROW_TYPES[column.type_name]
    return pa.field(column.name, pa.list_(kind) if column.is_list else kind, not column.is_required)
