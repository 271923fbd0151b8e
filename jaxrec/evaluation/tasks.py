"""From test data in its own numbering to the queries and the targets of a model."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from jaxrec.base.histories import UserHistories
from jaxrec.base.query import Queries
from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError


@dataclasses.dataclass(frozen=True)
class Task:
    """Queries, and for each the items that its list should find."""

    queries: Queries
    targets: sparse.csr_array
    """Columns past the model's catalogue are items it does not know, and so misses."""

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """At most `size` of the queries."""
        rows = np.sort(rng.permutation(len(self.queries))[:size])
        return type(self)(self.queries[rows], self.targets[rows])


def build_task(
    histories: UserHistories, test: Interactions, history: Interactions | None = None
) -> tuple[Task, np.ndarray]:
    """Asks for the likes in `test`, of known users or else of the new users in `history`.

    Returns the task, and the number in `test` of each of its users.
    """
    users = (histories if history is None else history).user_ids.find(test.user_ids)
    rows = np.flatnonzero((np.diff(test.likes.indptr) > 0) & (users >= 0))
    if not len(rows):
        whom = "that the model knows" if history is None else "of the history"
        raise InputError(f"No user {whom} has a like to find: {test.rule}.")
    users = users[rows]
    queries = (
        histories.queries(users) if history is None else histories.history_queries(history)[users]
    )
    return Task(queries, histories.renumber(test, test.liked)[rows]), rows
