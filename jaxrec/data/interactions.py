"""Who did what: numbered users and items, their events, and the likes that follow from those."""

import dataclasses
from collections.abc import Callable, Hashable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from jaxrec.data.events import Events, Pairs
from jaxrec.data.ids import Ids
from jaxrec.data.ratings import LikeRule
from jaxrec.data.side_tables import SideTable
from jaxrec.schema.schema import Schema

_T = TypeVar("_T")


@dataclasses.dataclass(frozen=True)
class Conventions:
    """How a model's data was read, so that its nights, histories and test files are read alike."""

    rule: LikeRule
    choices: dict[str, str]
    """The columns that the caller picked, by role."""
    event_weights: dict[str, float] = dataclasses.field(default_factory=dict)
    """Those that the caller gave."""
    schema: Schema = dataclasses.field(default_factory=Schema)


@dataclasses.dataclass(frozen=True)
class Source:
    """How a table was read."""

    rows: int
    """Data rows, before any was left out."""
    schema: Schema
    choices: dict[str, str]
    """The columns that the caller picked, by role."""
    rows_without_id: int = 0
    time_fault: str = ""
    """Why the times cannot split the data, if they cannot."""
    event_weights: dict[str, float] = dataclasses.field(default_factory=dict)
    files: tuple[Path, ...] = ()
    is_matrix: bool = False
    has_ambiguous_dates: bool = False
    """Whether they could be read day first or month first."""
    places: pd.Index | None = None
    """Where each event stood in its file. Only a night keeps these."""

    @property
    def columns(self) -> dict[str, str]:
        """The name of the column that played each role."""
        return self.schema.roles


class Remarks(NamedTuple):
    """Texts that are about no item, which only a history can have."""

    users: np.ndarray
    texts: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """The result of `jaxrec.read`. It keeps every row, and its other views are derived.

    `users`, `items`, `ratings`, `texts` and `liked` have one entry for each distinct pair of a
    user and an item, and the length of the data is the number of those pairs.
    """

    user_ids: Ids
    item_ids: Ids
    events: Events
    rule: LikeRule
    source: Source
    remarks: Remarks | None = None
    protocol: str | None = None
    """If a split has held part of it out, how. A fit then validates in the same way."""
    user_table: SideTable | None = None
    item_table: SideTable | None = None

    def __len__(self) -> int:
        return len(self.users)

    def __repr__(self) -> str:
        return f"<{self.summary()}>"

    def summary(self) -> str:
        """The counts and the rule for likes, in a line."""
        users, items = self.shape
        return f"{users} users, {items} items, {self.liked.sum()} likes; {self.rule}"

    @cached_property
    def pairs(self) -> Pairs:
        return self.events.merged()

    @property
    def users(self) -> np.ndarray:
        """Positions in `user_ids`, ascending."""
        return self.pairs.users

    @property
    def items(self) -> np.ndarray:
        """Positions in `item_ids`."""
        return self.pairs.items

    @property
    def ratings(self) -> np.ndarray | None:
        return self.pairs.ratings

    @property
    def texts(self) -> np.ndarray | None:
        return self.pairs.texts

    @property
    def rated(self) -> np.ndarray:
        """Which pairs say whether they are liked, as an empty rating does not."""
        return np.ones(len(self), bool) if self.ratings is None else ~np.isnan(self.ratings)

    @property
    def unrated(self) -> int:
        """The number of pairs whose rating was left empty. They are seen but not liked."""
        return int(np.sum(~self.rated))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    @property
    def conventions(self) -> Conventions:
        source = self.source
        return Conventions(self.rule, source.choices, source.event_weights, source.schema)

    @cached_property
    def liked(self) -> np.ndarray:
        """Which pairs count as positive."""
        return np.ones(len(self), bool) if self.ratings is None else self.rule.likes(self.ratings)

    @cached_property
    def likes(self) -> sparse.csr_array:
        """Users x items, 1 for a like."""
        return binary_matrix(self.users[self.liked], self.items[self.liked], self.shape)

    @cached_property
    def seen(self) -> sparse.csr_array:
        """Users x items, 1 for any pair, liked or not."""
        return binary_matrix(self.users, self.items, self.shape)

    @cached_property
    def rejected(self) -> sparse.csr_array:
        """Users x items, 1 for a pair that was disliked, or whose like was undone."""
        keep = self.rated & ~self.liked
        return binary_matrix(self.users[keep], self.items[keep], self.shape)

    def subset(self, keep: np.ndarray) -> Self:
        """The pairs that `keep` selects, with every user and item numbered as before."""
        kept = np.zeros(len(self), bool)
        kept[keep] = True
        return self.with_events(kept[self.pairs.of_event])

    def with_events(self, keep: np.ndarray) -> Self:
        """The events that a mask selects, with every user and item numbered as before."""
        return dataclasses.replace(self, events=self.events.take(keep))

    def derived(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """`compute()`, kept for as long as this data is, so that several fits can share it."""
        results = vars(self).setdefault("_derived", {})
        if key not in results:
            results[key] = compute()
        return results[key]

    def compact(self) -> Self:
        """The same events, without the users and the items that are in none and in no table."""
        (kept_users, users), (kept_items, items) = (
            np.unique(numbers, return_inverse=True)
            for numbers in (self.events.users, self.events.items)
        )
        events = dataclasses.replace(
            self.events, users=users.astype(np.int32), items=items.astype(np.int32)
        )
        return dataclasses.replace(
            self,
            user_ids=Ids(self.user_ids.values[kept_users]),
            item_ids=Ids(self.item_ids.values[kept_items]),
            events=events,
            remarks=None,
        ).with_tables(self.user_table, self.item_table)

    def with_tables(self, users: SideTable | None, items: SideTable | None) -> Self:
        """With those tables that are given. Their new ids come after the present ones."""
        changes: dict[str, Any] = {}
        for role, table in {"user": users, "item": items}.items():
            if table is not None:
                ids = getattr(self, f"{role}_ids").extended(table.ids)
                changes |= {f"{role}_table": table, f"{role}_ids": ids}
        changes = {name: new for name, new in changes.items() if new is not getattr(self, name)}
        return dataclasses.replace(self, **changes) if changes else self

    def writings(self) -> tuple[list[str], np.ndarray]:
        """Every review and remark, and the number of each one's user."""
        if self.texts is None:
            return [], self.users[:0]
        users, texts = self.remarks or (self.users[:0], self.texts[:0])
        return [*self.texts, *texts], np.concatenate([self.users, users])


def binary_matrix(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """A matrix with a 1 at each of the given distinct positions."""
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
