"""The product's frozen values as bytes and back, without pickle: reading a file can run no code."""

import json
import math
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import date
from functools import cache
from importlib import import_module
from io import BytesIO
from typing import IO, Any

import numpy as np
import polars as pl
from pydantic import BaseModel

_PLAIN = (str, int, float, bool, type(None))
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "frozenset": frozenset, "set": set}
_MAPPINGS: dict[str, Callable[[Any], Any]] = {"dict": dict, "Counter": lambda pairs: Counter(dict(pairs))}
_ALIGNMENT = 8


def pack(value: object, file: IO[bytes]) -> None:
    """A zip archive, for its checksums, of the value's structure in JSON and of its arrays' bytes."""
    arrays = BytesIO()

    def placed(content: bytes) -> list[int]:
        start = arrays.tell()
        arrays.writelines((content, bytes(-len(content) % _ALIGNMENT)))
        return [start, len(content)]

    @cache  # thousands of files have one schema
    def placed_schema(names: tuple[str, ...], dtypes: tuple[pl.DataType, ...]) -> list[int]:
        # Quoted, since Polars would make up a name for a blank one.
        empty = pl.DataFrame(schema=dict(zip(map(json.dumps, names), dtypes, strict=True)))
        return placed(empty.write_ipc_stream(None).getvalue())

    def described(item: Any) -> Any:
        kind: Any = type(item)
        if kind in _PLAIN:
            return item
        if isinstance(item, np.generic):
            return item.item()
        if kind is np.ndarray and not item.dtype.hasobject:
            # Sums over an array round by its order in memory, and the cache may not change the last digit.
            order = "F" if np.isfortran(item) else "C"
            return {"array": [item.dtype.str, item.shape, order, placed(item.tobytes("A"))[0]]}
        if kind is bytes:
            return {"bytes": placed(item)}
        if isinstance(item, pl.DataType):
            return {"dtype": placed_schema(("",), (item,))}
        if kind is dict and item and all(isinstance(own, pl.DataType) for own in item.values()):
            return {"schema": placed_schema(tuple(item), tuple(item.values()))}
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

    # Closed here, as a function that calls itself keeps its variables until the garbage is collected.
    with arrays, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("structure", json.dumps(described(value), separators=(",", ":")))
        archive.writestr("arrays", arrays.getvalue())


def unpack(file: IO[bytes]) -> Any:
    with zipfile.ZipFile(file) as archive:
        structure, arrays = archive.read("structure"), archive.read("arrays")

    @cache
    def schema_at(start: int, length: int) -> dict[str, pl.DataType]:
        stored = pl.read_ipc_stream(arrays[start : start + length]).schema
        return {json.loads(name): dtype for name, dtype in stored.items()}

    def rebuilt(entry: dict[str, Any]) -> Any:
        ((tag, content),) = entry.items()
        if tag == "array":
            dtype, shape, order, offset = content
            # A copy fits the gap that it left in the heap, which the whole entry would not.
            return np.frombuffer(arrays, dtype, math.prod(shape), offset).copy().reshape(shape, order=order)
        if tag == "bytes":
            return arrays[content[0] : sum(content)]
        if tag == "dtype":
            return schema_at(*content)[""]
        if tag == "schema":
            return schema_at(*content)
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](content)
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](zip(*content, strict=True))
        if tag == "date":
            return date.fromordinal(content)
        kind = _kind(tag)
        return kind(**dict(zip(_fields(kind), content, strict=True)))

    return json.loads(structure, object_hook=rebuilt)


@cache
def _kind(tag: str) -> Any:
    module, name = tag.split(":")
    if not module.startswith("mmd_core."):
        raise TypeError(f"{tag} is not one of the product's values")
    return getattr(import_module(module), name)


@cache
def _fields(kind: Any) -> list[str]:
    if isinstance(kind, type) and kind.__module__.startswith("mmd_core."):
        if is_dataclass(kind):
            return [field.name for field in fields(kind) if field.init]
        if issubclass(kind, BaseModel):
            return list(kind.model_fields)
        if issubclass(kind, tuple):
            return list(getattr(kind, "_fields", ()))
    raise TypeError(f"{kind} is not one of the product's values")
