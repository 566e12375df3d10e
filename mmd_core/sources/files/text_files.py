"""CSV and TSV files as parts. They have no footer, so each is parsed whole and kept for a while."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import polars as pl
from pyarrow import fs

from mmd_core.config.options import CsvOptions, TimeOptions
from mmd_core.errors import DataError
from mmd_core.sources.files.listing import DataFile
from mmd_core.sources.files.storage import S3, locate, reading
from mmd_core.sources.parts import TIME, Part, Span, chunk_rows
from mmd_core.sources.spelling.delimited import read_delimited
from mmd_core.sources.time.bounds import UNKNOWN, bounds_of
from mmd_core.sources.time.times import to_utc

# Without it, tasks that start together would each parse the same file.
_parsing = Lock()


@dataclass(frozen=True)
class TextReader:
    file: DataFile
    time: TimeOptions | None
    csv: CsvOptions
    as_text: frozenset[str]
    spellings: tuple[str, ...]

    def frame(self) -> pl.DataFrame:
        with _parsing:
            return _parse(self)

    def chunks(
        self, columns: Sequence[str], spans: Sequence[Span] | None, untimed: bool
    ) -> Iterator[pl.DataFrame]:
        frame = self.frame()
        if not set(columns) <= set(frame.columns):
            raise DataError(f"{self.file.path} changed while it was being read. Run again.")
        yield from frame.iter_slices(chunk_rows(len(columns) + 1))


def text_part(
    file: DataFile,
    time: TimeOptions | None,
    csv: CsvOptions,
    as_text: Collection[str],
    spellings: Sequence[str],
) -> Part:
    spelt_out = [time.column] if time and time.format else []
    reader = TextReader(
        file,
        time,
        csv,
        frozenset([*as_text, *spelt_out]),
        (*([time.column] if time else []), *as_text, *spellings),
    )
    frame = reader.frame()
    first, last, exact = bounds_of(frame[TIME]) if TIME in frame.schema else UNKNOWN
    schema = {name: dtype for name, dtype in frame.schema.items() if name != TIME}
    return Part(file.path, schema, frame.height, first, last, exact=exact, reader=reader)


@lru_cache(maxsize=8)
def _parse(reader: TextReader) -> pl.DataFrame:
    """Cached by the file's path, size and time of change, and by the options."""
    file, time = reader.file, reader.time
    with reading(file.path):
        if file.path.startswith(S3):
            filesystem, path = locate(file.path)
            with TemporaryDirectory() as folder:
                copy = Path(folder, file.name)
                fs.copy_files(path, str(copy), filesystem, fs.LocalFileSystem())
                try:
                    frame = read_delimited(copy, reader.csv, reader.as_text, reader.spellings)
                except DataError as error:
                    raise type(error)(str(error).replace(str(copy), file.path)) from error
        else:
            frame = read_delimited(Path(file.path), reader.csv, reader.as_text, reader.spellings)
        if time and time.column in frame.schema:
            # As a whole, because one day's dates may not show which number is the month.
            return frame.with_columns(to_utc(frame[time.column], time).alias(TIME))
        return frame
