"""A table's values as text and as JSON."""

import json
import math
from datetime import date, time
from decimal import Decimal
from typing import Any


def cell_text(value: Any) -> str:
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(json_value(value), ensure_ascii=False)
    return "" if value is None else str(value)


def json_value(value: Any) -> Any:
    """The value in JSON's types, which have no NaN or infinity."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)
