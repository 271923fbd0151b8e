"""JoVA beside `feature_ridge`. A JoVA saved with an item table in format 5 or 6 opens as this."""

from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.config import option
from jaxrec.base.items import ALL, Items
from jaxrec.base.model import BeforeUpdate, Cost, Fit, Gaussian, State, TrainingData, Validate
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable, scores_of
from jaxrec.base.scores import Formula, Scores, Whole
from jaxrec.data.interactions import Interactions
from jaxrec.ensemble.plan import member, members_of
from jaxrec.errors import InputError
from jaxrec.models.linear.feature_ridge import FeatureRidge, standardized_scores
from jaxrec.models.vae.jova import Jova
from jaxrec.side import SideFeatures
from jaxrec.training.run import Run

# An item whose features fit a user this well, in `standardized_scores`, keeps its score.
_USUAL_FIT = 3.0


class JovaRidge(Retrievable):
    """JoVA, with the odds of items that have few likes multiplied by feature_ridge's fit."""

    stops_early = True
    reads_tables = True
    takes_item_priors: ClassVar[bool] = True

    jova: Annotated[str, option("the JoVA, as in a plan")] = "jova_hinge(feature_weight=0)"
    feature_weight: Annotated[float, option("weight of the ridge", above=0, static=False)] = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        members = members_of(self.jova)
        if len(members) != 1 or not isinstance(members[0].model, Jova):
            raise InputError(f"jova must name one JoVA, such as jova_hinge, not {self.jova!r}.")
        vars(self)["_jova"] = members[0].model

    @property
    def _model(self) -> Any:
        return vars(self)["_jova"]

    def sized(self, data: TrainingData) -> Self:
        # In full, so that a saved model outlives a change to JoVA's defaults.
        return self.replace(jova=member(self._model.sized(data)).text(in_full=True))

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        return self._model.side_features(data, given)

    def cost(self, data: TrainingData) -> Cost:
        return self._model.cost(data)

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        ridge = _ridge_part(data)
        fit = self._model.fit(data, run, validate and (lambda own: validate({"jova": own} | ridge)))
        return fit._replace(model=self, state={"jova": fit.state} | ridge)

    def update(self, earlier: BeforeUpdate, data: TrainingData, run: Run) -> State:
        own = self._model.update(earlier._replace(state=earlier.state["jova"]), data, run)
        return {"jova": own} | _ridge_part(data)

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        scores = scores_of(self._model, state["jova"], query, key)
        if "ridge" not in state:
            return scores
        by_ridge = FeatureRidge().by_items(state["ridge"], query.history)
        fits = standardized_scores(len(state["newness"]), by_ridge)(ALL) - _USUAL_FIT
        factors = Whole(jnp.exp(self.feature_weight * state["newness"] * fits))

        def by_features(items: Items) -> Array:
            chances, factor = scores(items), factors(items)
            return chances * factor / (1 - chances + chances * factor)

        return Formula(by_features, [scores, factors])

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return self._model.encode(state["jova"], query, key)

    def item_vectors(self, state: State) -> Array:
        return self._model.item_vectors(state["jova"])


def _ridge_part(data: TrainingData) -> State:
    if not (attributes := data.side.item_attributes):
        return {}
    ridge = FeatureRidge().item_part(attributes, data, jax.random.key(0))
    return {"ridge": ridge, "newness": (1 / (1 + data.likes.sum(axis=0))).astype(np.float32)}
