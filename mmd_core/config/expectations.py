"""Hard rules for a column, from `[monitor.expect.COLUMN]`."""

from datetime import date
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from mmd_core.config.options import Section


class Expectation(Section):
    """Nulls break no rule but `max_nulls`, which is a share of the rows."""

    min: float | None = None
    max: float | None = None
    max_nulls: float | None = Field(default=None, ge=0, le=1)
    values: tuple[str, ...] | None = Field(default=None, min_length=1)
    unique: bool = False

    @field_validator("values", mode="before")
    @classmethod
    def _as_categories(cls, values: Any) -> Any:
        """Spelt as a column's categories are, so that 7, 7.0 and "7" are one value."""
        listed = values if isinstance(values, list | tuple) else [values]
        return None if values is None else [_category(value) for value in listed]

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"`min` ({self.min:g}) is above `max` ({self.max:g}); swap them")
        return self


def _category(value: Any) -> Any:
    if isinstance(value, int | float | date):
        return str(value).lower().removesuffix(".0")
    return value
