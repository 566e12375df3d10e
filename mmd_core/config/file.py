"""Loading a config file, with errors that give the place and the nearest valid name."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mmd_core.config.monitors import AlertSettings, Config, KernelChoice, Monitor, Reference, Runner
from mmd_core.config.options import CsvOptions, DuckDBSource
from mmd_core.errors import ConfigError, suggest
from mmd_core.limits import Limits

_SECTIONS: dict[str, type[BaseModel]] = {
    "": Config,
    "monitor": Monitor,
    "reference": Reference,
    "source": DuckDBSource,
    "kernel": KernelChoice,
    "alert": AlertSettings,
    "csv": CsvOptions,
    "runner": Runner,
}
_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")


def load_config(path: str | Path) -> Config:
    file = Path(path)
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {file}: {error.strerror}. `mmd-monitor init SOURCE` writes one."
        ) from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. A config is a TOML file; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{file} is not valid TOML: {error}. Text goes in straight quotes, Windows paths in 'single' "
            "ones, and days are written 2024-01-31."
        ) from None
    if isinstance(document.get("monitor"), dict):
        document["monitor"] = [document["monitor"]]
    try:
        return Config.model_validate(document, context={"folder": file.absolute().parent})
    except ValidationError as error:
        # A misspelt key also makes its right spelling go missing, so unknown keys are told first.
        problem = min(error.errors(), key=lambda problem: problem["type"] not in _UNKNOWN_KEY)
        raise ConfigError(f"{file}: {_explain(problem, document)}") from None


def _explain(problem: ErrorDetails, document: dict[str, Any]) -> str:
    location = problem["loc"]
    keys = [step for step in location if isinstance(step, str)]
    place = ".".join(keys)
    if len(location) > 1 and location[0] == "monitor" and isinstance(location[1], int):
        entry = document["monitor"][location[1]]
        name = entry.get("name") if isinstance(entry, dict) else None
        place = ", ".join(filter(None, [f"monitor {name or location[1] + 1!r}", ".".join(keys[1:])]))
    if problem["type"] in _UNKNOWN_KEY:
        return f"{place}: unknown key. {suggest(keys[-1], _valid_keys(keys[-2] if len(keys) > 1 else ''))}"
    if problem["type"] == "missing":
        return f"{place}: this key is required; add it."
    text = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] != "value_error" and "notify" not in keys:
        text += f", not {problem['input']!r}"
    return (f"{place}: " if place else "") + text + ("" if text.endswith("?") else ".")


def _valid_keys(section: str) -> list[str]:
    if section == "limits":
        return [field.name for field in fields(Limits)]
    return [field.alias or name for name, field in _SECTIONS[section].model_fields.items()]
