"""The one path of a window: load the reference, summarise, test and judge. The caller records the check."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from mmd_core.batches.plan import Plan
from mmd_core.batches.scanning import scan_ahead, windows_at_once
from mmd_core.batches.selections import stretch_of
from mmd_core.checks.assessing import assess
from mmd_core.checks.concluding import adjusted_tests, conclude, estimates_of
from mmd_core.checks.decisions import Decision
from mmd_core.checks.evidence import with_evidence
from mmd_core.checks.history import METHOD_CHANGED, History, Inputs, Recorded, corrects, occasion_for
from mmd_core.checks.model_causes import with_model
from mmd_core.checks.opening import OpenWindow, open_window
from mmd_core.checks.testing import Tests
from mmd_core.checks.timeline import recent_windows
from mmd_core.config.settings import METHOD_VERSION, settings_ids
from mmd_core.errors import ConfigError, MonitorError
from mmd_core.judging.causes import Cause
from mmd_core.judging.history import Alerted
from mmd_core.judging.series import MODEL
from mmd_core.measures.model import LABELS_OVERDUE, PERFORMANCE_DROPPED
from mmd_core.measures.rules import expected_columns
from mmd_core.reference.loading import select_reference
from mmd_core.sources.time.windows import Window, to_micros
from mmd_core.steps import Step, StepRunner, as_monitor_error, one_at_a_time, run_each, succeeded
from mmd_core.verdicts import FAILED, Verdict
from mmd_core.wording.causes import with_sentences
from mmd_core.wording.messages import with_message
from mmd_core.wording.notices import lacking_features

# Few enough that a long backfill shows progress, and records its first checks, early.
_MOST_AHEAD = 128


@dataclass(frozen=True)
class Check:
    """`occasion` is why the window got this revision."""

    window: Window
    occasion: str
    inputs: Inputs
    verdict: Verdict


@dataclass(frozen=True)
class _Due:
    """A window that needs a revision, with its tests."""

    window: Window
    occasion: str
    opened: OpenWindow
    steps: list[Step[Tests]]


def check_windows(
    plan: Plan,
    windows: Sequence[Window],
    runner: StepRunner,
    now: datetime,
    history: History,
    decisions: Sequence[Decision] = (),
    *,
    force: bool = False,
) -> Iterator[Check | Window]:
    """For each window in order its check, or the window itself where its latest revision still stands."""
    past = {to_micros(own.start): own for own in history.values()}
    told = {_topic(warning): own.label for own in reversed(past.values()) for warning in own.warnings}

    def begin(window: Window) -> _Due | Check | Window:
        opened = None
        try:
            opened = open_window(plan, window, now, past, decisions, runner)
            occasion = occasion_for(history.get(window.label), opened.inputs, force)
            return _Due(window, occasion, opened, opened.sides.steps(runner)) if occasion else window
        except Exception as error:
            # A mistake in the config that the reference shows would fail every window alike.
            if isinstance(error, ConfigError) and opened is None:
                raise
            return _failure(plan, window, now, error)

    def finish(due: _Due, outcomes: Iterator[Tests | MonitorError]) -> Check | Window:
        window, inputs = due.window, due.opened.inputs
        try:
            verdict = _verdict(plan, due, outcomes, past, runner)
        except Exception as error:
            return _failure(plan, window, now, error)
        if due.occasion == METHOD_CHANGED and not force and not corrects(history[window.label], verdict):
            return window
        alerted = frozenset(
            Alerted(MODEL if it.reason == PERFORMANCE_DROPPED else it.feature, it.broken, bool(it.began))
            for it in verdict.causes
            if it.reason != LABELS_OVERDUE
        )
        past[window.span[0]] = Recorded(
            window.label, window.start, 1, now, inputs, None, verdict.status, alerted
        )
        notes = [
            note for note in verdict.notes if told.setdefault(_topic(note), window.label) == window.label
        ]
        return Check(window, due.occasion, inputs, replace(verdict, warnings=(*notes, *verdict.warnings)))

    def steps_of(begun: _Due | Check | Window) -> list[Step[Tests]]:
        return begun.steps if isinstance(begun, _Due) else []

    # A baseline that moves leaves out the windows that alerted, so each must be judged before the next.
    moves = plan.monitor.reference.trailing or any(own.kind == "accept" for own in decisions)
    test_runner = one_at_a_time(runner) if moves else runner
    for begun, outcomes in run_each(test_runner, map(begin, _scanned_ahead(plan, windows, runner)), steps_of):
        yield finish(begun, outcomes) if isinstance(begun, _Due) else begun


def _verdict(
    plan: Plan,
    due: _Due,
    outcomes: Iterator[Tests | MonitorError],
    past: Mapping[int, Recorded],
    runner: StepRunner,
) -> Verdict:
    monitor, opened, sides = plan.monitor, due.opened, due.opened.sides
    closed, decisions = opened.inputs.window_closed, opened.inputs.decisions
    tests = {segment: test for found in map(succeeded, outcomes) for segment, test in found.items()}
    adjusted = adjusted_tests(tests)
    assessment = assess(sides, estimates_of(tests, adjusted, monitor.alpha), closed, past, decisions, runner)
    verdict = conclude(
        sides, tests, adjusted, assessment, opened.expectations, opened.skew, decisions, closed
    )
    verdict = with_model(verdict, sides, assessment, opened.inputs)
    verdict = with_evidence(verdict, sides)
    verdict = with_message(with_sentences(verdict, sides.selection.reading.features, expected_columns(plan)))
    return replace(
        verdict, warnings=(*lacking_features(monitor.name, sides.columns.lacking), *verdict.warnings)
    )


def _failure(plan: Plan, window: Window, now: datetime, error: Exception) -> Check:
    inputs = Inputs(None, None, settings_ids(plan.monitor).settings_id, METHOD_VERSION, window.end <= now)
    message = str(as_monitor_error(error))
    return Check(window, "failure", inputs, Verdict(FAILED, (Cause(FAILED, message, broken=True),), message))


def _scanned_ahead(plan: Plan, windows: Sequence[Window], runner: StepRunner) -> Iterator[Window]:
    """Windows are scanned in groups, so that a file that holds many of them is not read for each."""
    top = 0
    while top < len(windows):
        count = 1
        # Each window meets any error again, and reports it.
        with suppress(MonitorError):
            first, reading = windows[top], select_reference(plan, windows[top])[0].reading
            count = windows_at_once(plan.select(reading, map(stretch_of, windows[top : top + _MOST_AHEAD])))
            earlier = () if top else recent_windows(plan, first)
            ahead = plan.select(reading, [*earlier, *map(stretch_of, windows[top : top + count])])
            scan_ahead(plan, ahead, runner)
        yield from windows[top : top + count]
        top += count


def _topic(note: str) -> str:
    """A note's first words name what it is about; figures that follow may change from night to night."""
    return note.partition(". ")[0].partition(" (")[0]
