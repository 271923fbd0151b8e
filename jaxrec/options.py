"""Converting and checking a setting that may have been typed as text."""

import math
import operator
import types
import typing
from typing import Any, Literal

from jaxrec.errors import InputError, unknown

_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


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
