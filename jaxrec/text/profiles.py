"""A diagonal Gaussian for each user or item: by position for models, and by id for callers."""

import logging
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxrec.data.ids import Ids
from jaxrec.errors import InputError, unknown
from jaxrec.io.cells import cell_text

_log = logging.getLogger(__name__)


class Profiles(NamedTuple):
    """One Gaussian a row. A row of which nothing is known is all zeros: the standard prior."""

    mean: Any
    """`[rows, width]`."""
    log_var: Any
    """`[rows, width]`."""
    reviews: Any
    """`[rows]`, the number of reviews behind each row."""

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(part[rows] for part in self))

    def joined(self, other: Self) -> Self:
        """Each row's two profiles as one, weighted by their numbers of reviews."""
        reviews = self.reviews + other.reviews
        share = (self.reviews / np.maximum(reviews, 1))[:, None]
        mean, log_var = (
            share * a + (1 - share) * b for a, b in zip(self[:2], other[:2], strict=True)
        )
        return type(self)(mean, log_var, reviews)

    def only(self, keep: np.ndarray) -> Self:
        """Forgets the rows where `keep` is false."""
        return type(self)(*((part.T * keep).T for part in self))


class Priors(NamedTuple):
    """Your own side information, in place of text. An id that is left out gets N(0, I).

    Examples:
        >>> priors = Priors(["ann", "bob"], mean=[[1.0, 0.0], [0.0, 1.0]], variance=0.5)
    """

    ids: Iterable[object]
    mean: ArrayLike
    """`[ids, width]`, on about the scale of a standard normal."""
    variance: ArrayLike = 1.0
    """A number, `[width]`, `[ids, 1]` or `[ids, width]`."""

    def arranged(self, ids: Ids, role: str) -> Profiles:
        """The priors in the order of `ids`, which are those of a `role`, user or item."""
        given = pd.Index([cell_text(value) for value in self.ids])
        try:
            mean = np.asarray(self.mean, np.float32)
            variance = np.broadcast_to(np.asarray(self.variance, np.float32), mean.shape)
        except (TypeError, ValueError) as error:
            raise InputError(f"{role}_priors needs numbers of matching shapes: {error}") from None
        if mean.ndim != 2 or len(mean) != len(given) or not mean.size:
            raise InputError(
                f"{role}_priors needs a row of means for each of its {len(given)} ids, "
                f"not the shape {mean.shape}."
            )
        if not (np.isfinite(mean).all() and np.isfinite(variance).all() and (variance > 0).all()):
            raise InputError(f"{role}_priors needs finite means and finite variances above 0.")
        if given.has_duplicates:
            raise InputError(f"{role}_priors has {given[given.duplicated()][0]!r} twice.")
        rows = given.get_indexer(ids.values.astype(str))
        if (rows < 0).all():
            example = unknown(role, given[0], ids.values)
            raise InputError(f"No id in {role}_priors is in the data. {example}")
        if missing := np.sum(rows < 0):
            _log.warning(f"Not in {role}_priors, so given the standard prior: {missing} {role}s.")
        profiles = Profiles(mean, np.log(variance), np.ones(len(mean), np.float32))
        return profiles.take(rows).only(rows >= 0)
