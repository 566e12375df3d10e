"""The protocol of a source: each kind gives a `Listing` of parts, and each part has a `Reader`."""

from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from mmd_core.caching.cache import Cache
from mmd_core.config.options import CsvOptions, TimeOptions
from mmd_core.errors import listing

TIME = "\x00time"
# Before a column's name: the text of its cells that are no numbers, and null wherever the cell is valid.
BAD_CELLS = "\x00bad "
Span = tuple[int, int]
Constant = int | float | str | date | None

# A chunk of this many values takes about 16 MB, and a part of this many rows is seconds of work.
CHUNK_VALUES = 2_000_000
PART_ROWS = 500_000


def chunk_rows(values_per_row: float) -> int:
    return max(1, int(CHUNK_VALUES / max(1, values_per_row)))


def meets(first: int | None, last: int | None, spans: Sequence[Span] | None) -> bool:
    """Whether inclusive bounds, unknown where None, touch any of the sorted and disjoint spans."""
    if spans is None:
        return True
    index = 0 if first is None else bisect_right(spans, first, key=lambda span: span[1])
    return index < len(spans) and (last is None or spans[index][0] <= last)


def within(frame: pl.DataFrame, spans: Sequence[Span] | None, untimed: bool) -> pl.DataFrame:
    """The rows whose TIME is in a span and, if `untimed`, those that have none."""
    if TIME not in frame.schema:
        return frame
    timed = frame[TIME].is_not_null().to_numpy()
    keep = timed
    if spans is not None:
        edges = np.array(spans, dtype=np.int64).ravel()
        # A time is inside a span when an odd number of edges lie at or before it.
        keep = timed & (np.searchsorted(edges, frame[TIME].fill_null(0).to_numpy(), side="right") % 2 == 1)
    if untimed:
        keep = keep | ~timed
    return frame if keep.all() else frame.filter(keep)


def holder_of(name: str, columns: Container[str]) -> str | None:
    """The column of that name or, as `attrs` is for `attrs.colour`, the one that may hold it as a member."""
    while name not in columns:
        name, dot, _ = name.rpartition(".")
        if not dot:
            return None
    return name


class Reader(Protocol):
    def chunks(
        self, columns: Sequence[str], spans: Sequence[Span] | None, untimed: bool
    ) -> Iterator[pl.DataFrame]:
        """The columns, and TIME if the rows hold it. Rows outside the spans may be among them.

        The same arguments give the same chunks every time.
        """


@dataclass(frozen=True)
class Part:
    """The piece of a source that one task reads: small and picklable, so that workers read their own data.

    `first` and `last` bound the rows' times, inclusively, in UTC microseconds; None is unknown.
    """

    name: str
    schema: dict[str, pl.DataType] = field(default_factory=dict, hash=False)
    rows: int | None = None
    first: int | None = None
    last: int | None = None
    error: str | None = None
    # Changes whenever the rows may have. A part without one is read by every run.
    stamp: str | None = None
    # Whether `first` and `last` are times that rows have. If so, None means that no row has a time.
    exact: bool = field(default=False, repr=False)
    reader: Reader | None = field(default=None, repr=False, hash=False)
    # Columns that the path gives: the Hive keys, and TIME if one of them is the time column.
    constants: dict[str, Constant] = field(default_factory=dict, repr=False, hash=False)
    # Whether a column that it lacks is just null, as writers of JSON leave out the keys of nulls.
    omits_nulls: bool = field(default=False, repr=False)

    @property
    def is_timeless(self) -> bool:
        """Whether none of its rows has a time, so that it belongs to no window."""
        return self.exact and self.first is None

    def overlaps(self, spans: Sequence[Span] | None) -> bool:
        return spans is None or (
            self.rows != 0 and not self.is_timeless and meets(self.first, self.last, spans)
        )


class Skipped(NamedTuple):
    """Something in a source's folder that is not read. `routine` things, such as checksums, hold no rows."""

    path: str
    reason: str
    routine: bool = False


class Fetcher(Protocol):
    """Of a database, whose parts are only as fresh as their last read."""

    def refresh(
        self, windows: Sequence[Span], reference: Sequence[Span], history: Sequence[Span]
    ) -> "Listing":
        """Fetch the windows, and whatever of the rest has never been read."""

    def where(self, spans: Sequence[Span]) -> str | None:
        """The clause that picks their rows. None if all rows must be fetched to find them."""


class Scope(NamedTuple):
    """What a monitor needs of its source: whether by the hour or by the day, and which columns."""

    hourly: bool
    reads: Callable[[str], bool]


@dataclass(frozen=True)
class Listing:
    """`version` names the state of a table that keeps its history, so that it can be listed again."""

    parts: tuple[Part, ...]
    skipped: tuple[Skipped, ...] = ()
    version: str | None = None
    fetcher: Fetcher | None = None

    def note_of_skipped(self) -> str | None:
        """None where all that is skipped is routine."""
        odd = [
            f"{entry.path.rpartition('/')[2]} ({entry.reason})" for entry in self.skipped if not entry.routine
        ]
        count = f"{len(odd):,} file{'s' * (len(odd) > 1)} or folder{'s' * (len(odd) > 1)}"
        return (
            f"skipped {count} that may hold rows: {listing(odd, 2)}. `validate` lists all." if odd else None
        )


@dataclass(frozen=True)
class ListingOptions:
    time: TimeOptions | None
    csv: CsvOptions
    as_text: tuple[str, ...]
    spellings: tuple[str, ...]
    cache: Cache
    # For a first look at a folder: only this many of its last files, and a few from before them.
    newest: int | None = None
    # Is shown a text file's header before its rows are read, and may refuse it.
    vet_columns: Callable[[Sequence[str]], None] | None = None
    scope: Scope | None = None
