"""A plan for `auto`, as text: `ials(regularization=130 confidence=28) + jova_hinge(steps=240)`."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxrec.base.model import GradientModel, Model
from jaxrec.base.registry import MODELS
from jaxrec.errors import InputError, unknown
from jaxrec.options import as_text, checked

_MEMBER = re.compile(r"\s*(\w+)\s*(?:\(((?:\s*\w+=[^\s()]*)*+)\s*\))?\s*(?:[+,]|\Z)")


class Member(NamedTuple):
    name: str
    model: Model
    steps: int = 0
    """For a model that takes steps; 0 leaves the number to validation."""

    def text(self, in_full: bool = False) -> str:
        """With the options that differ from the defaults, or else all of them."""
        defaults = dataclasses.asdict(type(self.model)())
        options = dataclasses.asdict(self.model) | ({"steps": self.steps} if self.steps else {})
        settings = " ".join(
            f"{name}={as_text(value).removesuffix('.0')}"
            for name, value in options.items()
            if in_full or value != defaults.get(name)
        )
        return f"{self.name}({settings})" if settings else self.name


def plan_text(members: Sequence[Member], in_full: bool = False) -> str:
    return " + ".join(member.text(in_full) for member in members)


@functools.lru_cache(64)
def parse_plan(text: str) -> tuple[Member, ...]:
    members, position = [], 0
    while text[position:].strip():
        if not (match := _MEMBER.match(text, position)):
            raise InputError(
                f"The plan cannot be read from {text[position : position + 40]!r}. Give a model "
                "folder of auto, or members, such as 'ials(latent=64 sweeps=5) + ease'."
            )
        members.append(_member(match[1], match[2] or ""))
        position = match.end()
    if sum(member.model.reads_text for member in members) > 1:
        raise InputError("A plan can have only one member that reads text.")
    return tuple(members)


def _member(name: str, settings: str) -> Member:
    if name not in (names := [each for each in MODELS if each != "auto"]):
        raise unknown("member", name, names, of="the plan")
    kind = MODELS[name]
    options = dict(setting.rstrip(",").split("=", 1) for setting in settings.split())
    steps = options.pop("steps", 0) if issubclass(kind, GradientModel) else 0
    return Member(name, kind.from_options(options, of=name), checked("steps", steps, int, least=0))
