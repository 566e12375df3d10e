"""A proposal as commented TOML, in which no name from the data can end a string or a comment."""

import os
import textwrap
from collections.abc import Iterable
from pathlib import Path

from mmd_core.batches.columns import Feature
from mmd_core.config.options import Source
from mmd_core.config.sources import local_path
from mmd_core.errors import ConfigError
from mmd_core.limits import Limits
from mmd_core.tools.proposing.proposal import Proposal

_SCHEDULES = {"hour": "15 * * * *", "day": "0 6 * * *", "week": "0 6 * * 1", "month": "0 6 1 * *"}


def config_text(proposal: Proposal, folder: Path) -> str:
    """The config for a file in `folder`."""
    monitor, survey = proposal.monitor, proposal.survey

    def key(name: str, value: str) -> list[str]:
        guess = proposal.guesses.get(name)
        return [*(_comment(f"Guessed: {guess}") if guess else []), f"{name} = {value}"]

    lines = [
        "# Paths start from this file's folder. After an edit, check it with `mmd-monitor validate`.",
        f"warehouse = {_value(_warehouse(monitor.source, folder))}",
        "",
        "[[monitor]]",
        f"name = {_value(monitor.name)}",
        f"source = {_source(monitor.source, folder)}",
    ]
    for name in ("time_column", "time_format", "time_unit", "timezone", "window"):
        if (value := getattr(monitor, name)) is not None:
            lines += key(name, _value(value))
    lines += key(
        "reference", f"{{ from = {monitor.reference.first}, through = {monitor.reference.through} }}"
    )
    lines += ["", "features = ["]
    lines += [
        f"    {_value(own.name)},  # {_visible(feature_use(own, monitor.categorical))}"
        for own in survey.features
    ]
    lines += ["]", *(key("categorical", _value(monitor.categorical)) if monitor.categorical else [])]
    lines += [f"exclude = {_value(monitor.exclude)}"] if monitor.exclude else []
    lines += [
        "",
        "# Left out:",
        *(f"#   {_value(name)}: {_visible(why)}" for name, why in survey.left_out.items()),
    ]
    for advice in proposal.units:
        lines += ["", *_comment(advice.reason)]
        lines += [f"{'' if advice.applied else '# '}{advice.key} = {_value(advice.value)}"]
    lines += [
        "",
        "# Columns whose values are each checked apart, beside the whole:",
        "# segments = []",
        "",
        "# When `mmd-monitor serve` runs the checks, as a cron line in the monitor's zone:",
        f'# schedule = "{_SCHEDULES[monitor.window]}"',
        "",
        "[monitor.alert]",
        '# sensitivity = "medium"  # or "low", "high"',
        '# notify = ["SLACK_URL"]  # environment variables that hold Apprise URLs',
    ]
    lines += _table("monitor.csv", monitor.csv.model_dump(exclude_defaults=True))
    sizes = {"features": len(survey.features), "embedding_width": max(own.width for own in survey.features)}
    lines += _table("limits", {name: size for name, size in sizes.items() if size > getattr(Limits(), name)})
    return "\n".join(lines) + "\n"


def feature_use(feature: Feature, categorical: Iterable[str]) -> str:
    return f"{'category' if feature.name in categorical else feature.kind} ({feature.type_name})"


def _table(name: str, keys: dict[str, int]) -> list[str]:
    return ["", f"[{name}]", *(f"{key} = {_value(value)}" for key, value in keys.items())] if keys else []


def _value(value: str | int | tuple[str, ...]) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, int):
        return str(value)
    if any("\ud800" <= character <= "\udfff" for character in value):
        raise ConfigError(f"{value!r} is not UTF-8 text, which a config needs. Rename it.")
    return '"' + _visible(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _visible(text: str) -> str:
    """Line ends and all else that cannot be seen become TOML escapes."""
    short = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return "".join(
        character if character.isprintable() else short.get(character, f"\\U{ord(character):08X}")
        for character in text
    )


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(_visible(text), 106, break_on_hyphens=False)]


def _source(source: Source, folder: Path) -> str:
    if isinstance(source, str):
        return _value(_path_from(folder, source) if local_path(source) else source)
    keys = source.model_dump(exclude_none=True)
    if path := local_path(source):
        keys[next(iter(keys))] = _path_from(folder, path)
    return "{ " + ", ".join(f"{key} = {_value(value)}" for key, value in keys.items()) + " }"


def _path_from(folder: Path, path: str) -> str:
    """Relative, unless the two share nothing but the root."""
    whole, start = Path(path).absolute(), folder.resolve()
    # Links stay as they are, so that one such as `latest` is followed anew by each run.
    whole = whole.resolve() if ".." in whole.parts else whole
    if whole.parts[:2] != start.parts[:2]:
        return whole.as_posix()
    relative = Path(os.path.relpath(whole, start)).as_posix()
    return whole.as_posix() if relative.startswith("~") else relative


def _warehouse(source: Source, folder: Path) -> str:
    usual = (folder / "drift.duckdb").resolve()
    path = local_path(source)
    # Inside a source, only names that start with an underscore are safe from being read as data.
    return "_drift.duckdb" if path and usual.is_relative_to(Path(path).resolve()) else usual.name
