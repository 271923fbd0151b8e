"""A low-pass filter on the graph of likes, after GF-CF (Shen et al., 2021).

    score = x D^-b (V V^T + linear_weight R^T R) D^b

R is the degree-normalised matrix, V its leading right singular vectors, and D the items' degrees.
b is `degree_power`, which ChebyCF (Kim et al., 2025) found to be best a little under 1/2. R^T R
keeps only each item's strongest `neighbours`, so its size follows the catalogue, not its square.
"""

from typing import Annotated, ClassVar

from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.base.items import Items
from jaxrec.base.model import Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable
from jaxrec.base.scores import Formula, Products, Scores, times_table
from jaxrec.models.linear.item_knn import ItemKnn
from jaxrec.models.linear.svd import Svd


class GraphFilter(Retrievable, DirectModel):
    """A user's likes, spread to neighbouring items and along the graph's main directions."""

    search_space: ClassVar[Space] = {
        "latent": [32, 64, 128, 256, 512, 1024],
        "linear_weight": Range(0.3, 10),
        "degree_power": Range(0.1, 0.6),
    }

    latent: Annotated[
        int, option("number of singular vectors; at most an eighth of a side", least=1)
    ] = 256
    neighbours: Annotated[int, option("how many are kept for each item", least=1)] = 100
    linear_weight: Annotated[float, option("weight of the neighbours", least=0, static=False)] = 2.0
    degree_power: Annotated[
        float,
        option("a like counts as its item's likes to minus this", least=0, most=1, static=False),
    ] = 0.4

    def cost(self, data: TrainingData) -> Cost:
        return Cost(*map(sum, zip(*(part.cost(data) for part in self._parts(data)), strict=True)))

    def solve(self, data: TrainingData, key: Array) -> State:
        spectral, linear = (part.solve(data, key) for part in self._parts(data))
        return spectral | linear

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        roots, power, likes = state["roots"], 2 * self.degree_power, query.history
        likes = likes.with_values(likes.values / roots[likes.columns] ** power)
        # Scaled by the roots, so that its best items are nearly those of its share of the sum.
        smooth = Products(likes @ state["vectors"], state["vectors"], scales=roots)
        near = times_table(likes, state)

        def scores(items: Items) -> Array:
            some = items(roots, 0)
            return (smooth(items) / some + self.linear_weight * near(items)) * some**power

        return Formula(scores, [smooth, near])

    def _parts(self, data: TrainingData) -> tuple[Svd, ItemKnn]:
        # With nearly all the vectors, the filter would give a history back unchanged.
        latent = min(self.latent, max(1, min(data.shape) // 8))
        return Svd(latent=latent), ItemKnn(neighbours=self.neighbours, weight_power=0)
