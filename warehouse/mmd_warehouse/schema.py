"""The warehouse format: its numbered migrations, its views and the comments on both."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from mmd_core.errors import WarehouseError

MIGRATIONS = [
    file.read_text(encoding="utf-8") for file in sorted((Path(__file__).parent / "migrations").glob("*.sql"))
]
VIEWS = (Path(__file__).parent / "views.sql").read_text(encoding="utf-8")

_OBJECT_LINE = re.compile(r"(?:CREATE (?:OR REPLACE )?(?:TABLE|VIEW)|ALTER TABLE) (\w+)")
_CREATED = re.compile(r"^CREATE (?:OR REPLACE )?(?:TABLE|VIEW) (\w+)", re.MULTILINE)
_RELEASED_VIEWS = {
    1: "checks runs feature_drift aggregate_parts aggregates incidents",
    7: "checks runs feature_drift signals aggregate_parts aggregates decisions incident_windows "
    "alert_causes incident_causes incidents undelivered performance feature_harm drift_findings "
    "drift_slices drift_mix",
}
_TABLE_COLUMN = re.compile(r"\s+(?:ADD COLUMN )?(\w+) ([A-Z]+)(\[])?( NOT NULL)?[,;]?$")
_VIEW_COLUMN = re.compile(r".*\bAS (\w+),?\s*$")


class Column(NamedTuple):
    name: str
    type_name: str
    is_list: bool
    is_required: bool


def current_format() -> int:
    return len(MIGRATIONS)


def product_tables() -> set[str]:
    """Users may keep tables of their own beside these."""
    return set(table_columns(current_format()))


@cache
def table_columns(format_number: int) -> dict[str, list[Column]]:
    """Read from the migrations, as running them to ask DuckDB would take a tenth of a small run."""
    tables: dict[str, list[Column]] = {}
    for statement in re.sub(r" ?-- .*", "", "\n".join(MIGRATIONS[:format_number])).split(";"):
        first, *lines = statement.strip().split("\n")
        if opening := _OBJECT_LINE.match(first):
            found = filter(None, map(_TABLE_COLUMN.match, lines))
            columns = [Column(it[1], it[2], is_list=bool(it[3]), is_required=bool(it[4])) for it in found]
            tables.setdefault(opening[1], []).extend(columns)
    return tables


def literal(text: object) -> str:
    """Quote text for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def stored_format(connection: DuckDBPyConnection, path: Path) -> int:
    """The format of the file attached as `warehouse`; 0 for a database with nothing in it."""
    try:
        latest = connection.execute(
            "SELECT format, release FROM warehouse.main.warehouse_versions ORDER BY format DESC LIMIT 1"
        ).fetchone()
    except (duckdb.CatalogException, duckdb.BinderException):
        latest = None
    if latest:
        refuse_newer(path, *latest)
        return int(latest[0])
    if connection.execute("FROM information_schema.tables WHERE table_catalog = 'warehouse'").fetchone():
        raise WarehouseError(
            f"{path} is a DuckDB database, but not an mmd-monitor warehouse. "
            "Set `warehouse` in the config to a file of its own."
        )
    return 0


def refuse_newer(path: Path, number: int, release: str) -> None:
    if number > current_format():
        raise WarehouseError(
            f"{path} has warehouse format {number}, written by mmd-monitor {release}. This is mmd-monitor "
            f"{version('mmd-monitor')}, which reads formats up to {current_format()}. Upgrade mmd-monitor."
        )


def migrate(connection: DuckDBPyConnection, found: int) -> None:
    """Bring the tables of the schema in use from format `found` to the current one."""
    if 0 < found < current_format():
        _rename_users_objects(connection, found)
    for number, script in enumerate(MIGRATIONS[found:], start=found + 1):
        connection.execute(script)
        connection.execute(
            f"INSERT INTO warehouse_versions VALUES ({number}, {literal(version('mmd-monitor'))}, now())"
        )


def repeat_row_migrations(connection: DuckDBPyConnection, since: int) -> None:
    """For rows that were committed under the format `since`, and have come in after its migrations."""
    for script in MIGRATIONS[since:]:
        if script.startswith("-- Rows only."):
            connection.execute(script)


def _rename_users_objects(connection: DuckDBPyConnection, found: int) -> None:
    """A user's own table or view keeps its rows when the product comes to need its name."""
    ours = {
        *_CREATED.findall("\n".join(MIGRATIONS[:found])),
        *(_RELEASED_VIEWS.get(found, "").split() or _CREATED.findall(VIEWS)),
    }
    needed = set(_CREATED.findall("\n".join([*MIGRATIONS, VIEWS]))) - ours
    present = dict(
        connection.execute(
            "SELECT lower(table_name), table_type FROM information_schema.tables "
            "WHERE table_catalog = current_database() AND table_schema = 'main'"
        ).fetchall()
    )
    for name in sorted(needed & present.keys()):
        free = next(own for copies in count(1) if (own := "user_" * copies + name) not in present)
        connection.execute(f"ALTER {'VIEW' if present[name] == 'VIEW' else 'TABLE'} {name} RENAME TO {free}")


def lacks_a_view(connection: DuckDBPyConnection) -> bool:
    laid = connection.execute("SELECT view_name FROM duckdb_views() WHERE database_name = current_database()")
    return not {name for (name,) in laid.fetchall()}.issuperset(_CREATED.findall(VIEWS))


def lay_views(connection: DuckDBPyConnection) -> None:
    connection.execute(VIEWS)


def write_comments(connection: DuckDBPyConnection) -> None:
    """Store the scripts' trailing comments as the COMMENT of each table, view and column."""
    on_tables = dict(_trailing_comments("\n".join(MIGRATIONS), _TABLE_COLUMN))
    on_views = dict(_trailing_comments(VIEWS, _VIEW_COLUMN))
    statements = [
        f"COMMENT ON COLUMN {table}.{column} IS {literal(text)}"
        if column
        else f"COMMENT ON TABLE {table} IS {literal(text)}"
        for (table, column), text in on_tables.items()
    ]
    for view in [view for view, column in on_views if not column]:
        statements.append(f"COMMENT ON VIEW {view} IS {literal(on_views[view, ''])}")
        for column, *_ in connection.execute(f"DESCRIBE {view}").fetchall():
            text = on_views.get((view, column)) or _inherited(view, column, on_tables | on_views)
            statements.append(f"COMMENT ON COLUMN {view}.{column} IS {literal(text)}")
    connection.execute(";".join(statements))


def _inherited(view: str, column: str, comments: dict[tuple[str, str], str]) -> str:
    """Names such as mmd2 and status recur, so the first table that the view reads is asked first."""
    sources = _sources(view)
    holders = [holder for holder, name in comments if name == column]
    holders.sort(key=lambda holder: sources.index(holder) if holder in sources else len(sources))
    return comments[holders[0], column]


@cache
def _sources(view: str) -> list[str]:
    body = VIEWS.partition(f"VIEW {view} AS")[2].partition("\nCREATE")[0]
    return re.findall(r"\b(?:FROM|JOIN) (\w+)", body)


def _trailing_comments(script: str, column_pattern: re.Pattern[str]) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield ((table or view, column or ""), comment)."""
    holder = ""
    for line in script.splitlines():
        code, _, comment = line.partition(" -- ")
        if opening := _OBJECT_LINE.match(code):
            holder = opening[1]
            if comment:
                yield (holder, ""), comment
        elif comment and (column := column_pattern.match(code)):
            yield (holder, column[1]), comment
