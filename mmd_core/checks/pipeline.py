"""The way of a monitor's windows from the source to finished checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import islice

from mmd_core.batches.memo import forget
from mmd_core.batches.selections import Selection
from mmd_core.batches.tallies import Segment, enforce_segments
from mmd_core.checks.baseline import Baseline, fit_baseline
from mmd_core.checks.due import History, Inputs, cause_of
from mmd_core.checks.groundwork import Groundwork, lay_groundwork
from mmd_core.checks.grouping import Pairing, pair_up
from mmd_core.checks.plan import Plan
from mmd_core.checks.results import FAILED, Check
from mmd_core.checks.scanning import Scan, scan_all, scan_in_pieces
from mmd_core.checks.steps import Step, StepRunner, as_monitor_error, run_one, succeeded
from mmd_core.checks.streaming import StreamedTests
from mmd_core.checks.testing import Method, Sample, Tested, run_segment_test
from mmd_core.checks.usual import HeldOut, hold_out_windows
from mmd_core.checks.verdict import Findings, conclude
from mmd_core.config.settings import METHOD_VERSION, procedure_of, settings_id
from mmd_core.errors import ConfigError, DataError, InsufficientDataError, MonitorError
from mmd_core.sources.time.windows import Window


@dataclass(frozen=True)
class _Job:
    """A window that needs a revision. `segments` gives the reason for each one that cannot be tested."""

    window: Window
    cause: str
    inputs: Inputs
    reference: Scan
    current: Scan
    segments: dict[Segment | None, str | None]

    @property
    def testable(self) -> list[Segment | None]:
        return [segment for segment, reason in self.segments.items() if reason is None]

    @property
    def streamed(self) -> bool:
        return self.reference.selection.streamed or self.current.selection.streamed


class Pipeline:
    """`kept` is a baseline to go on with: a trailing reference's own, or that of a check being replayed."""

    def __init__(
        self,
        plan: Plan,
        runner: StepRunner,
        now: datetime,
        history: History,
        kept: Baseline | None = None,
        *,
        force: bool = False,
    ) -> None:
        self._plan, self._monitor, self._runner, self._now = plan, plan.monitor, runner, now
        self._history, self._kept, self._force = history, kept, force
        self._procedure, self._settings_id = (
            procedure_of(plan.monitor, plan.limits),
            settings_id(plan.monitor),
        )
        self._scans: dict[object, Scan | MonitorError] = {}
        self._held_out: dict[object, HeldOut] = {}
        self._method: Method | None = None
        self._streamed_tests: StreamedTests | None = None
        self.left_out: dict[str, str] = {}

    def check(self, windows: Sequence[Window]) -> Iterator[Check | Window]:
        """A check for each window, or the window itself where its latest revision still stands."""
        try:
            ground = lay_groundwork(self._plan, windows, self._runner, self._kept)
        except ConfigError:
            raise
        except MonitorError as error:
            yield from (self._failure(window, error) for window in windows)
            return
        self.left_out = ground.survey.left_out if ground.survey else {}
        fixed = None if self._monitor.reference.trailing else ground.fitting
        try:
            for group in pair_up(
                self._plan, ground.reading, ground.references, ground.census, fixed, ground.reference_census
            ):
                try:
                    yield from self._check_group(ground, group)
                finally:
                    for token in {
                        side.extract.token for own in group for side in (own.reference, own.current)
                    } - {ground.fitting.extract.token}:
                        forget(token)
                    self._scans = {
                        key: scan for key, scan in self._scans.items() if key == ground.fitting.key
                    }
                    self._held_out = {
                        key: own for key, own in self._held_out.items() if key == ground.fitting.key
                    }
        finally:
            forget(ground.fitting.extract.token)

    def _check_group(self, ground: Groundwork, group: list[Pairing]) -> Iterator[Check | Window]:
        subjects = {own.reference.key: (own.reference, "reference") for own in group}
        subjects |= {own.current.key: (own.current, own.window.label) for own in group}
        unscanned = [entry for key, entry in subjects.items() if key not in self._scans]
        self._scans |= scan_all(unscanned, self._monitor, self._plan.limits, self._runner)

        jobs = []
        for pairing in group:
            if isinstance(scan := self._scans[pairing.reference.key], ConfigError):
                raise scan
            try:
                job = self._job(ground, pairing)
            except MonitorError as error:
                yield self._failure(pairing.window, error)
            else:
                jobs += [job] if job else []
                yield from () if job else [pairing.window]

        outcomes = self._runner(
            step for job in jobs if not job.streamed for step in self._test_steps(ground, job)
        )
        for job in jobs:
            own = [] if job.streamed else list(islice(outcomes, len(job.testable)))
            try:
                tests = (
                    self._stream(job)
                    if job.streamed
                    else dict(zip(job.testable, map(succeeded, own), strict=True))
                )
                yield self._conclude(ground, job, tests)
            except Exception as error:
                yield self._failure(job.window, as_monitor_error(error))

    def _job(self, ground: Groundwork, pairing: Pairing) -> _Job | None:
        window = pairing.window
        reference, current = (
            succeeded(self._scans[side.key]) for side in (pairing.reference, pairing.current)
        )
        inputs = Inputs(
            current.tally.fingerprint,
            reference.tally.fingerprint,
            self._settings_id,
            METHOD_VERSION,
            window.end <= self._now,
        )
        cause = cause_of(self._history.get(window.label), inputs, self._force)
        if cause is None:
            return None
        values = sorted({*reference.tally.segments, *current.tally.segments})
        enforce_segments(len(values), self._plan.limits)
        segments = {
            segment: self._too_few(reference.tally.rows_in(segment), current.tally.rows_in(segment))
            for segment in (None, *values)
        }
        kept_out = not self._monitor.reference.trailing and reference.selection.key != ground.fitting.key
        if kept_out and reference.tally.rows < self._monitor.min_rows <= current.tally.rows:
            segments[None] = f"{segments[None]} The window's own rows are kept out of it."
        if segments[None] is None:
            try:
                self._method_for(ground, reference.selection)
            except InsufficientDataError as error:
                segments = dict.fromkeys(segments, str(error))
        return _Job(window, cause, inputs, reference, current, segments)

    def _too_few(self, reference_rows: int, current_rows: int) -> str | None:
        if not current_rows:
            return "No rows arrived."
        for side, rows in (("window", current_rows), ("reference", reference_rows)):
            if rows < (least := self._monitor.min_rows):
                return f"The {side} has too few rows to test: {rows}, where min_rows is {least}."
        return None

    def _method_for(self, ground: Groundwork, reference: Selection) -> Method:
        if self._method is None:
            try:
                baseline = self._kept or self._fit(ground, ground.fitting)
            except DataError:
                if not self._monitor.reference.trailing:
                    raise
                # A damaged file must not fail the windows whose own references have moved past it.
                baseline = self._fit(ground, reference)
            self._method = Method(self._monitor, self._procedure, baseline)
        return self._method

    def _fit(self, ground: Groundwork, fitting: Selection) -> Baseline:
        sample = None
        if fitting.streamed:
            if fitting.key not in self._scans:
                sides = [(fitting, "reference")]
                self._scans |= scan_all(sides, self._monitor, self._plan.limits, self._runner)
            outline = succeeded(self._scans[fitting.key]).outline
            sample = outline.sample if outline else None
        doubt = ground.survey.cluster_warning if ground.survey else None
        work = partial(fit_baseline, self._monitor, self._procedure, fitting, sample, doubt)
        baseline = run_one(self._runner, Step("fit baseline", self._monitor.name, work))
        older_half = fitting.stretches[: len(fitting.stretches) // 2 + 1]
        filling = bool(self._monitor.reference.trailing) and not ground.reference_census.total(older_half)
        return replace(baseline, provisional=filling)

    def _test_steps(self, ground: Groundwork, job: _Job) -> Iterator[Step[Tested | str]]:
        samples = [Sample(scan.selection, scan.tally.checksum) for scan in (job.reference, job.current)]
        reused = not self._monitor.reference.trailing and job.reference.selection.key == ground.fitting.key
        for segment in job.testable:
            method = self._method_for(ground, job.reference.selection)
            subject = " ".join([self._monitor.name, job.window.label, *([segment.label] if segment else [])])
            work = partial(run_segment_test, method, job.window.label, segment, *samples, reused=reused)
            yield Step("test", subject, work)

    def _stream(self, job: _Job) -> dict[Segment | None, Tested | str]:
        if not job.testable or self._method is None:
            return {}
        self._streamed_tests = self._streamed_tests or StreamedTests(self._method, self._runner)
        reference, current = (
            scan
            if scan.outline
            else scan_in_pieces(
                scan.selection, self._monitor, self._plan.limits, self._runner, job.window.label
            )
            for scan in (job.reference, job.current)
        )
        return self._streamed_tests.run(job.window.label, job.testable, reference, current)

    def _conclude(self, ground: Groundwork, job: _Job, tests: dict[Segment | None, Tested | str]) -> Check:
        reference = job.reference.selection
        if tests and self._method and reference.key not in self._held_out:
            segments = [None, *sorted(job.reference.tally.segments)]
            self._held_out[reference.key] = hold_out_windows(
                self._method, reference, segments, self._runner, self._monitor.name
            )
        census = ground.census if self._monitor.reference.source else ground.reference_census
        found = Findings(
            window=job.window,
            cause=job.cause,
            inputs=job.inputs,
            features=ground.reading.features,
            reference=job.reference.tally,
            current=job.current.tally,
            usual_rows_by_period={
                own.period: census.rows[own]
                for own in self._plan.volume_reference(job.window, reference.stretches)
            },
            untimed_rows=ground.census.untimed_rows,
            baseline=self._method.baseline if self._method else None,
            held_out=self._held_out.get(reference.key, HeldOut()),
            tests={segment: reason or tests[segment] for segment, reason in job.segments.items()},
        )
        return conclude(self._monitor, found)

    def _failure(self, window: Window, error: MonitorError) -> Check:
        inputs = Inputs(None, None, self._settings_id, METHOD_VERSION, window.end <= self._now)
        return Check(window, "failure", inputs, FAILED, (FAILED,), str(error))
