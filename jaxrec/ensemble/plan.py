"""A plan for `auto`, as text: `ials(regularization=130 confidence=28) + jova_hinge(steps=240)`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from jaxrec.base.model import Model
from jaxrec.base.registry import MODELS, ModelLike, configure, name_of
from jaxrec.errors import InputError, unknown
from jaxrec.options import as_text, checked

_MEMBER = re.compile(r"\s*(\w+)\s*(?:\(((?:\s*\w+=[^\s()]*)*+)\s*\))?\s*(?:[+,]|\Z)")


class Member(NamedTuple):
    name: str
    model: Model
    steps: int = 0
    """For a model trained by gradient descent; 0 leaves the number to validation."""

    def text(self, in_full: bool = False) -> str:
        """With the options that differ from the defaults, or else all of them."""
        options = self.model.options if in_full else self.model.changed_options
        settings = " ".join(
            f"{name}={_escaped(value)}"
            for name, value in (options | ({"steps": self.steps} if self.steps else {})).items()
        )
        return f"{self.name}({settings})" if settings else self.name


def serves_newcomers(member: Member) -> bool:
    """Whether it ranks for users, or ranks items, that have no like."""
    return member.model.reads_text or member.model.needs_a_table


def ridge_among(members: Sequence[Member]) -> int | None:
    """The place of the member that works from the tables alone."""
    return next((n for n, each in enumerate(members) if each.model.needs_a_table), None)


def plan_text(members: Sequence[Member], in_full: bool = False) -> str:
    return " + ".join(member.text(in_full) for member in members)


def member(model: ModelLike, **options: Any) -> Member:
    return Member(name_of(model), configure(model, options))


def members_of(plan: Any) -> tuple[Member, ...]:
    """From a plan's text, or from a list of such texts and model objects."""
    members: list[Member] = []
    for part in plan if isinstance(plan, list | tuple) else [plan or ""]:
        if isinstance(part, str):
            members += [_parsed(*each) for each in named_parts(part)]
        else:
            members.append(part if isinstance(part, Member) else member(part))
    if any(each.name == "auto" for each in members):
        raise InputError("auto cannot be a member of its own plan.")
    if sum(each.model.reads_text for each in members) > 1:
        raise InputError("A plan can have only one member that reads text.")
    return tuple(members)


def named_parts(text: str) -> Iterator[tuple[str, str]]:
    """The name and the settings of each member."""
    position = 0
    while text[position:].strip():
        if not (match := _MEMBER.match(text, position)):
            raise InputError(
                f"The plan cannot be read from {text[position : position + 40]!r}. Write models "
                "as in 'ials(latent=64 sweeps=5) + ease' or, for --plan, give a folder of auto."
            )
        yield match[1], match[2] or ""
        position = match.end()


def settings_of(text: str) -> dict[str, str]:
    pairs = (setting.rstrip(",").split("=", 1) for setting in text.split())
    return {option: unquote(value) for option, value in pairs}


def _parsed(name: str, settings: str) -> Member:
    if name not in MODELS:
        raise unknown("member", name, [each for each in MODELS if each != "auto"], of="the plan")
    options: dict[str, Any] = settings_of(settings)
    steps = options.pop("steps", 0) if MODELS[name].stops_early else 0
    return Member(name, configure(name, options), checked("steps", steps, int, least=0))


def _escaped(value: Any) -> str:
    text = as_text(value).removesuffix(".0") if isinstance(value, float) else as_text(value)
    return re.sub(r"[\s()%]|,$", lambda match: quote(match[0], safe=""), text)
