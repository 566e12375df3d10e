"""What a model said of each row of a batch, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from mmd_core.batches.labels import LabelJoin
from mmd_core.batches.outcomes import outcomes
from mmd_core.config.model import ModelSettings
from mmd_core.config.options import CsvOptions
from mmd_core.stats.arrays import Array
from mmd_core.stats.hashing import row_hashes


@dataclass(frozen=True)
class OutputTally:
    """The checksum is kept apart from the rows' own, so that labels cannot move a drift test's numbers."""

    checksum: int = 0
    labelled: int = 0
    problems: frozenset[str] = frozenset()

    def __add__(self, other: "OutputTally") -> "OutputTally":
        checksum = (self.checksum + other.checksum) % 2**64
        return OutputTally(checksum, self.labelled + other.labelled, self.problems | other.problems)


@dataclass(frozen=True)
class Outputs:
    """NaN is missing. `scores` has a column for each score column, and `words` decodes the words.

    `problems` say why labels that may exist are not among `labels`.
    """

    scores: Array
    predictions: Array
    labels: Array
    words: dict[float, str] = field(default_factory=dict)
    problems: frozenset[str] = frozenset()

    def subset(self, rows: Array | slice) -> Self:
        return replace(
            self, scores=self.scores[rows], predictions=self.predictions[rows], labels=self.labels[rows]
        )

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([piece.scores for piece in pieces]),
            np.concatenate([piece.predictions for piece in pieces]),
            np.concatenate([piece.labels for piece in pieces]),
            {code: word for piece in pieces for code, word in piece.words.items()},
            frozenset().union(*(piece.problems for piece in pieces)),
        )

    def name(self, code: float) -> str:
        return self.words.get(code, f"{code:g}")

    def tally(self, hashes: Array) -> OutputTally:
        named = {f"score {place}": scores for place, scores in enumerate(self.scores.T)}
        named |= {"prediction": self.predictions, "label": self.labels}
        labelled = int(np.count_nonzero(~np.isnan(self.labels)))
        return OutputTally(int(row_hashes(named, hashes).sum()), labelled, self.problems)


def read_outputs(
    frame: pl.DataFrame, settings: ModelSettings, csv: CsvOptions, join: LabelJoin | None
) -> Outputs:
    scores = np.empty((frame.height, len(settings.score_columns)))
    for place, name in enumerate(settings.score_columns):
        scores[:, place] = outcomes(frame, name, csv)[0]
    predictions, predicted_words = outcomes(frame, settings.prediction, csv)
    labels, words = outcomes(frame, settings.label, csv)
    if join is None or not np.isnan(labels).any():
        return Outputs(scores, predictions, labels, predicted_words | words)
    joined = join.labels_of(frame)
    labels, problems = (
        np.where(np.isnan(labels), joined.labels, labels),
        frozenset(filter(None, [joined.problem])),
    )
    return Outputs(scores, predictions, labels, predicted_words | joined.words | words, problems)
