"""The exceptions for a user's mistake, and the wording that their messages share."""

import contextlib
import contextvars
import difflib
import itertools
from collections.abc import Iterable, Iterator

# Finding the nearest among more names than this would be a noticeable wait.
_MOST_SEARCHED = 20_000
_SUGGESTING = contextvars.ContextVar("suggesting", default=True)
"""Whether an unknown id's error names the nearest id. That is slow, and tells of other users."""


@contextlib.contextmanager
def without_suggestions() -> Iterator[None]:
    token = _SUGGESTING.set(False)
    try:
        yield
    finally:
        _SUGGESTING.reset(token)


class InputError(ValueError):
    """Bad data, options or names. The message gives the cause and the remedy."""

    argument = ""
    """The name of the argument at fault, where that is known."""


@contextlib.contextmanager
def blaming(argument: str) -> Iterator[None]:
    """Gives its `argument` to any `InputError` that has none."""
    try:
        yield
    except InputError as error:
        error.argument = error.argument or argument
        raise


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Starts the message of any `InputError` with the file or the table that it is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


class NoRows(InputError):
    """The data holds no event. That is no fault in one night of a log."""


class Diverged(InputError):
    """Training reached values that are not finite. Other settings may not."""


class OutOfMemory(InputError):
    """A fit needed more memory than its estimate said."""


def is_out_of_memory(error: Exception) -> bool:
    """Whether the host or a device ran out. JAX has no exception class for that."""
    return isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)


def unknown(kind: str, name: object, valid: Iterable[object], *, of: str = "") -> InputError:
    """The error for a name that is not among `valid`, pointing at the nearest one that is."""
    message = f"Unknown {kind} {str(name)!r}" + (f" for {of}." if of else ".")
    if kind in ("user", "item") and not _SUGGESTING.get():
        return InputError(message)
    names = [str(candidate) for candidate in itertools.islice(valid, _MOST_SEARCHED + 1)]
    if not names:
        return InputError(f"{message} There are no {kind}s to choose from.")
    if len(names) > _MOST_SEARCHED:
        return InputError(message)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    folded = str(name).casefold()
    # A high cutoff rejects most candidates cheaply.
    for cutoff in (0.8, 0.5, 0.0) if len(names) < _MOST_SEARCHED / 10 else (0.8,):
        if nearest := difflib.get_close_matches(folded, by_folded, n=1, cutoff=cutoff):
            message += f" The nearest is {by_folded[nearest[0]]!r}."
            break
    if 1 < len(names) <= 25:
        message += f" Choose from {', '.join(map(repr, names))}."
    return InputError(message)
