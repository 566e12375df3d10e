"""A delimited file's text, in blocks of whole records."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple, TextIO

from mmd_core.config.options import CsvOptions
from mmd_core.errors import ConfigError
from mmd_core.sources.spelling.csv_layout import FileFault, Layout

SET_ENCODING = '`encoding` under [monitor.csv] (--encoding), as in "cp1252" or "utf-16"'
BLOCK_CHARACTERS = 12_000_000
_LONGEST_RECORD = 2_000_000
_HEAD_LINES = 200
QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
# Tables pack 3 to 30 times, and gzip can pack 1,030 times. A small file is harmless however it packs.
_MOST_EXPANSION, _HARMLESS_BYTES = 250, 32_000_000


class Block(NamedTuple):
    """`is_plain` says that no opening quote has spaces before it."""

    first_line: int
    text: str
    is_plain: bool = True


def require_modest_expansion(packed: BinaryIO) -> None:
    expanded = 0
    with gzip.open(packed) as stream:
        while piece := stream.read(2**22):
            expanded += len(piece)
            if expanded > max(_HARMLESS_BYTES, _MOST_EXPANSION * packed.tell()):
                raise FileFault(
                    f"expands past the limit of {_MOST_EXPANSION} times its packed size. If it really is a "
                    "table, unpack it or save it as Parquet."
                )
    packed.seek(0)


def decoded(stream: BinaryIO, is_packed: bool, csv: CsvOptions) -> TextIO:
    """With every kind of line end as a newline."""
    try:
        encoding = "utf-8-sig" if codecs.lookup(csv.encoding).name == "utf-8" else csv.encoding
        return io.TextIOWrapper(gzip.open(stream) if is_packed else stream, encoding)
    except LookupError:
        raise ConfigError(f"{csv.encoding!r} is not a text encoding. Set {SET_ENCODING}.") from None


def head_lines(text: TextIO, csv: CsvOptions) -> list[str]:
    """Enough lines to find the layout in."""
    lines: list[str] = []
    room = _LONGEST_RECORD
    while len(lines) < _HEAD_LINES + (csv.skip_rows or 0) and (room > 0 or len(lines) < 3):
        if not (line := text.readline(_LONGEST_RECORD + 1)):
            break
        if len(line) > _LONGEST_RECORD:
            raise _too_long(len(lines) + 1)
        lines.append(line)
        room -= len(line)
    # In UTF-16 every other byte of plain text is NUL.
    if lines and len(lines[0]) <= 3 * lines[0].count("\0") < 2 * len(lines[0]):
        raise UnicodeError
    _refuse_nul(Block(1, "".join(lines)))
    return lines


def blocks(text: TextIO, layout: Layout, head: Sequence[str]) -> Iterator[Block]:
    """The rows below the header. `head` holds the lines that were taken from `text` already."""
    separator, field = re.escape(layout.separator), field_pattern(layout)
    records = re.compile(rf'(?:[^"\n]*+\n|{field}(?:{separator}{field})*+\n)*+')
    # What programs write is told at a tenth of the cost, by going from quote to quote.
    plain = re.compile(
        rf'(?:[^"]*+(?:(?<![^{separator}\n]){QUOTED}(?=[{separator}\n])|(?<=[^ {separator}\n])"))*+[^"]*+'
    )
    line, rest, is_last = layout.lines_before_data + 1, "".join(head[layout.lines_before_data :]), False
    while not is_last:
        piece = text.read(BLOCK_CHARACTERS)
        rest, is_last = rest + piece, len(piece) < BLOCK_CHARACTERS
        rest = rest.rstrip(" \n\x1a") + "\n" if is_last else rest
        _refuse_nul(Block(line, rest))
        end = rest.rfind("\n") + 1
        is_plain = '"' not in rest or bool(plain.fullmatch(rest, 0, end))
        if not is_plain and (whole := records.match(rest)):
            end = whole.end()
        block, rest = Block(line, rest[:end], is_plain), rest[end:]
        line += block.text.count("\n")
        if rest and (is_last or len(rest) > _LONGEST_RECORD):
            raise _open_quote(line) if "\n" in rest else _too_long(line)
        if block.text and not block.text.isspace():
            yield block


def field_pattern(layout: Layout) -> str:
    """A quote counts only at the start of a field, so that 5" disk is plain text."""
    pad = "" if layout.separator == " " else " *+"
    return rf'(?:{pad}{QUOTED}{pad}|(?!{pad}")[^{re.escape(layout.separator)}\n]*+)'


def _refuse_nul(block: Block) -> None:
    if (place := block.text.find("\0")) >= 0:
        line = block.first_line + block.text.count("\n", 0, place)
        raise FileFault(
            f"has a NUL byte (0x00) on line {line}, as a write that was cut short can leave. "
            "Remove the byte, or export the file again."
        )


def _open_quote(line: int) -> FileFault:
    return FileFault(
        f"cannot be read: line {line} has a quote that is not closed. Close it, and write a quote within a "
        'value as "".'
    )


def _too_long(line: int) -> FileFault:
    return FileFault(
        f"cannot be read: line {line} is longer than the limit of {_LONGEST_RECORD:,} characters. "
        "Save the table as Parquet."
    )
