"""The users that a model was fitted on, and how any user becomes a query."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from jaxrec.base.model import Model, TrainingData
from jaxrec.base.query import Queries, zero_rows
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions, binary_matrix
from jaxrec.data.item_sets import ItemSets
from jaxrec.data.timeline import Recency, Scales, positions_within, recency_of, scales_of
from jaxrec.data.titles import Titles
from jaxrec.side import SideFeatures
from jaxrec.text.profiles import Profiles
from jaxrec.text.reader import TextReader


@dataclasses.dataclass(frozen=True, eq=False)
class UserHistories:
    """The users and the items of a fitted model, and all that it is shown of those users."""

    user_ids: Ids
    item_ids: Ids
    likes: sparse.csr_array
    seen: sparse.csr_array
    rejected: sparse.csr_array
    """What they disliked or sent back, which no list of theirs may hold."""
    profiles: Profiles | None = None
    """Only for a model that reads text when it ranks, as is `reader`."""
    reader: TextReader | None = None
    recency: np.ndarray | None = None
    """For each entry of `likes`. Only for a model that reads order or weights, as is `scales`."""
    scales: Scales | None = None
    attributes: np.ndarray | None = None
    """Only for a model that has learned from a user table."""

    @classmethod
    def of(
        cls, data: Interactions, model: Model, side: SideFeatures, protocol: str | None = None
    ) -> Self:
        attributes = side.user_attributes.dense if side.user_attributes else None
        side = side if model.reads_text else SideFeatures()
        matrices = data.user_ids, data.item_ids, data.likes, data.seen, data.rejected
        plain = cls(*matrices, side.users, side.reader, attributes=attributes)
        reads = model.reads_recency(TrainingData(data, side, protocol or "interactions"))
        return plain.with_recency(data) if reads else plain

    @cached_property
    def like_counts(self) -> np.ndarray:
        """`[items]`."""
        return np.bincount(self.likes.indices, minlength=len(self.item_ids))

    @cached_property
    def is_liked(self) -> np.ndarray:
        return self.like_counts > 0

    def item_name(self, item: int, titles: Titles | None) -> str:
        """Its title, or else its id."""
        return (titles.values[item] if titles else "") or str(self.item_ids.listed[item])

    def with_recency(self, data: Interactions) -> Self:
        return dataclasses.replace(self, recency=recency_of(data), scales=scales_of(data))

    @cached_property
    def everyone(self) -> Queries:
        sets = ItemSets.of(self.likes), ItemSets.of(self.seen), ItemSets.of(self.rejected)
        facts = self.profiles, self.recency, self.attributes
        return Queries(np.arange(len(self.user_ids)), *sets, *facts)

    def visitor(self, items: np.ndarray, texts: Sequence[str] = ()) -> Queries:
        """One new user who likes `items`, of which the last is the latest."""
        likes, later = np.unique(items[::-1], return_index=True)
        history, writers = ItemSets.one(likes, len(self.item_ids)), np.zeros(len(texts), int)
        return self._new_users(history, later.argsort().argsort(), texts, writers)

    def lone_likes(self, items: np.ndarray) -> Queries:
        """For each item, a new user who likes it alone."""
        history = ItemSets(np.arange(len(items) + 1), items, len(self.item_ids))
        return self._new_users(history, np.zeros(len(items)), [], items[:0])

    def _new_users(
        self, likes: ItemSets, positions: np.ndarray, texts: Sequence[str], writers: np.ndarray
    ) -> Queries:
        """`positions` are those of `Recency`, and `writers` is the row of each text."""
        count, recency = len(likes.lengths), None
        profiles = self.profiles and Profiles(*(zero_rows(part, count) for part in self.profiles))
        if self.reader and len(texts):
            profiles = self.reader.read(texts, writers, count)
        if self.recency is not None:
            zeros, ones = np.zeros(len(positions)), np.ones(len(positions))
            recency = np.column_stack(Recency(positions, zeros, ones, ones, ones)).astype("f4")
        attributes = None if self.attributes is None else zero_rows(self.attributes, count)
        nothing = ItemSets(0 * likes.starts, likes.items[:0], likes.catalogue)
        return Queries(np.full(count, -1), likes, likes, nothing, profiles, recency, attributes)

    def history_queries(self, history: Interactions) -> Queries:
        """For the users of `history`, as new users. Its rows add to the past of those it shares."""
        likes, seen, rated = (
            self.renumber(history, keep)[:, : len(self.item_ids)]
            for keep in (history.liked, np.ones(len(history), bool), history.rated)
        )
        new = self._new_users(ItemSets.of(likes), np.zeros(likes.nnz), *history.writings())
        users, rejected = self._numbers(history), sparse.csr_array(rated - likes)
        profiles, attributes, recency = new.profiles, new.attributes, None
        past = self.everyone[np.maximum(users, 0) if (users >= 0).any() else users[:0]]
        if len(past):
            shared = sparse.diags_array((users >= 0).astype(np.float32))
            kept, earlier = shared @ past.history.matrix, shared @ past.rejected.matrix
            if profiles and past.profiles:
                profiles = profiles.joined(past.profiles.only(users >= 0))
            likes = sparse.csr_array((kept - kept.multiply(rated)).maximum(likes)).sorted_indices()
            seen = sparse.csr_array((shared @ past.exclude.matrix).maximum(seen))
            rejected = sparse.csr_array((earlier - earlier.multiply(rated)).maximum(rejected))
            attributes = None if past.attributes is None else shared @ past.attributes
        if past.recency is not None:
            items = self.item_ids.find(history.item_ids)[history.items[history.liked]]
            facts = _facts(history.users[history.liked], items, recency_of(history, self.scales), 0)
            rows = past.history.owners
            old = _facts(rows, past.history.items, past.recency, 1)[users[rows] >= 0]
            recency = _joined(pd.concat([facts, old]), likes)
        sets = ItemSets.of(likes), ItemSets.of(seen), ItemSets.of(rejected)
        return Queries(new.users, *sets, profiles, recency, attributes)

    def _numbers(self, history: Interactions) -> np.ndarray:
        # The rows of another matrix are numbered from 0 whoever they are.
        if history.source.is_matrix and history.shape[0] != len(self.user_ids):
            return np.full(history.shape[0], -1)
        return self.user_ids.find(history.user_ids)

    def renumber(self, data: Interactions, keep: np.ndarray) -> sparse.csr_array:
        """Some of `data`'s pairs in the model's item numbers, with unknown items after the rest."""
        columns = self.item_ids.find(data.item_ids)
        new = columns < 0
        columns[new] = len(self.item_ids) + np.arange(new.sum())
        shape = data.shape[0], len(self.item_ids) + int(new.sum())
        return binary_matrix(data.users[keep], columns[data.items[keep]], shape)


def _facts(rows: np.ndarray, items: np.ndarray, recency: np.ndarray, is_old: int) -> pd.DataFrame:
    return pd.DataFrame(recency, columns=Recency._fields).assign(
        row=rows, item=items, is_old=is_old
    )


def _joined(facts: pd.DataFrame, likes: sparse.csr_array) -> np.ndarray:
    """The recency of each entry of `likes`, from old and new facts about them."""
    groups = facts.sort_values(["age", "is_old", "position"]).groupby(["row", "item"])
    wanted, amounts = (
        pd.MultiIndex.from_arrays(likes.tocoo().coords),
        ["events", "recent", "weight"],
    )
    latest, total, most = (
        part.loc[wanted] for part in (groups.first(), groups[amounts].sum(), groups[amounts].max())
    )
    # A row that is no later than the model's data is one that the model already has.
    latest[amounts] = np.where(latest[["age"]] > 0, most, total)
    keys = (latest[name].to_numpy() for name in ("position", "is_old", "age"))
    latest["position"] = positions_within(likes.tocoo().row, *keys)
    return latest[list(Recency._fields)].to_numpy(np.float32)
