"""The product's frozen values as bytes and back, without pickle: reading a file can run no code."""

import json
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import date
from importlib import import_module
from typing import IO, Any

import numpy as np
from pydantic import BaseModel

_PLAIN = (str, int, float, bool, type(None))
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "frozenset": frozenset, "set": set}
_MAPPINGS: dict[str, Callable[[Any], Any]] = {"dict": dict, "Counter": lambda pairs: Counter(dict(pairs))}
_ALIGNMENT = 8


def pack(value: object, file: IO[bytes]) -> None:
    """A zip archive, for its checksums, of the value's structure in JSON and of its arrays' bytes."""
    arrays: list[bytes] = []
    offset = 0

    def described(item: Any) -> Any:
        nonlocal offset
        kind = type(item)
        if kind in _PLAIN:
            return item
        if isinstance(item, np.generic):
            return item.item()
        if kind is np.ndarray and not item.dtype.hasobject:
            place = [item.dtype.str, item.shape, offset]
            arrays.extend((item.tobytes(), bytes(-item.nbytes % _ALIGNMENT)))
            offset += item.nbytes + len(arrays[-1])
            return {"array": place}
        if kind is list:
            return [own if type(own) in _PLAIN else described(own) for own in item]
        if kind.__name__ in _COLLECTIONS:
            return {kind.__name__: described(list(item))}
        if kind.__name__ in _MAPPINGS:
            return {kind.__name__: [described(list(item)), described(list(item.values()))]}
        if kind is date:
            return {"date": item.toordinal()}
        return {
            f"{kind.__module__}:{kind.__name__}": described([getattr(item, own) for own in _fields(kind)])
        }

    structure = json.dumps(described(value), separators=(",", ":"))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("structure", structure)
        archive.writestr("arrays", b"".join(arrays))


def unpack(file: IO[bytes]) -> Any:
    """Its arrays are read-only."""
    with zipfile.ZipFile(file) as archive:
        structure, arrays = archive.read("structure"), archive.read("arrays")

    def rebuilt(entry: dict[str, Any]) -> Any:
        ((tag, content),) = entry.items()
        if tag == "array":
            dtype, shape, offset = content
            return np.frombuffer(arrays, dtype, int(np.prod(shape)), offset).reshape(shape)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](content)
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](zip(*content, strict=True))
        if tag == "date":
            return date.fromordinal(content)
        module, name = tag.split(":")
        if not module.startswith("mmd_core."):
            raise TypeError(f"{tag} is not one of the product's values")
        kind = getattr(import_module(module), name)
        return kind(**dict(zip(_fields(kind), content, strict=True)))

    return json.loads(structure, object_hook=rebuilt)


def _fields(kind: Any) -> list[str]:
    if isinstance(kind, type) and kind.__module__.startswith("mmd_core."):
        if is_dataclass(kind):
            return [field.name for field in fields(kind) if field.init]
        if issubclass(kind, BaseModel):
            return list(kind.model_fields)
        if issubclass(kind, tuple):
            return list(getattr(kind, "_fields", ()))
    raise TypeError(f"{kind} is not one of the product's values")
