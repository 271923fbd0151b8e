"""Models that can score some items without the others, and the one adapter for all the rest."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import jax
from jax import Array

from jaxrec.base.items import ALL, Candidates, Items
from jaxrec.base.model import Gaussian, Model, State
from jaxrec.base.query import Query
from jaxrec.base.scores import Products, Scanned, Scores, Whole


class Retrievable(Model):
    """A model that says what its scores are made of, in place of working them all out."""

    scoring_methods: ClassVar[tuple[str, ...]] = ("score",)
    """Those that `item_scorer` goes round. A subclass that has its own is asked for `score`."""

    @abc.abstractmethod
    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        """It runs under `jit`."""

    def score(self, state: State, query: Query, key: Array) -> Array:
        return self.item_scorer(state, query, key)(ALL)


class Factorized(Retrievable):
    """A model whose score is the dot product of a user's embedding and an item's."""

    @abc.abstractmethod
    def query_vectors(self, state: State, query: Query, key: Array) -> Array:
        """`[batch, width]`."""

    @abc.abstractmethod
    def item_vectors(self, state: State) -> Array:
        """`[items, width]`."""

    def user_vectors(self, state: State) -> Array | None:
        """`[users, width]`, if a known user's scores are just theirs times the items'."""
        return None

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        with jax.ensure_compile_time_eval():  # So that an index can read them.
            vectors = self.item_vectors(state)
        return Products(self.query_vectors(state, query, key), vectors)

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return Gaussian.point(self.query_vectors(state, query, key))


def scores_of(model: Any, state: State, query: Query, key: Array) -> Scores:
    """Those of any model."""
    methods = getattr(model, "scoring_methods", Retrievable.scoring_methods)
    if not hasattr(model, "item_scorer") or overrides(model, methods, since="item_scorer"):
        return Whole(model.score(state, query, key))
    scores = model.item_scorer(state, query, key)
    return scores if isinstance(scores, Scores) else _of_function(scores)


def overrides(model: Model, methods: tuple[str, ...], since: str) -> bool:
    """Whether a class has its own of these methods, but inherits the one called `since`."""
    for each in type(model).__mro__:
        if since in vars(each):
            return False
        if not vars(each).keys().isdisjoint(methods):
            return True
    return False


def _of_function(function: Callable[[Items], Array]) -> Scores:
    """A plain function takes the same items for every user."""

    def scores(items: Items) -> Array:
        return items.among(function(ALL)) if isinstance(items, Candidates) else function(items)

    return Scanned(scores)
