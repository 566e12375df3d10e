"""Sending one message through Apprise without letting its URL out."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from logging.handlers import BufferingHandler

# Each of these logs URLs, or parts of them, at some level.
_TALKATIVE_LOGGERS = ("apprise", "urllib3", "requests_oauthlib", "oauthlib")
# Apprise escapes markup for Slack and mail, but Discord and Mattermost act on these even in plain text.
_MENTION = re.compile(r"(?<=<)@|@(?=(?:everyone|here|channel|all)\b)", re.IGNORECASE)


def deliver(variable: str, title: str, body: str, *, good_news: bool) -> str | None:
    """Send to the URL in the environment variable. Returns why that failed, or None if it was accepted."""
    url = os.environ.get(variable, "").strip()
    if not url:
        return f"the environment variable {variable} is not set; set it to an Apprise URL"
    import apprise

    # Without the image addresses, services would have readers fetch Apprise's logo from the web.
    services = apprise.Apprise(
        asset=apprise.AppriseAsset(app_id="mmd-monitor", app_url="", image_url_mask="", image_url_logo="")
    )
    with _withheld_logs() as records:
        try:
            if not services.add(url):
                return (
                    f"{variable} does not hold an Apprise URL; "
                    "a plain webhook is written json://HOST/PATH, or jsons:// for HTTPS"
                )
            accepted = services.notify(
                title=_without_mentions(" ".join(title.split())),
                body=_without_mentions(body),
                body_format=apprise.NotifyFormat.TEXT,
                notify_type=apprise.NotifyType.SUCCESS if good_news else apprise.NotifyType.WARNING,
            )
        except Exception as error:  # Any of a hundred plugins may raise anything, with the URL in its text.
            return f"Apprise failed with {type(error).__name__}; check the URL in {variable}"
    if accepted:
        return None
    status = re.search(r"error=(\d{3})\b", " ".join(record.getMessage() for record in records))
    return f"the service answered HTTP {status[1]}" if status else "the service was not reached or refused it"


def _without_mentions(text: str) -> str:
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", text)


@contextmanager
def _withheld_logs() -> Iterator[list[logging.LogRecord]]:
    kept = BufferingHandler(capacity=1000)
    with ExitStack() as restore:
        for logger in map(logging.getLogger, _TALKATIVE_LOGGERS):
            restore.callback(setattr, logger, "handlers", logger.handlers)
            restore.callback(setattr, logger, "propagate", logger.propagate)
            restore.callback(logger.setLevel, logger.level)
            logger.handlers, logger.propagate = [kept], False
            logger.setLevel(logging.WARNING)
        yield kept.buffer
