"""The parts of a table or a query, whichever database holds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import polars as pl

from mmd_core.caching.cache import cache_key
from mmd_core.config.options import TimeOptions
from mmd_core.errors import DataError
from mmd_core.sources.databases.slices import Slice, slices_of
from mmd_core.sources.databases.sql import Relation, time_filter, to_frame
from mmd_core.sources.parts import Listing, ListingOptions, Part, Span, chunk_rows, meets
from mmd_core.sources.time.bounds import NO_TIMES
from mmd_core.sources.time.joining import require_time_columns, times_of

_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class SliceReader:
    relation: Relation
    slice: Slice
    schema: dict[str, pl.DataType]
    list_lengths: dict[str, int]
    time: TimeOptions | None

    def chunks(
        self, columns: Sequence[str], spans: Sequence[Span] | None, untimed: bool
    ) -> Iterator[pl.DataFrame]:
        relation, time = self.relation, self.time
        names = list(dict.fromkeys([*columns, *time.columns] if time else columns)) or list(self.schema)[:1]
        chosen, narrowing = [relation.columns[name] for name in names], self._narrowing(spans, untimed)
        if narrowing == "false":
            return
        sql = f"{relation.select(chosen)} WHERE {self.slice.condition} AND ({narrowing})"
        rows = 0
        for table in relation.database.stream(
            sql, chunk_rows(sum(self.list_lengths.get(n, 1) for n in names))
        ):
            frame = to_frame(table, chosen)
            rows += frame.height
            yield frame.with_columns(times_of(frame, time)) if time else frame
        # A loader that deletes a day and inserts it again must not be caught in between.
        if narrowing == "true" and rows < self.slice.rows:
            raise DataError(f"{relation.name} lost rows while it was being read. Run again.")

    def _narrowing(self, spans: Sequence[Span] | None, untimed: bool) -> str:
        time, (first, last, exact) = self.time, self.slice.bounds
        if time is None or spans is None or self.slice.bounds == NO_TIMES:
            return "true"
        if not meets(first, last, spans) and not (untimed and (time.finer or not exact)):
            return "false"
        is_inside = first is not None and last is not None and any(a <= first and last < b for a, b in spans)
        if is_inside or time.finer:
            return "true"
        column = self.relation.columns[time.column]
        return time_filter(column, self.schema[time.column], time, spans)


def list_relation(relation: Relation, options: ListingOptions) -> Listing:
    time, columns = options.time, list(relation.columns.values())
    if time:
        require_time_columns(relation.name, relation.columns, time)
    sample = to_frame(relation.database.fetch(f"{relation.select(columns)} LIMIT {_SAMPLE_ROWS}"), columns)
    schema, lengths = dict(sample.schema), _list_lengths(sample)
    shape = blake2b(repr((relation.sql, relation.row_digest, schema)).encode(), digest_size=8).hexdigest()

    def cut() -> tuple[list[Slice], bool]:
        try:
            return slices_of(relation, sample, time), True
        except DataError:
            # A query may fail on rows that no window needs. Its parts then have no stamps.
            return slices_of(replace(relation, row_digest="0"), sample, time), False

    key = cache_key("slices", relation.name, shape, relation.state, time)
    slices, stamped = options.cache.fetch(key, cut) if relation.state else cut()
    return Listing(
        tuple(
            Part(
                relation.name,
                schema,
                own.rows,
                own.bounds.first,
                own.bounds.last,
                stamp=f"{shape}:{own.digest:x}" if stamped else None,
                exact=own.bounds.exact and time is not None,
                reader=SliceReader(relation, own, schema, lengths, time),
            )
            for own in slices
        )
    )


def _list_lengths(sample: pl.DataFrame) -> dict[str, int]:
    lengths = {}
    for values in sample.get_columns():
        if isinstance(values.dtype, pl.Array):
            lengths[values.name] = values.dtype.size
        elif isinstance(values.dtype, pl.List):
            lengths[values.name] = max([1, *values.list.len().drop_nulls()])
    return lengths
