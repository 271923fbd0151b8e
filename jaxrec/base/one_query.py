"""One user as plain arrays, for a list that must come in about a millisecond."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from jaxrec.base.query import Queries
from jaxrec.data.interactions import binary_matrix
from jaxrec.data.timeline import positions_within
from jaxrec.text.profiles import Profiles


class OneQuery(NamedTuple):
    """The fields of `Queries` for one row, with item numbers in place of its matrices."""

    user: int
    likes: np.ndarray
    """Ascending."""
    exclude: np.ndarray
    profiles: Profiles | None = None
    recency: np.ndarray | None = None
    attributes: np.ndarray | None = None

    @classmethod
    def of(cls, queries: Queries, row: int) -> Self:
        history, exclude, one = queries.history, queries.exclude, slice(row, row + 1)
        entries = slice(*history.indptr[row : row + 2])
        return cls(
            int(queries.users[row]),
            history.indices[entries],
            exclude.indices[slice(*exclude.indptr[row : row + 2])],
            queries.profiles and queries.profiles.take(one),
            None if queries.recency is None else queries.recency[entries],
            None if queries.attributes is None else queries.attributes[one],
        )

    def as_queries(self, catalogue: int) -> Queries:
        def row(items: np.ndarray) -> sparse.csr_array:
            return binary_matrix(np.zeros_like(items), items, (1, catalogue))

        return Queries(np.array([self.user]), row(self.likes), row(self.exclude), *self[3:])

    def as_new_user(self, without: int = -1) -> Self:
        """A stranger with the same likes, or with all of them but one."""
        kept, recency = self.likes != without, self.recency
        if recency is not None:
            recency = recency[kept]
            recency[:, 0] = positions_within(np.zeros(len(recency)), recency[:, 0])
        return self._replace(user=-1, likes=self.likes[kept], recency=recency)
