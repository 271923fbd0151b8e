"""The baseline that every personal model has to beat."""

from jax import Array

from jaxrec.base.model import DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Scores, for_everyone
from jaxrec.retrieval.scorer import popularity


class Popular(Retrievable, DirectModel):
    """The items that most users like, the same for everyone."""

    personal = False
    deterministic = True

    def solve(self, data: TrainingData, key: Array) -> State:
        return {"likes": popularity(data.interactions)}

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        return for_everyone(state["likes"], len(query.user))
