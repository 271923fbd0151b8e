"""iALS, from Hu, Koren and Volinsky (2008), Collaborative Filtering for Implicit Feedback Datasets.

    loss = sum over all pairs of  c (u.v - x)^2  +  regularization (|U|^2 + |V|^2)

where c is 1 for a gap, and `confidence` for a like. A like of weight w, which is our addition, is
w times as far from being a gap.

One side is solved at a time, in a basis where
the other's regularised Gram matrix is the identity. A row's system is then the identity plus a
term for its own likes, which a few steps of conjugate gradients solve.
"""

import logging
import math
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Cost, DirectModel, Factorized, Fit, State, TrainingData, Validate
from jaxrec.base.query import Query
from jaxrec.blocks import Block, Nonzeros, user_blocks
from jaxrec.data.timeline import weighted_likes
from jaxrec.models.factorization.user_vectors import stored_or_folded
from jaxrec.models.weighting import HalfLife, WeightPower, reads_weights
from jaxrec.training.batching import even_size
from jaxrec.training.run import Budget, Run

_log = logging.getLogger(__name__)

# A sweep starts from the last one's answer, so it needs fewer steps than a new user does.
_SWEEP_STEPS, _FOLD_IN_STEPS = 2, 20
# A block's gathered vectors then stay in a CPU's cache through those steps.
_LIKES_PER_BLOCK = 2048


class Ials(Factorized, DirectModel):
    """Matrix factorisation that trusts likes more than gaps, by alternating least squares."""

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
    sweeps: Annotated[int, option("times that each side is solved", least=1)] = 10
    weight_power: WeightPower = 0.5
    half_life: HalfLife = 0.0

    def reads_recency(self, data: TrainingData) -> bool:
        return bool(self.half_life) or reads_weights(self.weight_power, data)

    def cost(self, data: TrainingData) -> Cost:
        cells, likes = self.latent * sum(data.shape), data.likes.nnz
        work = self.sweeps * self.latent * (1500 * likes + 8 * cells)
        # Its small blocks come one after another, so an accelerator does not speed it up.
        return Cost(memory=16 * cells + 64 * likes, host_work=work, setup_seconds=3)

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        return self.solved(
            self.solve(data, jax.random.key(run.seed), run.budget), data, run, validate
        )

    def solve(self, data: TrainingData, key: Array, budget: Budget | None = None) -> State:
        likes = weighted_likes(data.interactions, self.weight_power, self.half_life)
        by_user, by_item = _blocks(likes), _blocks(likes.T)
        users = 0.01 * jax.random.normal(key, (likes.shape[0], self.latent))
        items = jnp.zeros((likes.shape[1], self.latent))
        for done in range(1, self.sweeps + 1):
            items = _sweep(by_item, items, users, self.regularization, self.confidence)
            users = _sweep(by_user, users, items, self.regularization, self.confidence)
            if budget and budget.seconds < math.inf and done < self.sweeps:
                users.block_until_ready()
                if budget.left() < 0:
                    _log.warning(
                        f"The budget ran out after {done} of {self.sweeps} sweeps of ials."
                    )
                    break
        # Kept in the items' basis, which is all that folding in a new user needs.
        users, items, _ = _whiten(users, items, self.regularization)
        return {"users": users, "items": items}

    def query_vectors(self, state: State, query: Query, key: Array) -> Array:
        def fold_in() -> Array:
            start = jnp.zeros((len(query.user), self.latent))
            return _refine(
                query.weighted(self.weight_power, self.half_life),
                start,
                state["items"],
                self.confidence,
                _FOLD_IN_STEPS,
            )

        return stored_or_folded(state["users"], query, fold_in)

    def item_vectors(self, state: State) -> Array:
        return state["items"]


def _blocks(rows: sparse.sparray) -> Block:
    """All the rows, as blocks stacked along a leading axis."""
    # Every block is padded to hold the longest row, so smaller blocks would be mostly padding.
    likes_per_block = max(_LIKES_PER_BLOCK, 4 * int(np.diff(rows.tocsr().indptr).max()))
    size = even_size(rows.shape[0], -(-likes_per_block * rows.shape[0] // rows.nnz))
    blocks = user_blocks(rows, size, np.random.default_rng(0))
    return jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *blocks)


@jax.jit
@jax.default_matmul_precision("highest")
def _whiten(own: Array, other: Array, regularization: float) -> tuple[Array, Array, Array]:
    """Both sides in the other's basis, with their dot products unchanged, and the way back."""
    identity = jnp.eye(other.shape[1])
    root = jnp.linalg.cholesky(other.T @ other + regularization * identity)
    back = jax.scipy.linalg.solve_triangular(root, identity, lower=True)
    return own @ root, other @ back.T, back


@jax.jit
@jax.default_matmul_precision("highest")
def _sweep(
    blocks: Block, own: Array, other: Array, regularization: float, confidence: float
) -> Array:
    own, other, back = _whiten(own, other, regularization)

    def solve(block: Block) -> Array:
        vectors = _refine(block.nonzeros, own[block.numbers], other, confidence, _SWEEP_STEPS)
        return vectors * block.mask[:, None]

    return jnp.zeros_like(own).at[blocks.numbers].add(jax.lax.map(solve, blocks)) @ back


def _refine(likes: Nonzeros, start: Array, other: Array, confidence: float, steps: int) -> Array:
    """Conjugate gradients on each row's  u + sum_likes (c - 1) (u.v) v = sum_likes c v."""
    liked = other[likes.columns] * (likes.values != 0)[:, None]
    extra = (confidence - 1) * likes.values[:, None]

    def excess(vectors: Array, target: Array | float) -> Array:
        weights = extra * _dots(vectors[likes.rows], liked) - target
        return vectors + likes.sum_rows(weights * liked)

    def step(_: int, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        vectors, residual, direction = carry
        image, error = excess(direction, 0), _dots(residual, residual)
        length = error / (_dots(direction, image) + 1e-20)
        residual -= length * image
        turn = _dots(residual, residual) / (error + 1e-20)
        return vectors + length * direction, residual, residual + turn * direction

    residual = -excess(start, confidence * likes.values[:, None])
    return jax.lax.fori_loop(0, steps, step, (start, residual, residual))[0]


def _dots(left: Array, right: Array) -> Array:
    return jnp.sum(left * right, axis=1, keepdims=True)
