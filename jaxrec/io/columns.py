"""Which column of a table holds the user, the item, the rating, the text and the time."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from jaxrec.errors import InputError, unknown

Kind = Literal["rating", "count", "unnamed"]


def _with_id(*nouns: str) -> list[str]:
    return [noun + ending for ending in ("id", "", "name", "title", "code") for noun in nouns]


_RATINGS = ["rating", "ratings", "stars", "star", "overall", "score", "liked", "like", "label"]
_COUNTS = ["play", "click", "quantity", "qty", "count", "view", "listen", "weight", "purchase"]
# In order of preference, in lower case and without spaces or punctuation.
_USUAL_NAMES = {
    "user": [*_with_id("user", "customer", "reviewer", "member", "visitor", "client"), "uid"],
    "item": [
        *["itemid", "item", "asin"],
        *_with_id("movie", "product", "business", "book", "track", "song", "artist", "film"),
        *_with_id("item", "game", "article", "video", "anime", "recipe"),
        *["iid", "isbn", "sku", "stockcode", "title"],
    ],
    "rating": [*_RATINGS, *(noun + ending for noun in _COUNTS for ending in ("s", ""))],
    "text": ["reviewtext", "review", "text", "reviewbody", "comment", "reviews", "comments"],
    "time": ["timestamp", "unixreviewtime", "time", "datetime", "date", "reviewtime", "createdat"],
}
ROLES = tuple(_USUAL_NAMES)
_WITHOUT_HEADER = "user", "item", "rating", "time"


@dataclasses.dataclass(frozen=True)
class Choices:
    """Columns picked by role: a name, a position from 1, or "" to leave the role unfilled."""

    given: Mapping[str, str]
    """By the caller. These must exist."""
    remembered: Mapping[str, str]
    """When a model was fitted. These apply where they exist."""
    history: bool = False
    """Whether text may stand in for the item."""
    items_only: bool = False
    """Whether the table is about items, and so has no users."""

    def lacking(self, roles: Mapping[str, str]) -> list[str]:
        """The roles that a table must have, and that `roles` does not."""
        needed = ["user"] if self.history and "text" in roles else ["user", "item"]
        needed = ["item"] if self.items_only else needed
        return [role for role in needed if role not in roles]

    def match(self, names: Sequence[str]) -> dict[str, str]:
        """The roles that `names` can fill: by a chosen name, or else by a usual one."""
        by_key = {key_of(name): name for name in reversed(names) if key_of(name)}
        chosen = {**self.remembered, **self.given}
        roles = {
            role: choice if choice in names else by_key[key_of(choice)]
            for role, choice in chosen.items()
            if choice and (choice in names or key_of(choice) in by_key)
        }
        for role, usual in _USUAL_NAMES.items():
            free = {key: name for key, name in by_key.items() if name not in roles.values()}
            candidates = [free[key] for key in usual if key in free]
            if role == "rating":
                candidates += [name for name in free.values() if _is_rating_like(name)]
            if candidates and role not in roles and chosen.get(role) != "":
                roles[role] = candidates[0]
        return roles

    def by_name(self) -> Self:
        """The choices without the positions, which a row of data could match by chance."""
        given, remembered = (
            {role: choice for role, choice in choices.items() if not choice.isdigit()}
            for choices in (self.given, self.remembered)
        )
        return dataclasses.replace(self, given=given, remembered=remembered)

    def assign(self, names: Sequence[str], header: bool) -> dict[str, str]:
        """The column for each role that has one."""
        by_position = {str(number): name for number, name in enumerate(names, 1)}
        given = {r: c if c in names else by_position.get(c, c) for r, c in self.given.items()}
        for role, choice in given.items():
            if choice and key_of(choice) not in map(key_of, names):
                raise unknown("column", choice, names, of=f"{role}_column")
        roles = Choices(given, self.remembered).match(names)
        if not header:
            for role, name in zip(_WITHOUT_HEADER, names, strict=False):
                if {**self.remembered, **given}.get(role) != "" and name not in roles.values():
                    roles.setdefault(role, name)
        if lacking := self.lacking(roles):
            raise InputError(
                f"No {lacking[0]} column was found among {', '.join(map(repr, names[:30]))}. "
                f"Name it with {lacking[0]}_column."
            )
        for name in roles.values():
            if list(roles.values()).count(name) > 1:
                raise InputError(f"The column {name!r} was given two roles; each needs its own.")
            if names.count(name) > 1:
                raise InputError(f"Two columns are named {name!r}. Rename or remove one.")
        return roles


def usual_names(role: str) -> str:
    """The names that a column is found by, for a message."""
    return ", ".join(map(repr, _USUAL_NAMES[role]))


def rating_kind(name: str) -> Kind:
    """What a column's name says about its numbers."""
    words = _words(name)
    if words & set(_RATINGS):
        return "rating"
    return "count" if any(noun in word for word in words for noun in _COUNTS) else "unnamed"


def _is_rating_like(name: str) -> bool:
    """True of `star_rating` or `playCount`, but not of `avg_rating` or `rating_date`."""
    own = {"user", "my", "review", "book", "movie", "value", "num", "n", "of", "total", "out"}
    counts = {noun + ending for noun in _COUNTS for ending in ("", "s", "count")}
    words = _words(name) - own
    if words & set(_RATINGS):
        return words <= set(_RATINGS) and not _words(name) & {"num", "n", "total"}
    return bool(words) and words <= counts and "review" not in _words(name)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def key_of(name: str) -> str:
    """A name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())
