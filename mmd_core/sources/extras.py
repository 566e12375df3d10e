"""The libraries that only some sources need."""

from importlib import import_module
from types import ModuleType

from mmd_core.errors import ConfigError


def import_extra(module: str, extra: str, what: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise ConfigError(f'Reading {what} needs an extra: pip install "mmd-monitor[{extra}]"') from None
