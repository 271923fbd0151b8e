"""iALS, from Hu, Koren and Volinsky (2008), Collaborative Filtering for Implicit Feedback Datasets.

    loss = sum over all pairs of  c (u.v - x)^2  +  regularization (|U|^2 + |V|^2)

where c is 1 for a gap, and `confidence` for a like. A like of weight w, which is our addition, is
w times as far from being a gap.
"""

import logging
import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Cost, DirectModel, Fit, State, TrainingData, Validate
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Factorized, overrides
from jaxrec.data.timeline import weighted_likes
from jaxrec.models.factorization.least_squares import Blocks, Factors, Pieces, refine, sweep
from jaxrec.models.parts import host_rng, stored_or_folded
from jaxrec.models.weighting import HalfLife, WeightPower, reads_weights
from jaxrec.training.run import Budget, Run

_log = logging.getLogger(__name__)

# A sweep starts from the last one's answer, so it needs fewer steps than a new user does.
_SWEEP_STEPS, _FOLD_IN_STEPS = 2, 20
# Each side then moves the other's solution further, so overshooting does ten sweeps' work in six.
_RELAXATION = 1.4


class Ials(Factorized, DirectModel):
    """Matrix factorisation that trusts likes more than gaps, by alternating least squares."""

    paper: ClassVar[Mapping[str, Any]] = {"weight_power": 0}
    search_space: ClassVar[Space] = {
        "regularization": Range(20, 200),
        "confidence": Range(2, 30),
    }

    latent: Annotated[int, option("width of a user's and an item's vector", least=1)] = 256
    regularization: Annotated[
        float, option("weight of the squared weights", above=0, static=False)
    ] = 60.0
    confidence: Annotated[
        float, option("weight of a like, where a gap has 1", least=1, static=False)
    ] = 8.0
    sweeps: Annotated[int, option("times that each side is solved", least=1)] = 6
    weight_power: WeightPower = 0.5
    half_life: HalfLife = 0.0

    def reads_recency(self, data: TrainingData) -> bool:
        return bool(self.half_life) or reads_weights(self.weight_power, data)

    def cost(self, data: TrainingData) -> Cost:
        cells, likes = self.latent * sum(data.shape), data.likes.nnz
        work = self.sweeps * self.latent * (600 * likes + 8 * cells)
        return Cost(memory=16 * cells + 32 * likes, device_work=work, setup_seconds=2)

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        return self.solved(
            self.solve(data, jax.random.key(run.seed), run.budget), data, run, validate
        )

    def solve(self, data: TrainingData, key: Array, budget: Budget | None = None) -> State:
        likes = weighted_likes(data.interactions, self.weight_power, self.half_life)
        by_user, by_item = Blocks.of(likes), Blocks.of(sparse.csr_array(likes.T))
        users = 0.01 * host_rng(key).standard_normal((likes.shape[0], self.latent), np.float32)
        items = np.zeros((likes.shape[1], self.latent), np.float32)
        basis = np.eye(self.latent, dtype=np.float32)
        factors = Factors(*jax.device_put((users, items, basis, basis)))
        del users, items
        settings = self.regularization, self.confidence, _SWEEP_STEPS
        for done in range(1, self.sweeps + 1):
            relaxation = _RELAXATION if done > 1 else 1.0
            factors = sweep(by_item, factors.swapped(), *settings, relaxation)
            if budget and budget.seconds < math.inf:
                jax.block_until_ready(factors)
            is_last = done == self.sweeps or bool(budget and budget.left() < 0)
            factors = sweep(by_user, factors.swapped(), *settings, 1.0 if is_last else relaxation)
            if is_last:
                break
        if done < self.sweeps:
            _log.warning(f"The budget ran out after {done} of {self.sweeps} sweeps of ials.")
        # They are left in the items' basis, which is all that folding in a new user needs.
        return {"users": factors.own, "items": factors.other}

    def query_vectors(self, state: State, query: Query, key: Array) -> Array:
        def fold_in() -> Array:
            start = jnp.zeros((len(query.user), self.latent), state["items"].dtype)
            likes = query.weighted(self.weight_power, self.half_life)
            pieces = Pieces(likes.rows, likes.columns[:, None], likes.values[:, None])
            return refine(pieces, start, state["items"], self.confidence, _FOLD_IN_STEPS)

        return stored_or_folded(state["users"], query, fold_in)

    def item_vectors(self, state: State) -> Array:
        return state["items"]

    def user_vectors(self, state: State) -> Array | None:
        has_own = overrides(self, ("score", "item_scorer", "query_vectors"), since="user_vectors")
        return None if has_own else state["users"]
