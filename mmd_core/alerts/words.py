"""The words that rose and fell in a text feature, each by the share of rows that hold it."""

import math

from mmd_core.alerts.changes import Region, WordsMoved
from mmd_core.alerts.wording.values import quoted
from mmd_core.batches.tallies import Tally

# A word of fewer rows says little, and may be someone's name or address.
_LEAST_ROWS = 5
# In standard errors. Among hundreds of words, a few reach this by chance, so half the best is asked too.
_LEAST_SCORE = 2.5
_NAMED, _BARS = 4, 12


class Words:
    def __init__(self, name: str, reference: Tally, current: Tally) -> None:
        before, now = (side.columns[name].categories for side in (reference, current))
        # Among the rows that have a text, so that more nulls do not make every word fall.
        first, second = (max(1, side.rows - side.columns[name].missing) for side in (reference, current))
        scored = []
        for word in before.keys() | now.keys():
            pooled = (before[word] + now[word]) / (first + second)
            if max(before[word], now[word]) >= _LEAST_ROWS and pooled < 1:
                shares = before[word] / first, now[word] / second
                error = math.sqrt(pooled * (1 - pooled) * (1 / first + 1 / second))
                scored.append(((shares[1] - shares[0]) / error, word, shares))
        self._scored = sorted(scored, key=lambda entry: (-abs(entry[0]), entry[1]))[: 50 * _BARS]

    def change(self, *, beyond_segment: bool) -> WordsMoved:
        return WordsMoved(self._moved(1)[:_NAMED], self._moved(-1)[:_NAMED], beyond_segment)

    def peak(self, sign: int) -> Region | None:
        return next(iter(self._moved(sign)), None)

    def histogram(self) -> list[Region]:
        return [_region(word, shares) for _, word, shares in sorted(self._scored[:_BARS], reverse=True)]

    def _moved(self, sign: int) -> tuple[Region, ...]:
        own = [(sign * score, word, shares) for score, word, shares in self._scored if sign * score > 0]
        least = max([_LEAST_SCORE, *(score / 2 for score, _, _ in own[:1])])
        return tuple(_region(word, shares) for score, word, shares in own if score >= least)


def _region(word: str, shares: tuple[float, float]) -> Region:
    return Region("category", quoted(word), None, None, *shares)
