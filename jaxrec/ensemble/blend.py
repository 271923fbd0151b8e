"""How an ensemble scores: its members propose candidates, and the reranker orders those."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxrec.base.items import Candidates, Items, is_large
from jaxrec.base.model import Model, OffersSignals, State
from jaxrec.base.query import Query
from jaxrec.base.retrievable import scores_of
from jaxrec.base.scores import Own, Scores, Whole, is_full_scan
from jaxrec.blocks import set_cells
from jaxrec.ensemble import reranker
from jaxrec.ensemble.features import Trends, features_named
from jaxrec.ranking import top_k

_CANDIDATES, _CANDIDATES_OVER_TIME = 200, 250


@dataclasses.dataclass(frozen=True)
class Blend(Scores):
    """The reranker's logits for the candidates. The lead's score places all the other items."""

    by_member: Sequence[Sequence[Scores]]
    """Each member's signals. The first member is the lead."""
    proposers: Sequence[Scores]
    """Those whose best items are the candidates."""
    state: State
    query: Query

    @classmethod
    def of(
        cls, members: Sequence[tuple[Model, State]], state: State, query: Query, key: Array
    ) -> Self:
        if not is_timed(state):
            by_member = [[scores_of(model, part, query, key)] for model, part in members]
            return cls(by_member, by_member[0], state, query)
        # One lead would miss what is trending.
        by_member = [_signals(model, part, query, key) for model, part in members]
        further = [each.sources(state, query) for each in features_named(state)]
        lead, *others = (scores for some in by_member + further for scores in some)
        if is_large(query.history.shape[1]):  # Those that would be slow only rescore.
            others = [each for each in others if not any(map(is_full_scan, each.sources))]
        return cls(by_member, [lead, *others], state, query)

    @property
    def sources(self) -> Sequence[Scores]:
        return self.by_member[0][0].sources

    @property
    def shortlisting(self) -> Sequence[Scores]:
        return [source for each in self.proposers for source in each.sources]

    def describe(self, items: Items) -> tuple[Candidates, Candidates, Array]:
        """The candidates' places among `items`, their numbers, and the reranker's inputs."""
        proposed = {id(each): each(items) for each in self.proposers}
        places = chosen = Candidates(jnp.sort(self._choose(list(proposed.values()), items)))
        if isinstance(items, Candidates):
            chosen = Candidates(jnp.where(places.valid, places.among(items.numbers), -1))
        columns = [
            _standardized(places.among(proposed[id(s)]) if id(s) in proposed else s(chosen), chosen)
            for signals in self.by_member
            for s in signals
        ]
        for feature in features_named(self.state):
            columns += feature.compute(self.state, self.query, chosen)
        return places, chosen, jnp.stack(jnp.broadcast_arrays(*columns), axis=-1)

    def __call__(self, items: Items) -> Array:
        lead, (places, _, inputs) = self.by_member[0][0](items), self.describe(items)
        signals = jnp.ones(sum(map(len, self.by_member)))
        best = places.centred(reranker.logits(self.state["blend"], inputs, signals))
        by_lead = places.among(lead)
        floor, top = best.min(axis=1, keepdims=True), best.max(axis=1, keepdims=True)
        first = jnp.where(places.valid, by_lead, -jnp.inf).max(axis=1, keepdims=True)
        first = jnp.where(places.valid[:, -1:], first, 0)
        # The cutoff is the lead's score for the best item that missed being a candidate, or nearly.
        last = jnp.where(places.valid, by_lead, first).min(axis=1, keepdims=True)
        cells = jnp.arange(len(lead))[:, None], places.numbers
        if is_timed(self.state):
            others = set_cells(self._unseen(lead, items), *cells, -jnp.inf, places.valid)
            last = jnp.maximum(last, others.max(axis=1, keepdims=True))
        place = (lead - last) / (abs(first - last) + 1e-12)
        return set_cells(floor - 1 + (top - floor + 1) * place, *cells, best, places.valid)

    def _choose(self, proposed: Sequence[Array], items: Items) -> Array:
        """The places that some proposer ranks highest."""
        if not is_timed(self.state):
            return top_k(self._eligible(proposed[0], items), _CANDIDATES)[0]
        priority, rows = (
            jnp.full(proposed[0].shape, -jnp.inf),
            jnp.arange(len(proposed[0]))[:, None],
        )
        for proposer, scores in zip(self.proposers, proposed, strict=True):
            if isinstance(proposer, Own):  # One proposer must find all of the returns.
                scores, pace = jnp.where(scores > 0, scores, -jnp.inf), 1 / 3
            else:
                scores, pace = self._eligible(scores, items), 1
            places, _ = top_k(scores, _CANDIDATES_OVER_TIME // 2)
            ranks = jnp.where(places < 0, -jnp.inf, -pace * jnp.arange(places.shape[1]))
            priority = priority.at[rows, places.clip(0)].max(ranks)
        return top_k(priority, _CANDIDATES_OVER_TIME)[0]

    def _eligible(self, scores: Array, items: Items) -> Array:
        unseen = self._unseen(scores, items)
        if "is_new" not in self.state:
            return unseen
        return jnp.where(items(self.state["is_new"], 0), -jnp.inf, unseen)

    def _unseen(self, scores: Array, items: Items) -> Array:
        if isinstance(items, Candidates):
            scores = jnp.where(items.valid, scores, -jnp.inf)
        return items.within(self.query.history).mask_seen(scores)


class Ensemble(NamedTuple):
    """What scores as some fitted models do together."""

    models: tuple[Model, ...]

    def item_scorer(self, state: State, query: Query, key: Array) -> Blend:
        return Blend.of(with_states(self.models, state), state, query, key)


def with_states(models: Iterable[Model], state: State) -> list[tuple[Model, State]]:
    return [(model, state.get(f"member_{n}", {})) for n, model in enumerate(models)]


def is_timed(state: State) -> bool:
    return Trends.name in state


def _signals(model: Model, state: State, query: Query, key: Array) -> list[Scores]:
    """A member's scores, and any variants of them that it offers to an ensemble over time."""
    if not isinstance(model, OffersSignals):
        return [scores_of(model, state, query, key)]
    return [s if isinstance(s, Scores) else Whole(s) for s in model.signals(state, query, key)]


def _standardized(scores: Array, chosen: Candidates) -> Array:
    """Among a user's candidates. `arcsinh` shortens the long tail of scores that are chances."""
    centred = chosen.centred(scores)
    spread = jnp.sqrt(jnp.mean(centred**2, axis=1, keepdims=True))
    return jnp.arcsinh(centred / (spread + 1e-12))
