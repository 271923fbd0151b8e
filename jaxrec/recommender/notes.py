"""What a caller should know about an answer, beside its lists."""

import contextlib
import contextvars
import logging
from collections.abc import Iterator

_log = logging.getLogger(__name__)

_COLLECTED = contextvars.ContextVar[list[str] | None]("collected", default=None)


def note(message: str) -> None:
    """Logs a warning, unless somebody is collecting them."""
    if (collected := _COLLECTED.get()) is None:
        _log.warning(message)
    else:
        collected.append(message)


@contextlib.contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """For a server, whose notes belong in each answer and not in its log."""
    token = _COLLECTED.set(notes := list[str]())
    try:
        yield notes
    finally:
        _COLLECTED.reset(token)
