"""`auto`: an ensemble of other models, whose scores a small network re-ranks."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import (
    BeforeUpdate,
    EncodesUsers,
    Fit,
    Gaussian,
    Model,
    State,
    TrainingData,
    Validate,
    encode,
    item_vectors,
)
from jaxrec.base.query import Query
from jaxrec.base.registry import MODELS
from jaxrec.base.retrievable import Retrievable, scores_of
from jaxrec.base.scores import Formula, Scores, is_full_scan
from jaxrec.data.interactions import Interactions
from jaxrec.ensemble.blend import Blend, with_states
from jaxrec.ensemble.fitting import fit_ensemble
from jaxrec.ensemble.new_items import content_matches, with_new_items_placed
from jaxrec.ensemble.plan import Member, members_of, plan_text, ridge_among
from jaxrec.ensemble.updating import update_ensemble
from jaxrec.errors import InputError
from jaxrec.side import SideFeatures
from jaxrec.training.run import Run


class Auto(Retrievable):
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

    def reads_recency(self, data: TrainingData) -> bool:
        ordered = data.aim.is_ordered
        return ordered or any(member.model.reads_recency(data) for member in self.members)

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        return given

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        if validate:
            raise InputError("auto tunes itself when it is fitted. To tune, name another model.")
        members, state, training, side = fit_ensemble(self.members, data, run)
        return Fit(self.replace(plan=members), state, training, side)

    def update(self, earlier: BeforeUpdate, data: TrainingData, run: Run) -> State:
        return update_ensemble(self.members, earlier, data, run)

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        if len(self.members) == 1:
            return scores_of(*self._fitted(state)[0], query, key)
        blend = Blend.of(self._fitted(state), state, query, key)
        by_member, ridge = [signals[0] for signals in blend.by_member], ridge_among(self.members)
        scores: Scores = blend
        if ridge is not None and "is_new" in state:
            by_features = by_member[ridge], *content_matches(self._fitted(state), query)
            scores = with_new_items_placed(scores, by_features, state)
        if query.attributes is not None:
            reader = next(n for n, each in enumerate(self.members) if each.model.reads_tables)
            by_profile = by_member[reader if ridge is None else ridge]
            scores = _for_some_users(query.lengths == 0, by_profile, scores)
        for member, by_text in zip(self.members, by_member, strict=True):
            if member.model.reads_text:
                scores = _for_some_users((query.lengths == 0) & query.has_words, by_text, scores)
        return scores

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return encode(*self._embedder(state), query, key)

    def item_vectors(self, state: State) -> Array:
        return item_vectors(*self._embedder(state))

    def _fitted(self, state: State) -> list[tuple[Model, State]]:
        return with_states((each.model for each in self.members), state)

    def _embedder(self, state: State) -> tuple[Model, State]:
        """The member that reads text, so that words have a code, or else the first that has any."""
        return max(
            self._fitted(state),
            key=lambda each: (isinstance(each[0], EncodesUsers), each[0].reads_text),
        )


def _for_some_users(users: Array, theirs: Scores, others: Scores) -> Scores:
    """Those users have no likes, so a part that scans by their likes has nothing to find."""
    parts = [each for each in theirs.sources if not is_full_scan(each)] or [theirs]
    return Formula(
        lambda items: jnp.where(users[:, None], theirs(items), others(items)), [others, *parts]
    )
