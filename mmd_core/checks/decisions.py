"""What people have decided about a monitor, as far as it bears on a check."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal


@dataclass(frozen=True)
class Decision:
    """A `feature` of None is the whole monitor. Both days are included; an accept has no last one."""

    kind: Literal["mute", "accept"]
    feature: str | None
    since: date
    until: date | None = None


def bearing_on(decisions: Iterable[Decision], day: date) -> tuple[Decision, ...]:
    """The mutes that cover the day, and each feature's latest accept. One of the whole monitor ends theirs.

    `decisions` come in the order in which they were made.
    """
    kept: dict[tuple[str, str | None], Decision] = {}
    for own in (own for own in decisions if own.since <= day <= (own.until or day)):
        if (own.kind, own.feature) == ("accept", None):
            kept = {key: other for key, other in kept.items() if other.kind != "accept"}
        # How long a mute lasts changes nothing about one day of it.
        kept[own.kind, own.feature] = own if own.kind == "accept" else Decision("mute", own.feature, day, day)
    return tuple(sorted(kept.values(), key=repr))


def decisions_json(decisions: Iterable[Decision]) -> str | None:
    described = [vars(own) for own in decisions]
    return json.dumps(described, default=str) if described else None


def load_decisions(text: str | None) -> tuple[Decision, ...]:
    return tuple(
        Decision(
            own["kind"],
            own["feature"],
            date.fromisoformat(own["since"]),
            own["until"] and date.fromisoformat(own["until"]),
        )
        for own in json.loads(text or "[]")
    )
