"""Hyperparameters: frozen, checked, and a pytree in which only some are static."""

import dataclasses
import inspect
import typing
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self, dataclass_transform

import jax

from jaxrec.errors import unknown
from jaxrec.options import checked


class Option(NamedTuple):
    doc: str = ""
    bounds: tuple[float | None, ...] = ()
    static: bool = True


def option(
    doc: str,
    *,
    least: float | None = None,
    above: float | None = None,
    below: float | None = None,
    most: float | None = None,
    static: bool = True,
) -> Option:
    """Describes an option, as in `rate: Annotated[float, option("step size", above=0)] = 0.1`.

    Args:
        doc: its line in `jaxrec models`.
        least: the lowest value allowed.
        above: a value that it must exceed.
        below: a value that it must stay under.
        most: the highest value allowed.
        static: if false, jitted code sees a traced number, so a new value compiles nothing.
            Such an option cannot set a shape or decide an `if`.
    """
    return Option(doc, (least, above, below, most), static)


class Range(NamedTuple):
    """Positive numbers for tuning to try, on a log scale."""

    low: float
    high: float


Space = Mapping[str, Range | list[Any]]
"""For each option worth tuning, a range or a list of choices."""


@dataclass_transform(frozen_default=True)
class Config:
    """Every subclass is a frozen dataclass, whose fields are converted and checked when it is made.

    A subclass that repeats an option changes its default, and keeps its description and bounds.
    """

    declarations: ClassVar[dict[str, tuple[Any, Option]]] = {}
    """The type and the description of each option."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        inherited = {
            name: declared
            for base in reversed(cls.__bases__)
            for name, declared in getattr(base, "declarations", {}).items()
        }
        # A dataclass would ignore a new default that comes without its type.
        retyped = {name: inherited[name][0] for name in vars(cls) if name in inherited}
        cls.__annotations__ = retyped | inspect.get_annotations(cls)
        fields = dataclasses.fields(dataclasses.dataclass(frozen=True)(cls))  # type: ignore[arg-type]
        del cls.__setattr__, cls.__delattr__  # They would stop `@dataclass` from being written too.
        hints = inspect.get_annotations(cls, eval_str=True)
        cls.declarations = {
            f.name: _declared(hints.get(f.name), inherited.get(f.name)) for f in fields
        }
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def __setattr__(self, name: str, value: Any) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to {name!r}")

    def __post_init__(self) -> None:
        for name, (kind, spec) in self.declarations.items():
            vars(self)[name] = checked(name, getattr(self, name), kind, *spec.bounds)

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declarations}

    @property
    def changed_options(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        defaults = type(self)().options
        return {name: value for name, value in self.options.items() if value != defaults[name]}

    def replace(self, **options: Any) -> Self:
        """A copy with these options changed."""
        return type(self)(**self.options | options)

    def unchecked(self, **options: Any) -> Self:
        """`replace` for use under `jit`, where values cannot be checked."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self) | options)
        return changed

    @classmethod
    def from_options(cls, options: Mapping[str, Any], of: str) -> Self:
        """Builds the config from values or their text, naming `of` if an option is unknown."""
        for name in options:
            if name not in cls.declarations:
                raise unknown("option", name, cls.declarations, of=of)
        return cls(**options)

    @classmethod
    def sharing(cls, whole: "Config") -> Self:
        """One with the values of `whole` for the options that both have. It works under `jit`."""
        return cls().unchecked(**{n: vars(whole)[n] for n in cls.declarations if n in vars(whole)})

    def _flatten(self) -> tuple[list[dict[str, Any]], tuple[Any, ...]]:
        traced = {n: vars(self)[n] for n, (_, spec) in self.declarations.items() if not spec.static}
        return [traced], tuple(item for item in vars(self).items() if item[0] not in traced)

    @classmethod
    def _unflatten(cls, static: tuple[Any, ...], children: Any) -> Self:
        config = object.__new__(cls)  # Tracers cannot be checked.
        vars(config).update(static, **children[0])
        return config


def _declared(hint: Any, inherited: tuple[Any, Option] | None) -> tuple[Any, Option]:
    kind, spec = inherited or (None, Option())
    if typing.get_origin(hint) is not Annotated:
        return hint or kind, spec
    kind, *notes = typing.get_args(hint)
    return kind, next((note for note in notes if isinstance(note, Option)), spec)
