"""What is known of where a change lies. These values hold counts and bounds, and never a row."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Condition:
    """A category's `value`, the nulls, or a range from `low` through `high`.

    An end is open where no row lies beyond it. Times are UTC microseconds; in the reference, a time
    stands for the same stretch of each of its windows.
    """

    column: str
    kind: Literal["category", "null", "number", "time"]
    value: str | None = None
    low: float = 0.0
    high: float = 0.0
    open_below: bool = False
    open_above: bool = False


@dataclass(frozen=True)
class Symptom:
    """The values of a feature that became more common.

    `at_least`, `below` and `equal` refer to `number`, and `category` and `other_than` to `text`. A `misfit`
    does not go with the row's value of the feature `text`. `unseen` values are not in the reference, and
    `moved` vectors lie in a new direction.
    """

    feature: str
    kind: Literal[
        "null", "present", "at_least", "below", "equal", "category", "other_than", "unseen", "misfit", "moved"
    ]
    number: float = 0.0
    text: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether a row's own value tells if it has the symptom, so that anyone can count them."""
        return self.kind not in ("unseen", "misfit", "moved")


@dataclass(frozen=True)
class Count:
    """Of `rows`, `hits` have the symptom."""

    hits: int
    rows: int

    @property
    def share(self) -> float:
        return self.hits / max(self.rows, 1)


@dataclass(frozen=True)
class Slice:
    """`p_value` is from rows that had no part in finding the slice, corrected for the slices tried on them.

    `strength` is its evidence over what the reference's own windows show in slices of the same columns.
    """

    conditions: tuple[Condition, ...]
    features: tuple[str, ...]
    symptom: Symptom
    current: Count
    reference: Count
    elsewhere: Count
    p_value: float
    strength: float


@dataclass(frozen=True)
class Mix:
    """`mmd2` is U summed over the changed features, and `mmd2_reweighted` the same once the reference has
    the window's shares of `column`. `group` is the one whose share moved most."""

    column: str
    mmd2: float
    mmd2_reweighted: float
    group: Condition
    share_reference: float
    share_current: float

    @property
    def explained(self) -> float:
        return min(1.0, 1 - self.mmd2_reweighted / self.mmd2)


@dataclass(frozen=True)
class Explanation:
    """Best first. `everywhere` names the features that changed and that no slice or mix accounts for.

    All counts are of the `rows` that were looked at, the reference's and the window's.
    """

    slices: tuple[Slice, ...]
    mix: tuple[Mix, ...]
    everywhere: tuple[str, ...]
    rows: tuple[int, int]

    @property
    def is_of_a_change(self) -> bool:
        return bool(self.slices or self.mix or self.everywhere)
