"""CSV and TSV files, read by DuckDB as text and then typed column by column."""

import codecs
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import duckdb
import polars as pl

from mmd_core.config.options import CsvOptions
from mmd_core.errors import ConfigError, DataError
from mmd_core.sources.spelling.csv_layout import INDEX_NAME, SET_SEPARATOR, Layout, find_layout
from mmd_core.sources.spelling.null_markers import present_categories, present_values
from mmd_core.sources.spelling.text_numbers import evident_mark, exact_numbers

_LAYOUT_LINES = 200
_DUCKDB_LINE_BYTES = 2_000_000
_SET_ENCODING = '`encoding` under [monitor.csv] (--encoding), as in "cp1252" or "utf-16"'
_READ = """
    SELECT * FROM read_csv(
        $path, columns = $columns, delim = $separator, max_line_size = $line_bytes,
        quote = '"', escape = '"', header = false, auto_detect = false, strict_mode = true,
        hive_partitioning = false
    )
"""


def is_delimited(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".txt", ".tab"))


def read_delimited(
    path: Path, csv: CsvOptions, as_text: Collection[str] = (), spellings: Sequence[str] = ()
) -> pl.DataFrame:
    """The file's table, with numbers and Booleans typed. Other columns and those in `as_text` are String.

    A header that differs from one of `spellings` only in letter case is read as that name.
    """
    with TemporaryDirectory(prefix="mmd-csv-") as folder:
        rows = Path(folder) / "rows.csv"
        layout = _copy_rows(path, rows, csv)
        text = _named(_read_rows(rows, layout, path), layout, path)
    folded = Counter(name.casefold() for name in text.columns)
    wanted = {name.casefold(): name for name in reversed(spellings) if folded[name.casefold()] == 1}
    text = text.rename({name: wanted.get(name.casefold(), name) for name in text.columns})
    _refuse_totals(text, path)
    marks = {evident_mark(column.head(1000), csv) for column in text if column.name not in as_text} - {None}
    usual_mark = marks.pop() if len(marks) == 1 else None
    columns = [
        _codes(column, csv) if column.name in as_text else _typed(column, csv, usual_mark) for column in text
    ]
    return pl.DataFrame(dict(zip(text.columns, columns, strict=True)))


def _codes(column: pl.Series, csv: CsvOptions) -> pl.Series:
    """As typed, but for what is the writer's doing: True for true, and pandas' 7.0 for 7 beside a null."""
    text = present_categories(column, csv).str.replace(r"^(0|-?[1-9]\d*)\.0$", "$1")
    lower = text.str.to_lowercase()
    return lower if lower.is_in(["true", "false"]).all() else text


def _copy_rows(path: Path, copy: Path, csv: CsvOptions) -> Layout:
    """Write the data rows as UTF-8 with one kind of line end, which DuckDB's strict mode needs."""
    try:
        encoding = "utf-8-sig" if codecs.lookup(csv.encoding).name == "utf-8" else csv.encoding
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=encoding) as lines, copy.open("w", encoding="utf-8") as target:
            head = list(islice(lines, _LAYOUT_LINES + (csv.skip_rows or 0)))
            if any("\0" in line for line in head[:2]):
                raise UnicodeError
            layout = find_layout(head, csv, str(path))
            _write_rows(chain(head[layout.lines_before_data :], lines), layout, target)
    except UnicodeError:
        raise DataError(
            f"{path} is not {csv.encoding} text. Save it as UTF-8, or set {_SET_ENCODING}."
        ) from None
    except LookupError:
        raise ConfigError(f"{csv.encoding!r} is not a text encoding. Set {_SET_ENCODING}.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read ({cause}). Check the file, or export it again.") from None
    return layout


def _write_rows(lines: Iterable[str], layout: Layout, target: TextIO) -> None:
    """Rows without values become empty lines, which DuckDB skips but counts in its messages."""
    filler = " \t\n\x1a" + layout.separator
    in_quotes, empty_lines = False, 0
    for line in lines:
        if not in_quotes and not line.lstrip(filler):
            empty_lines += 1
            continue
        # Held back until a row follows: in a table of one column an empty line is a null, unless at the end.
        target.write("\n" * empty_lines + line)
        in_quotes, empty_lines = in_quotes != line.count('"') % 2, 0


def _read_rows(rows: Path, layout: Layout, path: Path) -> pl.DataFrame:
    columns = {f"c{place}": "VARCHAR" for place in range(len(layout.names))}
    parameters = {"path": str(rows), "columns": columns, "separator": layout.separator}
    spill = str(rows.parent / "spill")
    try:
        with duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": spill}
        ) as connection:
            connection.execute("SET enable_progress_bar = false")
            return connection.sql(_READ, params=parameters | {"line_bytes": _DUCKDB_LINE_BYTES}).pl()
    except duckdb.Error as error:
        raise DataError(f"{path} cannot be read: {_fault(str(error), layout)}.") from None


def _fault(message: str, layout: Layout) -> str:
    number = re.search(r"Error on Line: (\d+)", message)
    line = f"line {int(number[1]) + layout.lines_before_data}" if number else "a line"
    if fields := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        comparison = "more" if int(fields[2]) > int(fields[1]) else "fewer"
        return (
            f"{line} has {comparison} fields than the header's {fields[1]}. Correct or delete it, put quotes "
            f"around values that contain {layout.separator!r}, or set {SET_SEPARATOR}"
        )
    if "Maximum line size" in message:
        return f"{line} is longer than {_DUCKDB_LINE_BYTES:,} bytes. Close its quote, or use Parquet"
    if "unterminated quote" in message or "invalid state" in message:
        return f'{line} has a quote that is not closed. Close it, and write a quote within a value as ""'
    return message.splitlines()[0]


def _named(text: pl.DataFrame, layout: Layout, path: Path) -> pl.DataFrame:
    text = text.select(pl.all().str.strip_chars().replace("", None))
    if text.width > 1:
        text = text.filter(pl.any_horizontal(pl.all().is_not_null()))
    if layout.implied_index and text.to_series().is_duplicated().any():
        raise DataError(
            f"{path} has rows with one field more than its header, and the first is not an index: its "
            f"values repeat. Name every column, and quote values that contain {layout.separator!r}."
        )
    columns = []
    for place, (name, column) in enumerate(zip(layout.names, text, strict=True), 1):
        if not name and column.count():
            name = INDEX_NAME if place == 1 else f"column_{place}"
            while name in layout.names:
                name += "_"
        if name:
            columns.append(column.alias(name))
    return pl.DataFrame(columns)


def _refuse_totals(text: pl.DataFrame, path: Path) -> None:
    """A spreadsheet's last row of sums would pass for an outlier in every column."""
    label = next((column for column in text if text.height > 2 and column[-1]), None)
    is_total = label is not None and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", label[-1])
    if label is not None and is_total and (label.alias("") == label[-1]).sum() == 1:
        raise DataError(
            f"{path} ends with a row of totals ({label[-1]!r}), which is not data. Delete that row."
        )


def _typed(column: pl.Series, csv: CsvOptions, usual_mark: str | None) -> pl.Series:
    # An unreadable number matters only if its column is monitored, which the caller knows.
    with suppress(DataError):
        if (numbers := exact_numbers(column, csv, usual_mark)) is not None:
            return numbers
    categories = present_categories(column, csv)
    if not categories.count():
        # No type, so that an empty column agrees with whatever other files hold.
        return pl.Series(dtype=pl.Null).extend_constant(None, column.len())
    words = present_values(categories, csv).str.to_lowercase()
    return words == "true" if words.count() and words.is_in(["true", "false"]).all() else categories
