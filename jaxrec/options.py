"""Converting and checking a setting that may have been typed as text."""

import datetime
import math
import operator
import re
import types
import typing
from typing import Any, Literal

from jaxrec.errors import InputError, unknown

_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def as_text(value: Any) -> str:
    """An option's value as `checked` reads it back."""
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def checked(
    name: str,
    value: Any,
    kind: Any,
    least: float | None = None,
    above: float | None = None,
    below: float | None = None,
    most: float | None = None,
) -> Any:
    """Converts `value`, which may be text, to `kind`, or says what is wrong with it."""
    bounds = least, above, below, most
    if typing.get_origin(kind) in (types.UnionType, typing.Union):  # Such as `float | None`.
        (kind,) = set(typing.get_args(kind)) - {types.NoneType}
        return None if str(value) == "None" else checked(name, value, kind, *bounds)
    if typing.get_origin(kind) is Literal:
        if str(value) not in (choices := {str(each): each for each in typing.get_args(kind)}):
            raise unknown("value", value, choices, of=name)
        return choices[str(value)]
    if typing.get_origin(kind) is tuple:
        if isinstance(value, str):
            value = value.split(",") if value.strip() else []
        parts = value if isinstance(value, list | tuple | range) else [value]
        return tuple(checked(name, part, typing.get_args(kind)[0], *bounds) for part in parts)
    if kind is str:
        return "" if value is None else str(value)
    if kind is bool:
        if str(value).lower() not in _SWITCHES:
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return _SWITCHES[str(value).lower()]
    if kind not in (int, float):
        raise InputError(
            f"{name} has the type {kind}. An option must be an int, a float, a bool, a str, "
            "a Literal or a tuple of one of those, or None."
        )
    try:
        number = kind(str(value))
        if not math.isfinite(number):
            raise ValueError
    except (ValueError, OverflowError):
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {wanted}, not {value!r}.") from None
    for bound, holds, words in [
        (least, operator.ge, "at least"),
        (above, operator.gt, "above"),
        (below, operator.lt, "below"),
        (most, operator.le, "at most"),
    ]:
        if bound is not None and not holds(number, bound):
            raise InputError(f"{name} must be {words} {bound}, not {value}.")
    return number


def duration(name: str, value: object) -> float:
    """Seconds, from text such as `14d`, a `timedelta`, or a plain number."""
    if isinstance(value, datetime.timedelta):
        return checked(name, value.total_seconds(), float, above=0)
    form = r"([\d.]+) *(|s|min|h|d|w|hours?|days?|weeks?)"
    if not (match := re.fullmatch(form, str(value).strip().lower())):
        raise InputError(f"{name} must be a length such as 14d, 2w, 12h or 30min, not {value!r}.")
    return checked(name, match[1], float, above=0) * _SECONDS[match[2][:1]]
