"""EASE, from Steck (2019), Embarrassingly Shallow Autoencoders for Sparse Data."""

import dataclasses
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec.blocks import Block
from jaxrec.errors import Diverged, InputError
from jaxrec.models.base import DirectModel, State
from jaxrec.models.parts import or_popular, shares
from jaxrec.options import Range, Space, option
from jaxrec.training import Examples

# Each like gathers a row as long as the catalogue, so only a few are held at once.
_LIKES_AT_ONCE = 64


@dataclasses.dataclass(frozen=True)
class Ease(DirectModel):
    """A ridge regression of each item on all the others, solved in closed form."""

    deterministic = True
    search_space: ClassVar[Space] = {"regularization": Range(50, 3000)}

    regularization: Annotated[float, option("weight of the squared weights", above=0)] = 400.0
    most_items: Annotated[int, option("refuse a catalogue larger than this", least=1)] = 25_000

    def solve(self, examples: Examples, key: Array) -> State:
        likes = examples.likes
        if (items := likes.shape[1]) > self.most_items:
            raise InputError(
                f"ease needs about {16 * items**2 / 2**30:.0f} GiB for {items} items. "
                "Try ials, or raise most_items if you have the memory."
            )
        weights = _weights(jnp.asarray((likes.T @ likes).toarray()), self.regularization)
        if not jnp.isfinite(weights.sum()):
            raise Diverged(
                f"ease has no solution. Try a regularization above {self.regularization}."
            )
        return {"weights": weights, "shares": shares(examples)}

    def score(self, state: State, queries: Block, key: Array) -> Array:
        likes = queries.nonzeros

        def add(scores: Array, chunk: list[Array]) -> tuple[Array, None]:
            rows, columns, values = chunk
            return scores.at[rows].add(values[:, None] * state["weights"][columns]), None

        chunks = [
            jnp.pad(part, (0, -len(part) % _LIKES_AT_ONCE)).reshape(-1, _LIKES_AT_ONCE)
            for part in (likes.rows, likes.columns, likes.values)
        ]
        scores, _ = jax.lax.scan(add, jnp.zeros(likes.shape), chunks)
        return or_popular(scores, queries, state["shares"])


@jax.jit(donate_argnames="gram")
@jax.default_matmul_precision("highest")
def _weights(gram: Array, regularization: float) -> Array:
    """Equation 8: with P the inverse of the regularised Gram matrix, I - P / diag(P)."""
    identity = jnp.eye(len(gram))
    inverse = jax.scipy.linalg.solve(gram + regularization * identity, identity, assume_a="pos")
    return identity - inverse / jnp.diag(inverse)
