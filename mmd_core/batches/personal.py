"""Telling the columns that identify people, by their names and by the shape of their values."""

from collections.abc import Collection

import numpy as np
import polars as pl

from mmd_core.batches.roles import FEW_IDS, QUANTITY_WORDS, is_named_like_id, name_words
from mmd_core.batches.storage_types import text_values, type_family
from mmd_core.privacy import CONTACT_DETAIL, LEAST_ROWS_SHOWN, Privacy, is_listed
from mmd_core.sources.spelling.text_kinds import kind_of_text
from mmd_core.stats.arrays import spread_out


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DETAILS = _words(
    "email mail phone telephone tel fax msisdn address addr street surname forename firstname lastname "
    "fullname username nickname ssn passport iban password birthday birthdate birth dob note notes memo"
)
# A few of these are kinds of people, or a flag. Many are the people themselves.
_PEOPLE = _words(
    "name customer client user member patient person employee student driver author owner contact sender "
    "recipient buyer seller guest passenger agent holder account acct card mobile login handle ip plate"
)
_THINGS = QUANTITY_WORDS | _words(
    "product item sku article brand model category type class code tag label store shop site city town "
    "county state region country airport origin dest destination station route page path url endpoint host "
    "hostname server sensor service file app version campaign title description breed species zip postcode"
)
_PARTS_OF_A_NAME = _words("first last full given family middle maiden display")
_SUFFIXES = _words("id no nr num number # name line hash")
_LONG_NUMBER = r"^\+?\d(?:[ -]?\d){8,15}(?:\.0)?$"
_FULL_NAME = r"^\p{Lu}\p{Ll}[\p{L}'’.-]*(?:,? \p{Lu}[\p{L}'’.-]*){1,2}$"
_VALUES_READ, _MOSTLY = 1000, 0.8
_MANY_VALUES, _RARE_SHARE = 50, 0.01


def privacy_of(
    name: str, values: pl.Series | None = None, private: Collection[str] = (), public: Collection[str] = ()
) -> Privacy:
    """`values` sample the column. Without them its name decides."""
    if is_listed(name, private):
        return "private"
    if is_listed(name, public):
        return "public"
    return (
        "personal"
        if _identifies(name, pl.Series() if values is None else values.drop_nulls())
        else "ordinary"
    )


def has_gained_people(before: Collection[str], now: Collection[str]) -> bool:
    """Whether a column's categories have filled with names or long numbers, as when two columns swap."""

    def shaped(labels: Collection[str]) -> int:
        return int(pl.Series([*labels], dtype=pl.String).str.contains(f"{_LONG_NUMBER}|{_FULL_NAME}").sum())

    return len(new := {*now} - {*before}) > FEW_IDS and shaped(new) > max(FEW_IDS, shaped(before))


def _identifies(name: str, present: pl.Series) -> bool:
    words = name_words(name)
    # The last word says what a column holds: `email_count` is a count, and `phone_number` a phone.
    subject = next((word for word in reversed(words) if word not in _SUFFIXES), "name" * ("name" in words))
    family = type_family(present.dtype)
    is_name = words[-1:] == ["name"] and subject in (_PEOPLE | _PARTS_OF_A_NAME) - {"name"}
    is_detail = is_name or subject in _DETAILS
    if is_detail and family not in ("number", "boolean"):
        return True
    if family not in ("text", "number") or subject in _THINGS or not len(present):
        return False
    sample = present[np.arange(len(present))[spread_out(len(present), _VALUES_READ)]]
    if sample.dtype.is_float() and np.nan_to_num(np.modf(sample.to_numpy())[0]).any():
        return False
    distinct = text_values(sample).unique()

    def mostly(pattern: str) -> bool:
        return distinct.str.contains(pattern).sum() >= _MOSTLY * len(distinct)

    is_named, is_shaped = is_detail or subject in _PEOPLE, mostly(f"{_LONG_NUMBER}|{_FULL_NAME}")
    if len(distinct) <= FEW_IDS:
        return (is_named and is_shaped) or mostly(CONTACT_DETAIL)
    is_shaped = is_shaped or mostly(CONTACT_DETAIL) or (family == "text" and _is_scattered(present))
    return is_named or is_shaped or is_named_like_id(name)


def _is_scattered(present: pl.Series) -> bool:
    """Whether most rows hold a label that few others share, as they do in a column of logins."""
    texts = text_values(present)
    counts = texts.unique_counts()
    rare = counts.filter(counts < max(LEAST_ROWS_SHOWN, _RARE_SHARE * len(texts)))
    return len(counts) > _MANY_VALUES and 2 * rare.sum() > len(texts) and kind_of_text(texts) != "numbers"
