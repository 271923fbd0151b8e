"""The users that a model was fitted on, and how any user becomes a query."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from jaxrec.base.model import Model
from jaxrec.base.query import Queries
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions, binary_matrix
from jaxrec.text.profiles import Profiles
from jaxrec.text.reader import TextReader
from jaxrec.text.side import SideFeatures


@dataclasses.dataclass(frozen=True, eq=False)
class UserHistories:
    """The users and the items of a fitted model, and all that it is shown of those users."""

    user_ids: Ids
    item_ids: Ids
    likes: sparse.csr_array
    seen: sparse.csr_array
    profiles: Profiles | None = None
    """Only for a model that reads text when it ranks, as is `reader`."""
    reader: TextReader | None = None

    @classmethod
    def of(cls, data: Interactions, model: Model, side: SideFeatures) -> Self:
        side = side if model.reads_text else SideFeatures()
        return cls(data.user_ids, data.item_ids, data.likes, data.seen, side.users, side.reader)

    def queries(self, users: np.ndarray) -> Queries:
        """For known users, by number."""
        profiles = self.profiles and self.profiles.take(users)
        return Queries(users, self.likes[users], self.seen[users], profiles)

    def new_queries(
        self,
        likes: sparse.csr_array,
        seen: sparse.csr_array,
        texts: Sequence[str],
        writers: np.ndarray,
    ) -> Queries:
        """For new users, one for each row of `likes`. `writers` is the row of each text."""
        count, profiles = likes.shape[0], None
        if self.reader and len(texts):
            profiles = self.reader.read(texts, writers, count)
        elif self.profiles:
            profiles = self.profiles.take(np.zeros(count, int)).only(np.zeros(count, bool))
        return Queries(np.full(count, -1), likes, seen, profiles)

    def history_queries(self, history: Interactions) -> Queries:
        """For the users of `history`, as new users. Its rows add to the past of those it shares."""
        likes, seen, rated = (
            self.renumber(history, keep)[:, : len(self.item_ids)]
            for keep in (history.liked, np.ones(len(history), bool), history.rated)
        )
        queries, users = self.new_queries(likes, seen, *history.writings()), self._numbers(history)
        if (users < 0).all():
            return queries
        past = self.queries(np.maximum(users, 0))
        shared = sparse.diags_array((users >= 0).astype(np.float32))
        kept = shared @ past.history
        profiles = queries.profiles
        if profiles and past.profiles:
            profiles = profiles.joined(past.profiles.only(users >= 0))
        return Queries(
            queries.users,
            sparse.csr_array((kept - kept.multiply(rated)).maximum(likes)),
            sparse.csr_array((shared @ past.exclude).maximum(seen)),
            profiles,
        )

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
