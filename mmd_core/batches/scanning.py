"""Scanning windows, each once for as long as the parts that hold it stay as they are."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from mmd_core.batches.batch import Batch, Reading, empty_batch
from mmd_core.batches.plan import Plan
from mmd_core.batches.scans import Scan, add_scans, sample_rows, scan_batch
from mmd_core.batches.selections import Selection, Stretch
from mmd_core.batches.tallies import enforce_segments
from mmd_core.caching.cache import cache_key
from mmd_core.config.settings import procedure_of
from mmd_core.errors import ConfigError, DataError, MonitorError, TransientError
from mmd_core.limits import Limits
from mmd_core.sources.parts import Part
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import derive_seed, mix, text_hash
from mmd_core.stats.splitting import row_keys, unit_keys
from mmd_core.steps import Step, StepRunner, as_monitor_error, succeeded

# 128 MB of float64: the most of a side, or of the windows that are scanned together, to hold at once.
HELD_VALUES = 16_000_000
SOURCE_CHANGED = "The source changed while it was being read. The next run checks this window again."


@dataclass(frozen=True)
class Scanned:
    """One window's rows: where they are, and their scan. `stamp` is that of the parts and the options."""

    selection: Selection
    scan: Scan
    stamp: str
    seed: int

    @property
    def stretch(self) -> Stretch:
        return self.selection.stretches[0]

    @cached_property
    def content_id(self) -> str:
        """Unlike the stamp, it outlasts a rewrite of the files, unless the order of the rows matters."""
        if not self.scan.rows:
            # A young table has weeks of empty windows before it, which all measure the same.
            return cache_key("rows", self.stretch.end - self.stretch.period)
        ordered = self.scan.salted or self.selection.reading.uses_times
        return cache_key(
            "rows", self.stretch, self.scan.tally.fingerprint, self.scan.timing, ordered and self.stamp
        )

    def pieces(self) -> list["Scanned"]:
        if self.scan.is_whole:
            return [self]
        return [replace(self, selection=piece) for piece in self.selection.pieces()]

    def chunks(self) -> Iterator[tuple[Batch, Array]]:
        """The rows with their keys. Only a window that is too large for its sample is read again."""
        if self.scan.is_whole:
            yield from [(self.scan.sample, self.scan.keys)] if self.scan.rows else []
            return
        for part in self.selection.parts:
            for chunk in _keyed(self.selection, part, self.seed, self.scan.salted):
                yield from () if isinstance(chunk, int) else [chunk]


def split_seed(plan: Plan) -> int:
    return derive_seed(plan.monitor.seed, "split")


def scan_windows(plan: Plan, selection: Selection, runner: StepRunner) -> Iterator[Scanned | MonitorError]:
    """For each stretch in turn. A part that cannot be read fails only the windows that it may belong to."""
    seed, windows = split_seed(plan), selection.by_stretch()
    stamps, size = _stamps(plan, selection.reading, windows), windows_at_once(selection)
    for top in range(0, len(windows), size):
        found = {own: plan.cache.get(stamps[own]) for own in selection.stretches[top : top + size]}
        unread = selection.only(own for own, scan in found.items() if scan is None)
        for stretch, scan in _scan(plan, unread, runner, salted=False).items():
            if isinstance(scan, Scan) and not scan.is_whole and scan.has_many_equal_rows:
                scan = _scan(plan, windows[stretch], runner, salted=True)[stretch]
            found[stretch] = scan if isinstance(scan, MonitorError) else plan.cache.put(stamps[stretch], scan)
        for own, scan in found.items():
            yield scan if isinstance(scan, MonitorError) else Scanned(windows[own], scan, stamps[own], seed)


def scan_ahead(plan: Plan, selection: Selection, runner: StepRunner) -> None:
    """Fill the cache with the scans that it lacks, in one pass over their parts."""
    stamps = _stamps(plan, selection.reading, selection.by_stretch())
    unknown = selection.only(stretch for stretch, key in stamps.items() if not plan.cache.may_have(key))
    deque(scan_windows(plan, unknown, runner), maxlen=0)


def _stamps(plan: Plan, reading: Reading, windows: dict[Stretch, Selection]) -> dict[Stretch, str]:
    options = cache_key("reading", reading, split_seed(plan), plan.limits.segments)
    return {own: cache_key("scan", options, own, plan.stamp(rows.parts)) for own, rows in windows.items()}


def windows_at_once(selection: Selection) -> int:
    """How many of its windows' scans fit in memory together."""
    rows = HELD_VALUES // selection.reading.width
    all_fit = sum(part.rows or 0 for part in selection.parts) <= rows
    return max(1, len(selection.stretches) if all_fit else rows // sample_rows(selection.reading))


def scan_together(plan: Plan, selection: Selection, runner: StepRunner) -> Scan:
    """One side of a check, refused as soon as it passes a limit."""
    scans = [_empty_scan(selection, plan.limits)]
    for window in map(succeeded, scan_windows(plan, selection, runner)):
        scans = _appended(scans, window.scan, selection)
        procedure_of(plan.monitor, plan.limits).method_for(sum(own.rows for own in scans))
    total = add_scans(scans, selection.reading)
    enforce_segments(len(total.tally.segments), plan.limits)
    return total.with_quantiles()


@dataclass
class _Found:
    """What has been read so far: scans and errors by period, and by part the rows that have no time."""

    scans: dict[int, list[Scan]] = field(default_factory=lambda: defaultdict(list))
    errors: dict[int, MonitorError] = field(default_factory=dict)
    untimed: Counter[str] = field(default_factory=Counter)

    def fail(self, rows: Selection, error: MonitorError) -> None:
        for stretch, own in rows.by_stretch().items():
            if own.parts:
                self.errors.setdefault(stretch.period, error)


def _scan(
    plan: Plan, selection: Selection, runner: StepRunner, salted: bool
) -> dict[Stretch, Scan | MonitorError]:
    seed, pieces, total = split_seed(plan), selection.pieces(), _Found()
    steps = (
        Step(
            "scan",
            f"{plan.monitor.name}, piece {number}",
            partial(_scan_piece, piece, seed, plan.limits, salted),
        )
        for number, piece in enumerate(pieces, 1)
    )
    for piece, found in zip(pieces, runner(steps), strict=True):
        if isinstance(found, MonitorError):
            total.fail(piece, found)
            continue
        total.errors, total.untimed = found.errors | total.errors, total.untimed + found.untimed
        for period, (scan,) in found.scans.items():
            total.scans[period] = _appended(total.scans[period], scan, selection)

    empty = cache(partial(_empty_scan, selection, plan.limits))

    def finished(period: int, rows: Selection) -> Scan:
        scan = add_scans(total.scans.pop(period, []) or [empty()], rows.reading)
        # With all rows at hand, equal ones are told apart by counting, which no order of the files changes.
        keys = row_keys(scan.sample.hashes, seed) if scan.is_whole else scan.keys
        untimed = {part.name: total.untimed[part.name] for part in rows.parts if total.untimed[part.name]}
        return replace(scan, keys=keys, salted=salted, untimed=untimed).with_quantiles()

    return {
        own: total.errors.get(own.period) or finished(own.period, rows)
        for own, rows in selection.by_stretch().items()
    }


def _scan_piece(piece: Selection, seed: int, limits: Limits, salted: bool) -> _Found:
    found = _Found()
    for part in piece.parts:
        try:
            for chunk in _keyed(piece, part, seed, salted):
                if isinstance(chunk, int):
                    found.untimed[part.name] += chunk
                    continue
                period = int(chunk[0].periods[0])
                try:
                    scan = scan_batch(*chunk, piece.reading, seed, limits)
                    found.scans[period] = _appended(found.scans[period], scan, piece)
                except ConfigError as error:
                    found.errors[period] = error
        except TransientError:
            raise
        except Exception as error:
            found.fail(replace(piece, parts=(part,)), as_monitor_error(error))
    return replace(
        found, scans={period: [add_scans(own, piece.reading)] for period, own in found.scans.items() if own}
    )


def _keyed(selection: Selection, part: Part, seed: int, salted: bool) -> Iterator[tuple[Batch, Array] | int]:
    position = text_hash(repr((part.name.rpartition("/")[2], part.rows, part.first))) >> 1
    for chunk in selection.read(part, untimed=True):
        if isinstance(chunk, int):
            yield chunk
        else:
            salts = mix(np.arange(len(chunk)), position) if salted else np.uint64(0)
            position += len(chunk)
            yield chunk, unit_keys(chunk.hashes + salts, seed)


def _appended(scans: list[Scan], scan: Scan, selection: Selection) -> list[Scan]:
    """Adding scans up in bulk is faster than one by one, and they are added up before they are many."""
    scans.append(scan)
    is_full = sum(len(own.keys) for own in scans) > 2 * sample_rows(selection.reading)
    return [add_scans(scans, selection.reading)] if is_full else scans


def _empty_scan(selection: Selection, limits: Limits) -> Scan:
    return scan_batch(empty_batch(selection.reading), np.empty(0), selection.reading, 0, limits)


def require_unchanged(checksums: Sequence[int], scan: Scan) -> None:
    if sum(checksums) % 2**64 != scan.tally.checksum:
        raise DataError(SOURCE_CHANGED)
