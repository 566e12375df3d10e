"""A monitor set against its data: which parts there are, which rows make a reference, which columns count."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
import polars as pl

from mmd_core.batches.batch import Reading
from mmd_core.batches.columns import Feature
from mmd_core.batches.selections import EVERYTHING, Stretch, Stretches, overlapping, place_in, spans_of
from mmd_core.batches.survey import Survey, is_named_like_id, resolve_names, survey
from mmd_core.config.monitors import Monitor
from mmd_core.errors import ConfigError, DataError
from mmd_core.limits import Limits
from mmd_core.sources.reading import TIME, Part, Span, list_parts, read_part
from mmd_core.sources.time.windows import Calendar, Window, from_micros, to_micros
from mmd_core.sources.timeline import bulk_range
from mmd_core.stats.arrays import spread_out

_SURVEY_VALUES, _SURVEY_ROWS, _SURVEY_PARTS = 4_000_000, 60_000, 64
_SURVEY_PLACES = 8
_VOLUME_WINDOWS = {"hour": 14 * 24, "day": 28, "week": 12, "month": 12}


@dataclass(frozen=True)
class Plan:
    monitor: Monitor
    limits: Limits
    parts: tuple[Part, ...]
    reference_parts: tuple[Part, ...]

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.monitor.window, self.monitor.timezone)

    @property
    def fixed_reference(self) -> Stretches | None:
        """The whole reference, unless it is a trailing one."""
        reference = self.monitor.reference
        if reference.first is None or reference.through is None:
            return None if reference.trailing else EVERYTHING
        start, end = self.calendar.days(reference.first, reference.through)
        count = (end - start) // self.calendar.typical_length
        self.limits.enforce("windows", count, "windows in the reference", "Shorten `reference`")
        first, last = to_micros(start), to_micros(end)
        spans = (window.span for window in self.calendar.between(start, end))
        return tuple(Stretch(max(low, first), min(high, last), low) for low, high in spans)

    def data_range(self, now: datetime) -> tuple[int, int] | None:
        return bulk_range(self.parts, now, self.monitor.min_rows, self.calendar.typical_length)

    def trailing_reference(self, window: Window) -> Stretches:
        count = self.monitor.reference.trailing or 0
        if not self.monitor.reference.same_weekday:
            return self._preceding(window, count)
        local = self.calendar.local(window.start + (window.end - window.start) / 2)
        moments = (local - timedelta(weeks=weeks) for weeks in range(count, 0, -1))
        return stretches_of([self.calendar.at(moment) for moment in moments])

    @property
    def counts_recent_windows(self) -> bool:
        """A training set has no windows, and one weekday's cannot tell a closed day from an outage."""
        return self.monitor.reference.source is not None or self.monitor.reference.same_weekday

    def _preceding(self, window: Window, count: int) -> Stretches:
        calendar, start, stretches = self.calendar, window.span[0], []
        for _ in range(count):
            stretches.append(_stretch_before(calendar, start))
            start = stretches[-1].start
        return tuple(reversed(stretches))

    def volume_reference(self, window: Window, reference: Stretches) -> Stretches:
        """The windows whose row counts are usual for `window`. Not always the reference's."""
        if self.counts_recent_windows:
            return self._preceding(window, _VOLUME_WINDOWS[self.monitor.window])
        # A reference period may cut its first and last window short.
        ends = {*reference[:1], *reference[-1:]}
        cut_short = {own for own in ends if own[:2] != self.calendar.at(from_micros(own.period)).span}
        return tuple(own for own in reference if own not in cut_short)

    def reading(self, features: tuple[Feature, ...], known_columns: tuple[str, ...]) -> Reading:
        monitor = self.monitor
        return Reading(
            features,
            tuple(sorted(set(monitor.segments))),
            monitor.cluster_column or monitor.pair_column,
            monitor.time_block is not None,
            (*known_columns, monitor.time_column, *monitor.exclude),
            monitor.csv,
        )


@dataclass(frozen=True)
class ReferenceColumns:
    survey: Survey
    known: tuple[str, ...]


def stretches_of(windows: list[Window]) -> Stretches:
    return tuple(Stretch(*window.span, window.span[0]) for window in windows)


# Cached, so that the trailing references of a long backfill share their stretches.
@lru_cache(maxsize=2**15)
def _stretch_before(calendar: Calendar, start: int) -> Stretch:
    return stretches_of([calendar.at(from_micros(start - 1))])[0]


def open_plan(monitor: Monitor, limits: Limits) -> Plan:
    as_text = (*monitor.categorical, *monitor.segments)
    names = [
        *(monitor.features or ()),
        *monitor.exclude,
        *filter(None, [monitor.cluster_column, monitor.pair_column]),
    ]
    parts = list_parts(monitor.source, monitor.time, monitor.csv, as_text, names)
    if monitor.reference.source is None:
        return Plan(monitor, limits, parts, parts)
    time = monitor.time if isinstance(monitor.time_block, timedelta) else None
    names += dict.fromkeys(name for part in parts for name in part.schema)
    return Plan(
        monitor, limits, parts, list_parts(monitor.reference.source, time, monitor.csv, as_text, names)
    )


def survey_reference(plan: Plan, stretches: Stretches) -> ReferenceColumns:
    """Decide the features from a sample of the reference, and check every column that the config names."""
    monitor = plan.monitor
    parts = overlapping(plan.reference_parts, stretches)
    healthy = [part for part in parts if not part.error]
    if parts and not healthy:
        raise DataError(str(parts[0].error))
    columns = list(dict.fromkeys(name for part in healthy for name in part.schema))
    anywhere = list(dict.fromkeys([*columns, *(name for part in plan.parts for name in part.schema)]))

    def named(setting: str, names: tuple[str | None, ...], among: list[str]) -> list[str]:
        place = f"monitor {monitor.name!r}, {setting}"
        if absent := [name for name in names if name in anywhere and name not in among]:
            raise ConfigError(
                f"{place}: the reference has no column {absent[0]!r}. Move `reference` to data that has it."
            )
        return resolve_names(list(filter(None, names)), among, place)

    reserved = dict.fromkeys(named("exclude", monitor.exclude, anywhere), "excluded in the config")
    features = monitor.features and named("features", monitor.features, columns)
    for setting in ("cluster_column", "pair_column"):
        reserved |= dict.fromkeys(named(setting, (getattr(monitor, setting),), columns), f"the {setting}")
    named("segments", monitor.segments, columns)
    reserved[monitor.time_column] = "the time column"

    wanted = [
        name
        for name in columns
        if name not in reserved and (not features or name in features or is_named_like_id(name))
    ]
    plan.limits.enforce("features", len(features or wanted), "features", "Name fewer in `features`")
    frames = _sample(healthy, wanted, stretches)
    periods = None
    if stretches != EVERYTHING:
        starts = np.array([stretch.period for stretch in stretches])
        periods = [pl.Series(starts[place_in(stretches, frame[TIME].to_numpy())]) for frame in frames]
    found = survey(
        [frame.drop(TIME, strict=False) for frame in frames],
        features=features or None,
        categorical=named("categorical", monitor.categorical, anywhere) + list(monitor.segments),
        periods=periods,
        csv=monitor.csv,
        limits=plan.limits,
    )
    left_out = {name: reason for name, reason in reserved.items() if name in columns} | found.left_out
    return ReferenceColumns(Survey(found.features, left_out, found.repeating_ids), tuple(sorted(columns)))


def _sample(parts: list[Part], columns: list[str], stretches: Stretches) -> list[pl.DataFrame]:
    """The first rows of parts from all over the reference, and of a part for each set of types."""
    one_of_each = {repr(part.schema): part for part in parts}.values()
    chosen = {id(part): part for part in (*parts[spread_out(len(parts), _SURVEY_PARTS)], *one_of_each)}
    rows = max(200, min(_SURVEY_ROWS, _SURVEY_VALUES // max(1, len(columns))) // max(1, len(chosen)))
    frames, errors = [], []
    for part, spans, room in (place for own in chosen.values() for place in _places(own, stretches, rows)):
        try:
            for frame in read_part(part, columns, spans):
                frames.append(frame.head(room).rechunk())
                if (room := room - frame.height) <= 0:
                    break
        except DataError as error:
            errors.append(error)
    if errors and not frames:
        raise errors[0]
    return frames


def _places(part: Part, stretches: Stretches, rows: int) -> list[tuple[Part, list[Span] | None, int]]:
    """A large part's share of the sample comes from several of its windows, as its head may hold just one."""
    own = [stretch for stretch in stretches if part.overlaps(spans_of((stretch,)))]
    count = min(len(own), _SURVEY_PLACES) if (part.rows or 0) > rows else 1
    runs = (own[len(own) * index // count : len(own) * (index + 1) // count] for index in range(count))
    return [(part, spans_of(tuple(run)), max(1, rows // count)) for run in runs]
