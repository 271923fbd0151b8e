"""From interactions in their own numbering to the queries and the targets of a model."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions, binary_matrix
from jaxrec.errors import InputError
from jaxrec.evaluation.evaluator import Task
from jaxrec.retrieval.lists import Queries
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
    def of(cls, data: Interactions, side: SideFeatures) -> "UserHistories":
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
        """For the users of `history`, as new users."""
        likes, seen = (
            self._renumber(history, keep)[:, : len(self.item_ids)]
            for keep in (history.liked, np.ones(len(history), bool))
        )
        return self.new_queries(likes, seen, *history.writings())

    def task(self, test: Interactions, history: Interactions | None) -> tuple[Task, np.ndarray]:
        """Asks for the likes in `test`, of known users or else of the new users in `history`.

        Returns the task, and the number in `test` of each of its users.
        """
        users = (self if history is None else history).user_ids.find(test.user_ids.values)
        rows = np.flatnonzero((np.diff(test.likes.indptr) > 0) & (users >= 0))
        if not len(rows):
            whom = "that the model knows" if history is None else "of the history"
            raise InputError(f"No user {whom} has a like to find: {test.rule}.")
        users = users[rows]
        queries = self.queries(users) if history is None else self.history_queries(history)[users]
        return Task(queries, self._renumber(test, test.liked)[rows]), rows

    def _renumber(self, data: Interactions, keep: np.ndarray) -> sparse.csr_array:
        """Some of `data`'s pairs in the model's item numbers, with unknown items after the rest."""
        columns = self.item_ids.find(data.item_ids.values)
        new = columns < 0
        columns[new] = len(self.item_ids) + np.arange(new.sum())
        shape = data.shape[0], len(self.item_ids) + int(new.sum())
        return binary_matrix(data.users[keep], columns[data.items[keep]], shape)
