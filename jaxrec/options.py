"""Declaring, parsing and checking the options of a frozen config."""

import dataclasses
import math
import operator
import typing
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from jaxrec.errors import InputError, unknown

_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def option(
    doc: str,
    *,
    least: float | None = None,
    above: float | None = None,
    below: float | None = None,
    most: float | None = None,
) -> dict[str, Any]:
    """What an option means and the values it takes, to go in its `Annotated` type."""
    return {"doc": doc, "least": least, "above": above, "below": below, "most": most}


class Range(NamedTuple):
    """Positive numbers for tuning to try, on a log scale."""

    low: float
    high: float


Space = Mapping[str, Range | list[Any]]
"""For each option worth tuning, a range or a list of choices that includes its default."""


@dataclasses.dataclass(frozen=True)
class Config:
    """A set of options, each converted to its declared type and checked on construction.

    A subclass changes a default by repeating the option with its plain type.
    """

    def __post_init__(self) -> None:
        for name, (kind, spec) in self.declarations().items():
            value = checked(name, getattr(self, name), kind, **spec)
            object.__setattr__(self, name, value)

    @classmethod
    def declarations(cls) -> dict[str, tuple[Any, dict[str, Any]]]:
        """The type and the `option` of each field."""
        declared = {
            name: typing.get_args(hint)
            for base in reversed(cls.__mro__)
            for name, hint in vars(base).get("__annotations__", {}).items()
            if typing.get_origin(hint) is typing.Annotated
        }
        return {field.name: declared[field.name] for field in dataclasses.fields(cls)}

    @classmethod
    def from_options(cls, options: Mapping[str, Any], of: str) -> Self:
        """Builds the config from values or their text, naming `of` if an option is unknown."""
        valid = cls.declarations()
        for name in options:
            if name not in valid:
                raise unknown("option", name, valid, of=of)
        return cls(**options)


def as_text(value: Any) -> str:
    """An option's value as `checked` reads it back."""
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def checked(
    name: str,
    value: Any,
    kind: Any,
    doc: str = "",
    least: float | None = None,
    above: float | None = None,
    below: float | None = None,
    most: float | None = None,
) -> Any:
    """Converts `value`, which may be text, to `kind`, or says what is wrong with it."""
    if typing.get_origin(kind) is Literal:
        if value not in typing.get_args(kind):
            raise unknown("value", value, typing.get_args(kind), of=name)
        return value
    if typing.get_origin(kind) is tuple:
        if isinstance(value, str):
            value = value.split(",") if value.strip() else []
        parts = value if isinstance(value, list | tuple | range) else [value]
        return tuple(checked(name, part, int, doc, least, above, below, most) for part in parts)
    if kind is str:
        return "" if value is None else str(value)
    if kind is bool:
        if str(value).lower() not in _SWITCHES:
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return _SWITCHES[str(value).lower()]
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
