"""How a model counts some likes for more than others. Its options for that are given as types."""

from typing import Annotated

from jax import Array

from jaxrec.base.config import option
from jaxrec.base.model import State, TrainingData
from jaxrec.base.query import Query
from jaxrec.data.timeline import has_weights
from jaxrec.models.parts import times_table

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


def reads_weights(weight_power: float, data: TrainingData) -> bool:
    return weight_power > 0 and has_weights(data.interactions)


def by_memory(query: Query, state: State, weight_power: float) -> list[Array]:
    """An item-item table's scores from the whole history, from its later part, and from its end."""
    return [times_table(query.weighted(weight_power, memory=each), state) for each in (0, 10, 2)]
