"""A file of a source, as it was when it was listed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataFile:
    path: str
    below_root: str
    size: int
    modified: int | None
    stamp: str

    @property
    def name(self) -> str:
        return self.below_root.rpartition("/")[2]
