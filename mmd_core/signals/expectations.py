"""Counting the rows that break a monitor's hard rules. They need no reference, and hold for any column."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mmd_core.batches.batch import NEW_COLUMN, Batch, Reading
from mmd_core.batches.columns import Feature
from mmd_core.batches.plan import Plan
from mmd_core.batches.scanning import HELD_VALUES
from mmd_core.batches.selections import Selection, stretch_of
from mmd_core.batches.survey import resolve_names
from mmd_core.batches.tallies import commonest
from mmd_core.caching.cache import cache_key
from mmd_core.config.expectations import Expectation
from mmd_core.signals.kinds import Signal, number_text
from mmd_core.sources.time.windows import Window
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import text_hash
from mmd_core.steps import Step, StepRunner, succeeded

_MOST_STRAYS = 1000


def expected_columns(plan: Plan) -> dict[str, Expectation]:
    if not plan.monitor.expect:
        return {}
    columns = list(
        dict.fromkeys(name for part in (*plan.parts, *plan.reference_parts) for name in part.schema)
    )
    place = f"monitor {plan.monitor.name!r}, expect"
    return {
        name: rule
        for given, rule in plan.monitor.expect.items()
        for name in resolve_names([given], columns, place)
    }


def check_expectations(plan: Plan, window: Window, runner: StepRunner) -> tuple[Signal, ...]:
    """A signal for each rule, broken or not. Its `reference_share` is the share that the rule allows."""
    if not (rules := expected_columns(plan)):
        return ()
    rows = plan.select(Reading((), csv=plan.monitor.csv), [stretch_of(window)])
    step = Step("expect", f"{plan.monitor.name}, {window.label}", partial(_count, rows, rules))
    key = cache_key("expect", repr(rules), rows.stretches, plan.stamp(rows.parts))

    def counted() -> tuple[Signal, ...]:
        (outcome,) = runner([step])
        return succeeded(outcome)

    return plan.cache.fetch(key, counted)


def _count(rows: Selection, rules: dict[str, Expectation]) -> tuple[Signal, ...]:
    bounded = [name for name, rule in rules.items() if rule.min is not None or rule.max is not None]
    listed = [name for name, rule in rules.items() if rule.values or rule.max_nulls is not None]
    hits: Counter[tuple[str, str]] = Counter()
    farthest: dict[tuple[str, str], float] = {}
    strays: dict[str, Counter[str]] = {name: Counter() for name in listed}
    faults: dict[str, str] = {}
    total = 0
    # A value that only rounding puts past a bound, as Float32 does with 0.3, is on it.
    bounds = {
        name: sorted({own for own in (rules[name].min, rules[name].max) if own is not None})
        for name in bounded
    }
    numeric = [Feature(name, "number", "text", ties=tuple(bounds[name])) for name in bounded]
    for batch in _batches(rows, numeric, faults):
        for name, numbers in batch.columns.items():
            for key, sign, bound in (
                ((name, "min"), -1, rules[name].min),
                ((name, "max"), 1, rules[name].max),
            ):
                beyond = numbers[:0] if bound is None else sign * numbers[sign * numbers > sign * bound]
                hits[key] += len(beyond)
                farthest[key] = sign * beyond.max(initial=sign * farthest.get(key, -sign * np.inf))
        total += len(batch) * (not listed)
    for batch in _batches(rows, [Feature(name, "category", "any") for name in listed], faults):
        for name, codes in batch.columns.items():
            hits[name, "max_nulls"] += int(np.count_nonzero(codes == 0))
            if allowed := rules[name].values:
                others = codes[~np.isin(codes, np.array([0, *map(text_hash, allowed)], np.uint64))]
                hits[name, "values"] += len(others)
                found = strays[name] + Counter(map(batch.names.__getitem__, others.tolist()))
                strays[name] = Counter(dict(commonest(found, _MOST_STRAYS)))
        total += len(batch)
    worst: dict[tuple[str, str], str | None] = {key: number_text(value) for key, value in farthest.items()}
    worst |= {(name, "values"): commonest(found, 1)[0][0] for name, found in strays.items() if found}
    for name in (name for name, rule in rules.items() if rule.unique):
        hits[name, "unique"], total = _repeated(rows, name, faults)
    signals = [
        Signal(None, name, "expect_readable", found, total, total, 0.0, None, None, True)
        for name, found in sorted(faults.items())
    ]
    for name, rule in rules.items():
        for kind, setting in rule.model_dump(exclude_defaults=True).items():
            count, share = hits[name, kind], setting if kind == "max_nulls" else 0.0
            value, broken = worst.get((name, kind)) if count else None, count / max(total, 1) > share
            signals.append(
                Signal(None, name, f"expect_{kind}", value, count, total, share, None, None, broken)
            )
    return tuple(signals)


def _repeated(rows: Selection, name: str, faults: dict[str, str]) -> tuple[int, int]:
    """The rows that repeat a value, and all rows. A large window is read once for each part of the hashes."""
    passes, repeated, total = 1 + sum(part.rows or 0 for part in rows.parts) // HELD_VALUES, 0, 0
    for turn in range(passes):
        kept: list[Array] = [np.empty(0, np.uint64)]
        for batch in _batches(rows, [Feature(name, "category", "any")], faults):
            codes, total = batch.columns[name], total + len(batch)
            kept.append(codes[(codes != 0) & (codes % np.uint64(passes) == turn)])
        repeated += int(np.count_nonzero(np.diff(np.sort(np.concatenate(kept))) == 0))
    return repeated, total // passes


def _batches(rows: Selection, features: list[Feature], faults: dict[str, str]) -> Iterator[Batch]:
    """`faults` gains what was found in place of a column that is gone or cannot be read."""
    selection = replace(rows, reading=replace(rows.reading, features=tuple(features)))
    for chunk in (chunk for part in selection.parts if features for chunk in selection.read(part)):
        if isinstance(chunk, Batch):
            faults |= {note.column: note.found for note in chunk.notes if note.found != NEW_COLUMN}
            yield chunk
