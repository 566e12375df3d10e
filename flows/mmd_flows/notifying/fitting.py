"""A message's text as one service must get it: with no markup or mention that acts, and within its limit."""

import re
from bisect import bisect_right
from typing import Any

from apprise import NotifyFormat, OverflowMode
from apprise.conversion import convert_between
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.mattermost import NotifyMattermost
from apprise.plugins.rocketchat import NotifyRocketChat
from apprise.plugins.zulip import NotifyZulip

from mmd_flows.notifying.letters import Letter

_GAP = "\N{ZERO WIDTH SPACE}"
# Any target may be a bridge to a chat, so these are defused everywhere. In a chat, every @name is.
_BROADCAST = re.compile(r"(?<=<)@|@(?=(?:everyone|here|channel|all)\b)", re.IGNORECASE)
_CHATS = (NotifyDiscord, NotifyMattermost, NotifyRocketChat, NotifyZulip)
_MARKDOWN = re.compile(r"[\\`*_~|\[\]()<>$&]|^\s*[#+=-]|:(?=[\w+-]+:)", re.MULTILINE)
# What Apprise puts around a title that it joins to the body, at most.
_TITLE_MARKUP = 16


def fitted(service: Any, letter: Letter) -> tuple[str, str]:
    """The title and the body. What does not fit goes from the finding first, to keep the commands."""
    title = " ".join(letter.title.split())
    if 0 < service.title_maxlen < len(title):
        # The monitor's name is what may be long, and the news follows it.
        half = (service.title_maxlen - 1) // 2
        title = f"{title[:half]}…{title[-half:]}"
    # Zulip's title is the topic, where nothing acts.
    title = title if isinstance(service, NotifyZulip) else _inert(service, title)
    joined = service.title_maxlen <= 0 or service.overflow_amalgamate_title
    room = service.body_maxlen - joined * (_size(service, title) + _TITLE_MARKUP)

    def body(finding: str, footer: str, link: str) -> str:
        return "\n".join(filter(None, [_inert(service, f"{finding}\n{footer}".strip()), link]))

    whole = body(letter.finding, letter.footer, letter.link)
    if _size(service, whole) <= room or service.overflow_mode == OverflowMode.SPLIT:
        return title, whole
    pointer = f"… The rest: notification {letter.notification_id} in the warehouse."
    endings = [
        (letter.footer, letter.link),
        (letter.footer.partition("\n")[0], letter.link),
        ("", letter.link),
    ]
    ending = next((each for each in endings if 2 * _size(service, body(pointer, *each)) <= room), ("", ""))
    lengths = range(1, min(len(letter.finding), room) + 1)
    kept = bisect_right(
        lengths, room, key=lambda n: _size(service, body(letter.finding[:n] + pointer, *ending))
    )
    return title, body(letter.finding[:kept] + pointer, *ending)


def _inert(service: Any, text: str) -> str:
    text = text.replace("@", f"@{_GAP}") if isinstance(service, _CHATS) else _BROADCAST.sub(f"@{_GAP}", text)
    if isinstance(service, NotifyZulip):
        # Zulip's Markdown has no escapes, but leaves a block of code alone.
        return "```text\n" + re.sub("`(?=`)", f"`{_GAP}", text) + "\n```"
    # Apprise escapes for a service that it knows to read Markdown, but takes these two for plain text.
    if isinstance(service, _CHATS) and service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT:
        return _MARKDOWN.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)
    return text


def _size(service: Any, text: str) -> int:
    """As Apprise will send it, and in bytes, since services count bytes, UTF-16 units or characters."""
    sent_as = service.resolve_format(NotifyFormat.TEXT)
    converted = service.dialect_convert(convert_between(NotifyFormat.TEXT, sent_as, text), sent_as)
    return len(converted.encode())
