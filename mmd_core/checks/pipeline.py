"""The one path of a window: load the reference, summarise, test and judge. The caller records the check."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from mmd_core.alerts.judging import judge
from mmd_core.alerts.performance import MODEL_REASONS, judge_model
from mmd_core.alerts.results import FAILED, Cause, Verdict
from mmd_core.alerts.signal_causes import with_expectations
from mmd_core.alerts.wording.messages import with_message
from mmd_core.alerts.wording.notices import lacking_features
from mmd_core.batches.plan import Plan
from mmd_core.batches.scanning import scan_ahead
from mmd_core.batches.selections import stretch_of
from mmd_core.checks.decisions import Decision, bearing_on
from mmd_core.checks.evidence import with_evidence
from mmd_core.checks.history import METHOD_CHANGED, History, Inputs, Recorded, corrects, occasion_for
from mmd_core.checks.measuring import Sides, counted_stretches, measure, open_sides, recent_stretches
from mmd_core.checks.modelling import find_model, labels_due, model_sides
from mmd_core.checks.strands import Strand, joined, strands_of
from mmd_core.checks.testing import Tests
from mmd_core.config.settings import METHOD_VERSION, content_id, settings_ids
from mmd_core.errors import ConfigError, MonitorError
from mmd_core.reference.loading import select_reference
from mmd_core.signals.expectations import check_expectations, expected_columns
from mmd_core.signals.kinds import Signal
from mmd_core.sources.time.windows import Window, to_micros
from mmd_core.steps import Step, StepRunner, Value, as_monitor_error, run_each, succeeded

# Windows that are scanned ahead together, so that a file that holds many of them is read once.
_WINDOWS_AHEAD = 128


@dataclass(frozen=True)
class Check:
    """`occasion` is why the window got this revision."""

    window: Window
    occasion: str
    inputs: Inputs
    verdict: Verdict


@dataclass(frozen=True)
class _Begun:
    """A window whose tests have been handed out. With no `occasion`, its latest revision still stands."""

    window: Window
    inputs: Inputs
    occasion: str | None = None
    strands: tuple[tuple[Sides, list[Step[Tests]]], ...] = ()
    error: MonitorError | None = None
    modelled: Sides | None = None
    expectations: tuple[Signal, ...] = ()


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
    monitor, settings_id = plan.monitor, settings_ids(plan.monitor).settings_id
    past = {to_micros(own.start): own for own in history.values()}
    told = {_topic(warning): own.label for own in reversed(past.values()) for warning in own.warnings}

    def begin(window: Window) -> _Begun:
        bearing = bearing_on(decisions, window.date)
        inputs = Inputs(None, None, settings_id, METHOD_VERSION, window.end <= now, decisions=bearing)
        try:
            strands = [open_sides(own, window, runner) for own in strands_of(plan, window, bearing, past)]
            modelled = model_sides(plan, strands[0], runner)
            expectations = check_expectations(plan, window, runner)
        except ConfigError:
            raise
        except Exception as error:
            return _Begun(window, inputs, error=as_monitor_error(error))
        inputs = with_fingerprints(inputs, strands, modelled, expectations)
        inputs = replace(inputs, labels_due=labels_due(modelled, now) if modelled else None)
        if not (occasion := occasion_for(history.get(window.label), inputs, force)):
            return _Begun(window, inputs)
        try:
            return _Begun(
                window,
                inputs,
                occasion,
                tuple((own, own.steps(runner)) for own in strands),
                modelled=modelled,
                expectations=expectations,
            )
        except Exception as error:
            return _Begun(window, inputs, error=as_monitor_error(error))

    def finish(begun: _Begun, outcomes: Iterator[Tests | MonitorError]) -> Verdict:
        verdicts = []
        for sides, steps in begun.strands:
            tests = map(succeeded, islice(outcomes, len(steps)))
            measured = measure(sides, tests, plan, past, begun.inputs.window_closed, runner)
            verdicts.append(with_evidence(judge(monitor, measured), sides))
        verdict, (first, _) = joined(verdicts, monitor.alpha), begun.strands[0]
        if begun.modelled and monitor.model:
            found = find_model(begun.modelled, begun.inputs.decisions, bool(begun.inputs.labels_due), runner)
            verdict = judge_model(verdict, found, monitor.model)
        muted = {own.feature for own in begun.inputs.decisions if own.kind == "mute"}
        verdict = with_expectations(verdict, begun.expectations, expected_columns(plan), muted)
        checked = {feature.name for sides, _ in begun.strands for feature in sides.selection.reading.features}
        lacking = lacking_features(monitor.name, [own for own in first.columns.lacking if own not in checked])
        label = begun.window.label
        notes = [note for note in verdict.notes if told.setdefault(_topic(note), label) == label]
        return replace(with_message(verdict), warnings=(*notes, *lacking, *verdict.warnings))

    def one_at_a_time(steps: Iterable[Step[Value]]) -> Iterator[Value | MonitorError]:
        for step in steps:
            yield from runner([step])

    # An accepted reference leaves out the windows that alerted, so each must be judged before the next.
    test_runner = one_at_a_time if any(own.kind == "accept" for own in decisions) else runner
    begun_windows = map(begin, _scanned_ahead(plan, windows, runner))
    for begun, outcomes in run_each(
        test_runner, begun_windows, lambda own: [s for _, steps in own.strands for s in steps]
    ):
        window, recorded = begun.window, history.get(begun.window.label)
        try:
            if begun.error:
                raise begun.error
            verdict = begun.occasion and finish(begun, outcomes)
        except Exception as error:
            message = str(as_monitor_error(error))
            yield Check(
                window,
                "failure",
                begun.inputs,
                Verdict(FAILED, (Cause(FAILED, message, broken=True),), message),
            )
            continue
        upgrade_alone = begun.occasion == METHOD_CHANGED and not force
        if (
            not verdict
            or not begun.occasion
            or (upgrade_alone and recorded and not recorded.error and not corrects(recorded, verdict))
        ):
            yield window
            continue
        alerted = frozenset(cause.feature for cause in verdict.causes if cause.reason not in MODEL_REASONS)
        past[window.span[0]] = Recorded(
            window.label, window.start, 1, now, begun.inputs, None, verdict.status, alerted
        )
        yield Check(window, begun.occasion, begun.inputs, verdict)


def _scanned_ahead(plan: Plan, windows: Sequence[Window], runner: StepRunner) -> Iterator[Window]:
    for top in range(0, len(windows), _WINDOWS_AHEAD):
        group = windows[top : top + _WINDOWS_AHEAD]
        # Each window meets any error again, and reports it.
        with suppress(MonitorError):
            reference, _ = select_reference(plan, group[0])
            earlier = (*recent_stretches(Strand(plan), group[0], {}), *counted_stretches(plan, group[0]))
            scan_ahead(plan, plan.select(reference.reading, [*earlier, *map(stretch_of, group)]), runner)
        yield from group


def with_fingerprints(
    inputs: Inputs, strands: Sequence[Sides], modelled: Sides | None, expectations: Sequence[Signal]
) -> Inputs:
    if modelled and modelled is not strands[0]:
        strands = [*strands, modelled]
    now, before = zip(*((own.current.scan.tally, own.reference.scan.tally) for own in strands), strict=True)
    current, reference = (
        side[0].fingerprint if len(side) == 1 else content_id([own.fingerprint for own in side])[:16]
        for side in (now, before)
    )
    return replace(
        inputs,
        # A rule may be about a column that is no feature, and so in no fingerprint.
        current_fingerprint=content_id(current, expectations)[:16] if expectations else current,
        reference_fingerprint=reference,
        rows_current=now[0].rows,
        rows_reference=before[0].rows,
    )


def _topic(note: str) -> str:
    """A note's first words name what it is about; figures that follow may change from night to night."""
    return note.partition(". ")[0].partition(" (")[0]
