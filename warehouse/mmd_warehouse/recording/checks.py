"""Step 8, recording: a check as rows of the audit tables."""

import math
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

import numpy as np

from mmd_core.checks.decisions import decisions_json
from mmd_core.checks.pipeline import Check
from mmd_core.config.monitors import Monitor
from mmd_core.config.settings import content_id, settings_ids, settings_json
from mmd_core.judging.points import Point
from mmd_core.privacy import masked
from mmd_core.reference.fitting import Fit
from mmd_core.stats.analysis import Analysis
from mmd_core.stats.arrays import Array
from mmd_core.stats.dependence import scheme_of
from mmd_core.stats.kernels import Kernel
from mmd_core.stats.level_kernels import LevelKernel
from mmd_core.stats.scales import CategoryScale, NumberScale
from mmd_core.stats.uncertainty import Estimate
from mmd_core.verdicts import SegmentResult, Threshold
from mmd_warehouse.recording.evidence import by_side, evidence_rows
from mmd_warehouse.recording.performance import performance_rows

Row = dict[str, Any]

_NULL_QUANTILES = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1])
_HISTOGRAM_BARS = 24


class Records:
    """Gathers one monitor's checks into one commit."""

    def __init__(self, monitor: Monitor, run_id: str) -> None:
        self._monitor, self._run_id = monitor, run_id
        self._stored_ids: set[str] = set()
        self._rows: defaultdict[str, list[Row]] = defaultdict(list)

    def take(self) -> dict[str, list[Row]]:
        rows, self._rows = self._rows, defaultdict(list)
        return {table: [*map(_masked, rows[table])] for table in rows}

    def add(self, check: Check, revision: int, recorded_at: datetime) -> str:
        monitor, window, verdict = self._monitor, check.window, check.verdict
        inputs = vars(check.inputs) | {"decisions": decisions_json(check.inputs.decisions)}
        check_id = content_id(monitor.name, window.label, revision, *inputs.values())[:16]
        ids = settings_ids(monitor)
        settings = {"settings_id": ids.settings_id, "settings": settings_json(monitor), **ids._asdict()}
        self._once("settings", ids.settings_id, settings)
        row = {
            "check_id": check_id,
            "monitor": monitor.name,
            "window_label": window.label,
            "window_size": monitor.window,
            "window_start": window.start,
            "window_end": window.end,
            "window_date": window.date,
            "timezone": monitor.timezone,
            "revision": revision,
            "cause": check.occasion,
            "status": verdict.status,
            "alert": verdict.alert,
            "alert_reasons": verdict.alert_reasons,
            "severity": verdict.severity,
            "excused": verdict.excused,
            "message": verdict.message,
            "warnings": list(verdict.warnings),
            "p_value": verdict.p_value,
            "alpha": monitor.alpha,
            "model_error": verdict.model_error,
            "usual_rows": verdict.usual_rows,
            "encoding_id": verdict.fit and verdict.fit.encoding_id,
            "recent_fingerprint": verdict.recent_fingerprint,
            "run_id": self._run_id,
            "recorded_at": recorded_at,
            **inputs,
        }
        for whole in verdict.segments[:1]:
            row |= by_side("rows", whole.rows) | _threshold(whole.threshold)
            if whole.tested:
                row |= _estimate(whole.tested.analysis.trend) | {"method": whole.tested.analysis.method}
        self._rows["check_history"].append(row)
        for segment in verdict.segments:
            self._add_segment(check_id, segment, verdict.fit)
        for table, rows in evidence_rows(verdict).items():
            self._rows[table] += [{"check_id": check_id, **own} for own in rows]
        for table, point in map(_point, verdict.points):
            self._rows[table].append(point | {"check_id": check_id})
        for table, own in performance_rows(check_id, verdict):
            self._rows[table].append(own)
        return check_id

    def _add_segment(self, check_id: str, result: SegmentResult, fit: Fit | None) -> None:
        key: Row = {"check_id": check_id, "segment": result.segment and result.segment.label}
        row = key | {"status": result.status, "reason": result.reason, "alert": result.alert}
        row |= by_side("rows", result.rows) | _threshold(result.threshold) | {"p_adjusted": result.p_adjusted}
        if result.tested is None or fit is None:
            row |= by_side("set_aside", (0, 0)) | by_side("used", (0, 0)) | by_side("unused", result.rows)
            self._rows["permutation_tests"].append(row)
            return
        analysis, pooled = result.tested.analysis, result.tested.pooled
        self._rows["permutation_tests"].append(row | self._test(analysis, result.rows, fit))
        tested_under = replace(fit, encoding=pooled) if pooled else fit
        for candidate in analysis.candidates:
            kernel_id = self._kernel(tested_under, None, candidate.kernel)
            scored = {"kernel_id": kernel_id, "score": candidate.score, "selected": candidate.selected}
            self._rows["kernel_candidates"].append(key | scored)

        estimates: list[tuple[str, str | None, str, Estimate]] = [
            ("test", None, self._kernel(tested_under, None, analysis.kernel), analysis.test)
        ]
        trends = [
            (None, fit, analysis.trend),
            *((own.feature, own.fit, own.trend) for own in result.features),
        ]
        estimates += [
            ("trend", name, self._kernel(own_fit, name, _trend_kernel(own_fit, name)), trend)
            for name, own_fit, trend in trends
        ]
        for role, feature, kernel_id, estimate in estimates:
            m, n = estimate.n_reference, estimate.n_current
            self._rows["estimates"].append(
                {
                    "estimate_id": content_id(*key.values(), feature, role),
                    "segment_column": result.segment and result.segment.column,
                    "feature": feature,
                    "role": role,
                    "estimator": analysis.estimator,
                    "method": analysis.method,
                    "sketch_error": estimate.sketch_error,
                    "kernel_id": kernel_id,
                    "weighting": self._monitor.weighting,
                    "weight": {"size": m * n / (m + n), "rows": float(n), "equal": 1.0}[
                        self._monitor.weighting
                    ],
                    **key,
                    **_estimate(estimate),
                }
            )
        for rank, own in enumerate(result.features, 1):
            fields = {
                name: getattr(own, name)
                for name in ("feature", "p_value", "p_adjusted", "drifted", "alert", "change")
            }
            fields |= {"mmd2": own.trend.mmd2, "standard_error": own.trend.standard_error, "rank": rank}
            fields |= {"usual_mmd2": own.threshold.usual, "alert_threshold": own.threshold.value}
            self._rows["feature_history"].append(key | fields)

    def _test(self, analysis: Analysis, rows: tuple[int, int], fit: Fit) -> Row:
        monitor, layout, scores = self._monitor, analysis.layout, analysis.overall
        used = (analysis.test.n_reference, analysis.test.n_current)
        set_aside = (analysis.rows[0] - used[0], analysis.rows[1] - used[1])
        scheme, assumption = scheme_of(layout, by_time=monitor.time_block is not None)
        selection = "fixed" if fit.fitted_nothing else monitor.selection
        return {
            **by_side("set_aside", set_aside),
            **by_side("used", used),
            **by_side("unused", (rows[0] - analysis.rows[0], rows[1] - analysis.rows[1])),
            **by_side(
                "bins",
                (layout.reference.bins + layout.reference.swaps, layout.current.bins + layout.current.swaps),
            ),
            "selection": selection,
            "selection_fraction": monitor.selection_fraction if selection == "split" else 0.0,
            "seed": monitor.seed,
            "scheme": scheme,
            "assumption": assumption,
            "block_rows": fit.block_rows,
            "units_per_bin": layout.current.units_per_bin,
            "permutations": monitor.permutations,
            "statistic": float(scores.values[0]),
            "p_value": scores.p_value,
            **_distribution("statistic", scores.values[1:], monitor.alpha),
            **_distribution("null", analysis.null_estimates, monitor.alpha),
        }

    def _kernel(self, fit: Fit, feature: str | None, kernel: Kernel | LevelKernel) -> str:
        described = {
            "feature": feature,
            "family": kernel.family,
            "bandwidth": getattr(kernel, "bandwidth", None),
        }
        kernel_id, encoding_id = content_id(fit.geometry_id, described), fit.encoding_id
        self._once("encodings", encoding_id, {"encoding_id": encoding_id, "definition": fit.definition})
        scaling = "auto" if isinstance(kernel, LevelKernel) else self._monitor.scaling
        self._once(
            "kernels",
            kernel_id,
            {"kernel_id": kernel_id, "encoding_id": encoding_id, "scaling": scaling, **described},
        )
        return kernel_id

    def _once(self, table: str, content_hash: str, row: Row) -> None:
        if content_hash not in self._stored_ids:
            self._stored_ids.add(content_hash)
            self._rows[table].append(row)


def _masked(row: Row) -> Row:
    texts: Row = {name: masked(own) for name, own in row.items() if isinstance(own, str)}
    for name, own in row.items():
        if isinstance(own, list):
            texts[name] = [masked(item) if isinstance(item, str) else item for item in own]
    return row | texts


def _trend_kernel(fit: Fit, feature: str | None) -> Kernel | LevelKernel:
    spaces = [space.kernels[space.trend] for space in fit.encoding.spaces if space.feature == feature]
    return (
        spaces[0]
        if spaces
        else cast(NumberScale | CategoryScale, fit.encoding.scales[str(feature)]).kernels[0]
    )


def _point(point: Point) -> tuple[str, Row]:
    """With its table. Shares of rows are signals."""
    row = {
        name: getattr(point, name)
        for name in ("feature", "value", "expected", "lower", "upper", "score", "unusual")
    }
    row |= {"segment": point.segment and point.segment.label, "n_rows": point.rows}
    if not point.is_share:
        return "series_history", row | {"measure": point.measure, "observed": point.observed}
    row |= {
        "signal": point.measure,
        "count": point.hits,
        "share": point.observed,
        "sentence": point.sentence,
    }
    return "signal_history", row | {"reference_share": point.baseline, "recent_share": point.recent}


def _estimate(estimate: Estimate) -> Row:
    return {name: getattr(estimate, name) for name in ("mmd2", "standard_error", "n_reference", "n_current")}


def _threshold(own: Threshold | None) -> Row:
    return {"usual_mmd2": own.usual, "alert_threshold": own.value, "alert_basis": own.basis} if own else {}


def _distribution(name: str, permuted: Array, alpha: float) -> Row:
    ordered, last = np.sort(permuted), len(permuted) - 1
    low, high = ordered[[0, -1]]
    bars = np.minimum((ordered - low) / (high - low or 1) * _HISTOGRAM_BARS, _HISTOGRAM_BARS - 1).astype(int)
    return {
        f"{name}_threshold": float(ordered[math.ceil((1 - alpha) * last)]),
        f"{name}_quantiles": np.interp(_NULL_QUANTILES * last, np.arange(len(ordered)), ordered).tolist(),
        f"{name}_histogram": np.bincount(bars, minlength=_HISTOGRAM_BARS).tolist(),
    }
