"""The exceptions for a user's mistake, and the wording that their messages share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad data, options or names. The message gives the cause and the remedy."""


class Diverged(InputError):
    """Training reached values that are not finite. Other settings may not."""


def unknown(kind: str, name: object, valid: Iterable[object], *, of: str = "") -> InputError:
    """The error for a name that is not among `valid`, pointing at the nearest one that is."""
    names = [str(candidate) for candidate in valid]
    message = f"Unknown {kind} {str(name)!r}" + (f" for {of}." if of else ".")
    if not names:
        return InputError(f"{message} There are no {kind}s to choose from.")
    by_folded = {candidate.casefold(): candidate for candidate in names}
    folded = str(name).casefold()
    # A high cutoff rejects most candidates cheaply, which matters among a million ids.
    for cutoff in (0.8, 0.5, 0.0):
        if nearest := difflib.get_close_matches(folded, by_folded, n=1, cutoff=cutoff):
            break
    message += f" The nearest is {by_folded[nearest[0]]!r}."
    if 1 < len(names) <= 25:
        message += f" Choose from {', '.join(map(repr, names))}."
    return InputError(message)
