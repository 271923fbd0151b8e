"""Putting off Ctrl-C and SIGTERM until training has written a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

# What a process does with each when nobody has said otherwise.
_USUAL: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Interrupt:
    """The signal that has asked this process to stop."""

    number = 0
    """0 until one has."""


@contextlib.contextmanager
def deferred_interrupt(wanted: bool) -> Iterator[Interrupt]:
    """If `wanted`, notes a first signal, and acts on it when the block ends. A second acts at once.

    Ctrl-C then raises `KeyboardInterrupt`, and SIGTERM exits with the status that a shell expects.
    """
    interrupt = Interrupt()
    can_defer = wanted and threading.current_thread() is threading.main_thread()
    ours = [each for each in _USUAL if can_defer and signal.getsignal(each) is _USUAL[each]]

    def defer(number: int, _: object) -> None:
        interrupt.number = number
        signal.signal(number, _USUAL[number])

    for each in ours:
        signal.signal(each, defer)
    try:
        yield interrupt
    finally:
        for each in ours:
            signal.signal(each, _USUAL[each])
    if interrupt.number == signal.SIGINT:
        raise KeyboardInterrupt
    if interrupt.number:
        raise SystemExit(128 + interrupt.number)
