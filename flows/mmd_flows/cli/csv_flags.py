"""The flags that say what a CSV file cannot say about itself."""

from typing import TYPE_CHECKING, Annotated

import typer

from mmd_core.errors import ConfigError

if TYPE_CHECKING:
    from mmd_core.config.options import CsvOptions

Separator = Annotated[str | None, typer.Option("--separator", help="CSV: the character between fields.")]
Decimal = Annotated[str | None, typer.Option("--decimal", help='CSV: the decimal mark, "." or ",".')]
Thousands = Annotated[str | None, typer.Option("--thousands", help="CSV: the mark between thousands.")]
SkipRows = Annotated[int | None, typer.Option("--skip-rows", min=0, help="CSV: lines above the header.")]
DateFormat = Annotated[str | None, typer.Option("--date-format", help="CSV: as in %d/%m/%Y.")]
Encoding = Annotated[str, typer.Option("--encoding", help="CSV: as in latin-1 or utf-16.")]
NullMarkers = Annotated[
    list[str] | None, typer.Option("--null-marker", help="CSV: text that means null. May be repeated.")
]


def csv_options(
    separator: str | None,
    decimal: str | None,
    thousands: str | None,
    skip_rows: int | None,
    date_format: str | None,
    encoding: str,
    null_markers: list[str] | None,
) -> "CsvOptions":
    from mmd_core.config.options import CsvOptions

    if decimal not in (None, ".", ","):
        raise ConfigError(f'--decimal must be "." or ",", not {decimal!r}.')
    given = {"separator": separator, "decimal": decimal, "thousands": thousands, "skip_rows": skip_rows}
    others = {"date_format": date_format, "encoding": encoding, "null_markers": null_markers or None}
    return CsvOptions.model_validate(given | others)
