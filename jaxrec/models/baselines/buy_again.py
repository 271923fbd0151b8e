"""The baseline to beat wherever people come back to the same items."""

import itertools
from typing import Annotated

from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import DirectModel, Fit, State, TrainingData, Validate
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Formula, Own, Scores, for_everyone
from jaxrec.data.timeline import USUAL_HALF_LIFE, trend
from jaxrec.models.parts import own_items
from jaxrec.training.run import Run
from jaxrec.training.validation import best_on_validation

_HALF_LIVES, _TREND_WEIGHTS = [5, 2, 15], [0.3, 0.05, 1]


class BuyAgain(Retrievable, DirectModel):
    """The user's own items, by how often and how lately, and then what is trending."""

    personal = False  # Of the items that are new to a user, it knows only the trend.
    deterministic = True

    half_life: Annotated[
        float,
        option(
            "an item halves in this many tenths of the log; 0 picks on validation",
            least=0,
            static=False,
        ),
    ] = 0.0
    trend_weight: Annotated[
        float,
        option(
            "what the most trending item gets, where one event has 1; 0 picks",
            least=0,
            static=False,
        ),
    ] = 0.0

    trend_half_life: Annotated[
        float,
        option("that of a like in the trend", above=0, static=False),
    ] = USUAL_HALF_LIFE

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        settings = itertools.product(
            [self.half_life] if self.half_life else _HALF_LIVES,
            [self.trend_weight] if self.trend_weight else _TREND_WEIGHTS,
        )
        models = [self.replace(half_life=life, trend_weight=weight) for life, weight in settings]
        return DirectModel.fit(
            best_on_validation(models, data, run, allow_seen=True), data, run, validate
        )

    def reads_recency(self, data: TrainingData) -> bool:
        return True

    def solve(self, data: TrainingData, key: Array) -> State:
        scores = trend(data.interactions, self.trend_half_life)
        return {"trend": scores / scores.max()}

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        own = Own(own_items(query, self.half_life))
        trending = for_everyone(state["trend"], len(query.user))
        return Formula(
            lambda items: own(items) + self.trend_weight * trending(items), [own, trending]
        )
