"""`auto`: an ensemble of other models, whose scores a small network re-ranks."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import Earlier, Fit, Gaussian, Model, State, TrainingData, Validate
from jaxrec.base.query import Query
from jaxrec.base.registry import MODELS
from jaxrec.blocks import set_cells
from jaxrec.data.interactions import Interactions
from jaxrec.ensemble import reranker
from jaxrec.ensemble.features import describe, is_timed
from jaxrec.ensemble.fitting import fit_ensemble
from jaxrec.ensemble.new_items import with_new_items_placed
from jaxrec.ensemble.plan import Member, members_of, plan_text, ridge_among
from jaxrec.ensemble.updating import update_ensemble
from jaxrec.errors import InputError
from jaxrec.text.side import SideFeatures
from jaxrec.training.run import Run


class Auto(Model):
    """An ensemble of other models, chosen and tuned on validation within a time budget."""

    plan: Annotated[str, option("the members, such as ials(latent=64)+ease; empty searches")] = ""

    def __post_init__(self) -> None:
        members = members_of(self.plan)
        # In full, so that a saved plan outlives a change to some member's defaults.
        vars(self).update(plan=plan_text(members, in_full=True), _members=members)

    @classmethod
    def from_options(cls, options: Mapping[str, Any], of: str) -> Self:
        for name in options.keys() - {"plan"}:
            if owner := next((n for n, m in MODELS.items() if name in m.declarations), 0):
                raise InputError(
                    f"auto chooses its own settings. To set {name}, name a model, such as {owner}."
                )
        return super().from_options(options, of)

    @property
    def members(self) -> tuple[Member, ...]:
        """The first is the lead, whose best items the blend re-ranks."""
        return vars(self)["_members"]

    @property
    def reads_text(self) -> bool:
        return not self.members or any(member.model.reads_text for member in self.members)

    @property
    def reads_tables(self) -> bool:  # type: ignore[override]
        return not self.members or any(member.model.reads_tables for member in self.members)

    @property
    def has_embeddings(self) -> bool:
        return any(member.model.has_embeddings for member in self.members)

    def reads_recency(self, data: TrainingData) -> bool:
        ordered = data.protocol != "interactions"
        return ordered or any(member.model.reads_recency(data) for member in self.members)

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        return given

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        if validate:
            raise InputError("auto tunes itself when it is fitted. To tune, name another model.")
        members, state, training, side = fit_ensemble(self.members, data, run)
        return Fit(self.replace(plan=members), state, training, side)

    def update(self, earlier: Earlier, data: TrainingData, run: Run) -> State:
        return update_ensemble(self.members, earlier, data, run)

    def score(self, state: State, query: Query, key: Array) -> Array:
        by_member = [
            model.signals(part, query, key) if is_timed(state) else [model.score(part, query, key)]
            for model, part in self._fitted(state)
        ]
        if len(by_member) == 1:
            return by_member[0][0]
        scores = _reranked(state, list(itertools.chain(*by_member)), query)
        ridge = ridge_among(self.members)
        if ridge is not None and "is_new" in state:
            scores = with_new_items_placed(scores, by_member[ridge][0], state)
        if query.attributes is not None:
            reader = next(n for n, each in enumerate(self.members) if each.model.reads_tables)
            by_features = by_member[reader if ridge is None else ridge][0]
            scores = jnp.where((query.lengths == 0)[:, None], by_features, scores)
        for member, (by_text, *_) in zip(self.members, by_member, strict=True):
            if member.model.reads_text:
                only_words = (query.lengths == 0) & query.has_words
                scores = jnp.where(only_words[:, None], by_text, scores)
        return scores

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        model, part = self._embedder(state)
        return model.encode(part, query, key)

    def item_vectors(self, state: State) -> Array:
        model, part = self._embedder(state)
        return model.item_vectors(part)

    def _fitted(self, state: State) -> list[tuple[Model, State]]:
        return [(each.model, state.get(f"member_{n}", {})) for n, each in enumerate(self.members)]

    def _embedder(self, state: State) -> tuple[Model, State]:
        """The member that reads text, so that words have a code, or else the first that has any."""
        return max(
            self._fitted(state), key=lambda each: (each[0].has_embeddings, each[0].reads_text)
        )


def _reranked(state: State, signals: list[Array], query: Query) -> Array:
    """The reranker's logits for the candidates. The lead's score places all the other items."""
    lead, (chosen, features) = signals[0], describe(signals, state, query)
    best = chosen.centred(reranker.logits(state["blend"], features, jnp.ones(len(signals))))
    by_lead = chosen.of(lead)
    floor, top = best.min(axis=1, keepdims=True), best.max(axis=1, keepdims=True)
    first = jnp.where(chosen.valid, by_lead, -jnp.inf).max(axis=1, keepdims=True)
    first = jnp.where(chosen.valid[:, :1], first, 0)
    # The cutoff is the lead's score for the best item that missed being a candidate, or nearly.
    last = jnp.where(chosen.valid, by_lead, first).min(axis=1, keepdims=True)
    cells = jnp.arange(len(lead))[:, None], chosen.items
    if is_timed(state):
        others = set_cells(query.history.mask_seen(lead), *cells, -jnp.inf, chosen.valid)
        last = jnp.maximum(last, others.max(axis=1, keepdims=True))
    place = (lead - last) / (abs(first - last) + 1e-12)
    return set_cells(floor - 1 + (top - floor + 1) * place, *cells, best, chosen.valid)
