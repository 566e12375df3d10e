"""`[defaults]`: keys that every monitor takes unless it sets its own."""

from collections.abc import Mapping, Sequence
from typing import Any

# Tables of separate settings, and how many levels of them are merged. Any other table is one choice, such
# as a kind of reference, and a monitor's own replaces it whole.
_MERGED_LEVELS = {"alert": 1, "csv": 1, "model": 1, "expect": 2}
# A monitor may have only one of these, so its own replaces whichever is the default.
_UNITS = {"cluster_column", "pair_column", "time_block"}


def with_defaults(monitor: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    own_unit = any(monitor.get(key) for key in _UNITS)
    offered = {key: value for key, value in defaults.items() if not (own_unit and key in _UNITS - {*monitor})}
    return _merged(monitor, offered, _MERGED_LEVELS)


def _merged(own: Mapping[str, Any], defaults: Mapping[str, Any], levels: Mapping[str, int]) -> dict[str, Any]:
    merged = {**defaults, **own}
    for key in own.keys() & defaults.keys():
        # TOML has no null, so `false` is how to go without a default.
        if own[key] is False and not isinstance(defaults[key], bool):
            del merged[key]
        elif levels.get(key) and isinstance(own[key], dict) and isinstance(defaults[key], dict):
            merged[key] = _merged(own[key], defaults[key], dict.fromkeys(own[key], levels[key] - 1))
    return merged


def is_inherited(keys: Sequence[str], monitor: Any, defaults: Any) -> bool:
    """Whether what stands at these nested keys came from the defaults and not from the monitor itself."""
    if not (keys and isinstance(monitor, dict) and isinstance(defaults, dict) and keys[0] in defaults):
        return False
    return keys[0] not in monitor or is_inherited(keys[1:], monitor[keys[0]], defaults[keys[0]])
