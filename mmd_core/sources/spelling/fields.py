"""A block of records as columns."""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from mmd_core.sources.spelling.csv_layout import SET_SEPARATOR, FileFault, Layout
from mmd_core.sources.spelling.records import QUOTED, Block, field_pattern


def split_fields(
    block: Block, layout: Layout, places: Sequence[int], types: Sequence[pl.DataType] = ()
) -> list[pl.Series]:
    """The columns at those places, as unstripped text with empty fields as null, or else in their `types`.

    Polars is several times as fast as Arrow, but it misreads a stray quote and passes over a short row.
    """
    text, width = _tidied(block, layout), len(layout.names)
    if width > 1 and '"' not in text and layout.separator.isascii():
        schema = {str(place): dtype for place, dtype in enumerate(types or [pl.String()] * width)}
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                text.encode(),
                has_header=False,
                separator=layout.separator,
                schema=schema,
                columns=sorted(places),
            )
            if text.count(layout.separator) == frame.height * (width - 1):
                return [frame[str(place)].alias("") for place in places]
    return _split_any(block._replace(text=text), layout, places)


def _split_any(block: Block, layout: Layout, places: Sequence[int]) -> list[pl.Series]:
    text, names = block.text, [str(place) for place in range(len(layout.names))]
    # Arrow splits at one byte, so a control character stands in for a separator such as §.
    delimiter = layout.separator if layout.separator.isascii() else "\x1f"
    text, misfits = text.replace(layout.separator, delimiter), []

    def note(row: arrow_csv.InvalidRow) -> str:
        misfits.append(row)
        return "error"

    data = text.encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=len(names) > 1,
                invalid_row_handler=note,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types={names[place]: pa.string() for place in places},
                include_columns=[names[place] for place in places],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if not misfits:
            raise
        if (trimmed := _trimmed(block.text, layout)) != block.text:
            return _split_any(block._replace(text=trimmed), layout, places)
        row = misfits[0]
        line = block.first_line + text.count("\n", 0, ("\n" + text).find(f"\n{row.text}\n"))
        comparison = "more" if row.actual_columns > len(names) else "fewer"
        raise FileFault(
            f"cannot be read: line {line} has {comparison} fields than the header's {len(names)}. Correct or "
            f"delete it, put quotes around values that contain {layout.separator!r}, or set {SET_SEPARATOR}."
        ) from None
    fields = [column.alias("") for column in pl.DataFrame(table)]
    if delimiter == layout.separator:
        return fields
    return [column.str.replace_all(delimiter, layout.separator, literal=True) for column in fields]


def _trimmed(text: str, layout: Layout) -> str:
    """Without the empty fields that separators at the ends of rows make past the header's last."""
    separator, field = re.escape(layout.separator), field_pattern(layout)
    kept = rf"({field}(?:{separator}{field}){{0,{len(layout.names) - 1}}}+)"
    return re.sub(rf"{kept}(?:(?:{separator} *+)++\n|((?:{separator}{field})*+)\n)", r"\1\2\n", text)


def _tidied(block: Block, layout: Layout) -> str:
    """Rows without values become empty lines, and spaces before an opening quote go."""
    text, separator = block.text, re.escape(layout.separator)
    blank = rf'(?:[ \t\x1a{separator}]|""(?=[{separator}\n]))++(?=\n)'
    if block.is_plain and not re.match(blank, text) and not re.search(rf"\n{blank}", text):
        return text
    pad = "" if layout.separator == " " else " *+"
    return re.sub(rf"(?<![^\n]){blank}|(?<![^{separator}\n]){pad}({QUOTED})", r"\1", text)
