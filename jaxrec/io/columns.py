"""The columns that a caller has chosen, and whether a row of names would do as a header."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from jaxrec.errors import unknown
from jaxrec.io.names import feedback_rank, id_rank, key_of, text_rank, time_rank

ROLES = "user", "item", "rating", "text", "time", "event", "status", "clock"


@dataclasses.dataclass(frozen=True)
class Choices:
    """Columns picked by role: a name, a position from 1, or "" to leave the role unfilled."""

    given: Mapping[str, str]
    """By the caller. These must exist."""
    remembered: Mapping[str, str]
    """When a model was fitted. These apply where they exist."""
    history: bool = False
    """Whether text may stand in for the item."""
    about: str = ""
    """`item` or `user` for a table that describes those alone, and so needs only their id."""
    ignored: frozenset[str] = frozenset()
    """The keys of the columns that a model's fit had no use for."""
    night: bool = False
    """Whether the rows carry on a model's log, and so must mean just what its rows did."""

    def lacking(self, roles: Mapping[str, str]) -> list[str]:
        """The roles that a table must have, and that `roles` does not."""
        needed = ["user"] if self.history and "text" in roles else ["user", "item"]
        needed = [self.about] if self.about else needed
        return [role for role in needed if role not in roles]

    def named(self, names: Sequence[str]) -> dict[str, str]:
        """The chosen columns that are among `names`, and "" for a role to be left unfilled."""
        by_key = {key_of(name): name for name in reversed(names) if key_of(name)}
        return {
            role: choice if choice in names or not choice else by_key[key_of(choice)]
            for role, choice in {**self.remembered, **self.given}.items()
            if not choice or choice in names or key_of(choice) in by_key
        }

    def settled(self, names: Sequence[str]) -> dict[str, str]:
        """`named`, with positions too. A given column that is missing is an error."""
        by_position = {str(number): name for number, name in enumerate(names, 1)}
        given = {r: c if c in names else by_position.get(c, c) for r, c in self.given.items()}
        for role, choice in given.items():
            if choice and key_of(choice) not in map(key_of, names):
                raise unknown("column", choice, names, of=f"{role}_column")
        return Choices(given, self.remembered).named(names)

    def match(self, names: Sequence[str]) -> dict[str, str]:
        """The roles that `names` could fill, going by the names alone."""
        roles = self.named(names)
        ranks: dict[str, Callable[[str], Any]] = {
            "user": partial(id_rank, role="user"),
            "item": partial(id_rank, role="item"),
            "rating": feedback_rank,
            "text": text_rank,
            "time": time_rank,
        }
        for role, rank in ranks.items():
            free = [name for name in names if name not in roles.values() and rank(name) is not None]
            if free and role not in roles:
                roles[role] = min(free, key=rank)
        return {role: name for role, name in roles.items() if name}

    def by_name(self) -> Self:
        """The choices without the positions, which a row of data could match by chance."""
        given, remembered = (
            {role: choice for role, choice in choices.items() if not choice.isdigit()}
            for choices in (self.given, self.remembered)
        )
        return dataclasses.replace(self, given=given, remembered=remembered)
