"""How a model counts some likes for more than others. Its options for that are given as types."""

from collections.abc import Iterable
from typing import Annotated, Any

from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import Model, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import scores_of
from jaxrec.base.scores import Scores
from jaxrec.data.timeline import has_weights

WeightPower = Annotated[
    float,
    option(
        "a like counts as its weight to this power; 0 ignores weights",
        least=0,
        most=1,
        static=False,
    ),
]
HalfLife = Annotated[
    float,
    option("a like halves in this many tenths of the log; 0 for never", least=0, static=False),
]
PopularityPenalty = Annotated[
    float,
    option("the penalty grows as this power of an item's likes", least=0, most=1, static=False),
]
Memory = Annotated[
    float,
    option(
        "a like halves with this many later ones of its user; 0 for never", least=0, static=False
    ),
]
MEMORIES = 0, 10, 2
"""Those of the whole history, of its later part, and of its end."""


def reads_weights(weight_power: float, data: TrainingData) -> bool:
    return weight_power > 0 and has_weights(data.interactions)


def by_memory(
    model: Model, memories: Iterable[Any], state: State, query: Query, key: Array
) -> list[Scores]:
    """A model's scores with each of these values as its option `memory`."""
    return [scores_of(model.unchecked(memory=each), state, query, key) for each in memories]
