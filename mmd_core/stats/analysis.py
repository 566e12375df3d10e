"""From two summaries to estimates, the selected kernel and permutation scores."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from mmd_core.errors import InsufficientDataError
from mmd_core.stats.arrays import Array
from mmd_core.stats.encoding import Encoding
from mmd_core.stats.fourier import sketched_kernels
from mmd_core.stats.fusion import Scores, band_pass, fuse, fuse_kernels
from mmd_core.stats.grams import Evidence, gather_evidence
from mmd_core.stats.kernels import Kernel, blind_spot
from mmd_core.stats.layout import SELECTION, Layout
from mmd_core.stats.permutation import CALIBRATION, EVERY_ROW, MOVING_ONLY, Relabelling, u_statistics
from mmd_core.stats.summaries import Sketch, Summary
from mmd_core.stats.threads import single_threaded_blas
from mmd_core.stats.uncertainty import Estimate, Estimator


@dataclass(frozen=True)
class Candidate:
    kernel: Kernel
    score: float | None
    selected: bool


@dataclass(frozen=True)
class FeatureAnalysis:
    trend: Estimate
    scores: Scores
    reference_counts: Array
    current_counts: Array


@dataclass(frozen=True)
class Analysis:
    """`test` is on calibration rows under the selected kernel. `trend` leaves out only the rows that the
    encoding was fitted on, and uses the encoding's own trend kernel."""

    layout: Layout
    method: str
    candidates: tuple[Candidate, ...]
    test: Estimate
    trend: Estimate
    null_estimates: Array
    joint: Scores
    features: dict[str, FeatureAnalysis]
    rows: tuple[int, int]
    warnings: tuple[str, ...]

    @property
    def kernel(self) -> Kernel:
        return next(candidate.kernel for candidate in self.candidates if candidate.selected)

    @property
    def marginal(self) -> Scores:
        return fuse([feature.scores for feature in self.features.values()])

    @property
    def overall(self) -> Scores:
        """The more features there are, the less a joint kernel sees of any one, and the more they weigh."""
        if not self.features:
            return self.joint
        share = max(0.15, 0.3 * (1 - 1 / len(self.features)) ** 2)
        return fuse([self.joint, self.marginal], [1 - share, share])

    @property
    def estimator(self) -> str:
        if self.layout.reference.swaps:
            return "paired"
        return "unbiased_between_units" if self.layout.clustered else "unbiased"


class _Scorer:
    """The work that all evidence with the same pair counts shares."""

    def __init__(self, layout: Layout, sizes: Array, relabelling: Relabelling, evidence: Evidence) -> None:
        self.counted = evidence.pairs
        self._relabelling = relabelling
        self._pairs = relabelling.pair_sums(evidence.pairs, (EVERY_ROW, CALIBRATION, MOVING_ONLY))
        self._sizes = {roles: relabelling.effective_size(roles) for roles in (EVERY_ROW, MOVING_ONLY)}
        self.trend = Estimator(layout, sizes, (layout.roles != SELECTION) | (layout.sides == 1), evidence)

    def score(
        self, evidence: Evidence, *extra: tuple[int, ...]
    ) -> tuple[Scores, dict[tuple[int, ...], Array]]:
        sums = self._relabelling.pair_sums(evidence.gram, (EVERY_ROW, MOVING_ONLY, *extra))
        estimates = {roles: u_statistics(sums[roles], self._pairs[roles]) for roles in sums}
        statistics, null_draws = (
            band_pass(estimates[roles], evidence.overlaps) * self._sizes[roles]
            for roles in (EVERY_ROW, MOVING_ONLY)
        )
        tolerance = evidence.tolerance * self._sizes[EVERY_ROW][0]
        return fuse_kernels(statistics, null_draws, evidence.weights, tolerance), estimates


def analyse(
    encoding: Encoding, layout: Layout, reference: Summary, current: Summary, permutations: int, seed: int
) -> Analysis:
    with single_threaded_blas():
        sizes = np.concatenate([reference.sizes, current.sizes]).astype(np.float64)
        sketched = isinstance(reference, Sketch)
        kernels = sketched_kernels(encoding.spaces[0]) if sketched else encoding.spaces[0].kernels
        evidence = gather_evidence(encoding, layout, reference, current)
        (joint,) = islice(evidence, 1)
        calibration = Estimator(layout, sizes, layout.roles != SELECTION, joint)
        if not calibration.possible:
            raise InsufficientDataError("Fewer than 2 independent rows a side are left after the split.")
        candidates = _select(layout, sizes, joint, kernels)
        selected = next(index for index, candidate in enumerate(candidates) if candidate.selected)

        relabelling = Relabelling(layout, sizes, permutations, seed)
        scorer = _Scorer(layout, sizes, relabelling, joint)
        joint_scores, estimates = scorer.score(joint, CALIBRATION)
        trend = scorer.trend.estimate(joint, joint.trend)
        features = {}
        for own in evidence:
            if own.pairs is not scorer.counted:
                scorer = _Scorer(layout, sizes, relabelling, own)
            name = str(own.feature)
            counts = (summary.counts[name].sum(axis=0) for summary in (reference, current))
            features[name] = FeatureAnalysis(
                scorer.trend.estimate(own, own.trend), scorer.score(own)[0], *counts
            )

        everything = np.ones((len(sizes), 1))
        mean_value = joint.gram.between(everything, joint.trend) / joint.pairs.between(everything, 0)
        warning = blind_spot(kernels[joint.trend], mean_value.item(), int(sizes.sum()))
        return Analysis(
            layout=layout,
            method="sketch" if sketched else "exact",
            candidates=candidates,
            test=calibration.estimate(joint, selected),
            trend=trend,
            null_estimates=estimates[CALIBRATION][selected, 1:],
            joint=joint_scores,
            features=dict(sorted(features.items())),
            rows=(int(reference.sizes.sum()), int(current.sizes.sum())),
            warnings=(warning,)
            if warning and (len(encoding.spaces[0].kernels) == 1 or not encoding.scaled)
            else (),
        )


def _select(
    layout: Layout, sizes: Array, joint: Evidence, kernels: tuple[Kernel, ...]
) -> tuple[Candidate, ...]:
    """The best score on the selection rows wins. With none set aside, a choice would bias the estimate,
    so the scores are only recorded and the trend kernel stands."""
    split = bool(sizes[layout.roles == SELECTION].any())
    estimator = Estimator(layout, sizes, (layout.roles == SELECTION) | (not split), joint)
    scores: list[float | None] = [None] * len(kernels)
    for index in range(len(kernels) if estimator.possible else 0):
        estimate = estimator.estimate(joint, index)
        if estimate.null_deviation > joint.tolerance[index]:
            scores[index] = estimate.mmd2 / estimate.null_deviation
    # Rounded, so that kernels which see the same thing tie whatever their last bits.
    known = {index: round(score, 6) for index, score in enumerate(scores) if score is not None}
    selected = max(known, key=known.__getitem__) if split and known else joint.trend
    return tuple(Candidate(kernel, scores[index], index == selected) for index, kernel in enumerate(kernels))
