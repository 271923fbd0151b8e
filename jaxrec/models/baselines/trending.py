"""The baseline that every model of the future has to beat."""

from typing import Annotated

from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import DirectModel, Fit, State, TrainingData, Validate
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Scores, for_everyone
from jaxrec.data.timeline import USUAL_HALF_LIFE, has_times, trend
from jaxrec.models.weighting import WeightPower
from jaxrec.training.run import Run
from jaxrec.training.validation import best_on_validation

_HALF_LIVES = [USUAL_HALF_LIFE, 0.01, 0.03, 0.3, 1, 3, 30]


class Trending(Retrievable, DirectModel):
    """The items that most users have liked lately, the same for everyone."""

    personal = False
    deterministic = True

    half_life: Annotated[
        float,
        option(
            "a like halves in this many tenths of the log; 0 picks on validation",
            least=0,
            static=False,
        ),
    ] = 0.0
    weight_power: WeightPower = 0.0

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        half_lives = (
            [self.half_life]
            if self.half_life
            else _HALF_LIVES[: None if has_times(data.interactions) else 1]
        )
        model = best_on_validation([self.replace(half_life=each) for each in half_lives], data, run)
        return DirectModel.fit(model, data, run, validate)

    def solve(self, data: TrainingData, key: Array) -> State:
        return {"trend": trend(data.interactions, self.half_life, self.weight_power)}

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        return for_everyone(state["trend"], len(query.user))
