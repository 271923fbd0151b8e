"""An autoencoder's likelihood for a block: on the whole catalogue, or estimated from a sample."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec import losses
from jaxrec.base.model import Params
from jaxrec.blocks import Nonzeros, set_cells
from jaxrec.networks import product
from jaxrec.training.sampled import SampledNonzeros

_EXACT: dict[str, tuple[Callable[..., Array], Callable[..., Array]]] = {
    "multinomial": (losses.multinomial_nll, losses.multinomial_nll_of_totals),
    "logistic": (losses.logistic_nll, losses.logistic_nll_of_totals),
}
# A logit that adds nothing to a softmax, but keeps the softmax of nothing finite.
_NEVER = -1e9


class OutputRows(NamedTuple):
    """The columns whose output weights a sampled step needs, or else those weights."""

    liked: Array
    sampled: Array
    crossed: Any = None
    """In JoVA, those of the other VAE's block."""


class Logits(NamedTuple):
    """A block's logits, or one term of them."""

    liked: Array
    """`[capacity]`, for its entries."""
    others: Array
    """`[rows, columns]`, for the other cells of all the columns or of the sampled ones."""

    def dense(self, likes: Nonzeros) -> Array:
        """Both in one array, if the step is exact."""
        return set_cells(self.others, likes.rows, likes.columns, self.liked, likes.values != 0)


class Decoded(NamedTuple):
    """The arguments of `negative_elbo` that say how well a block is rebuilt."""

    logits: Array
    """`[rows, columns]`. In a sampled step, two sums: over a row's likes and over the rest."""
    targets: Array
    likelihood: Callable[..., Array]

    @property
    def nll(self) -> Array:
        return self.likelihood(self.logits, self.targets)


def exact(likelihood: str, logits: Array, likes: Nonzeros) -> Decoded:
    """Its targets are dense rows, or totals where that is faster."""
    of_rows, of_totals = _EXACT[likelihood]
    if likes.reads_densely:
        return Decoded(logits, likes.dense, of_rows)
    return Decoded(logits, _totals(likes, logits[likes.rows, likes.columns]), of_totals)


def either(likelihood: str, logits: Logits, likes: Nonzeros) -> Decoded:
    """Exact or sampled, as `likes` are."""
    if isinstance(likes, SampledNonzeros):
        return sampled(likelihood, logits, likes)
    return exact(likelihood, logits.dense(likes), likes)


def sampled_logits(
    features: Array, output: Params, likes: SampledNonzeros, precision: str
) -> Logits:
    vectors, bias = output["kernel"], output["bias"]
    return Logits(
        jnp.sum(features[likes.rows] * vectors.liked, axis=1) + bias.liked,
        product(features, vectors.sampled.T, precision) + bias.sampled,
    )


def sampled(likelihood: str, logits: Logits, likes: SampledNonzeros) -> Decoded:
    """The sampled losses of `jaxrec.losses`, for rows of any lengths with no padding."""
    (liked, others), real = logits, likes.values != 0
    if likelihood == "logistic":
        sums = (
            likes.sum_rows(real * jax.nn.softplus(liked)),
            jnp.sum(jax.nn.softplus(others) / likes.inclusion, axis=1, where=~likes.is_own),
        )
        return Decoded(jnp.stack(sums, axis=1), _totals(likes, liked), _logistic_nll_of_sums)
    others = jnp.where(likes.is_own, _NEVER, others - jnp.log(likes.inclusion))
    masked = jax.lax.stop_gradient(jnp.where(real, liked, _NEVER))
    top = jnp.maximum(jax.ops.segment_max(masked, likes.rows, len(others)), _NEVER)
    mass = likes.sum_rows(jnp.exp(jnp.where(real, liked - top[likes.rows], -jnp.inf)))
    sums = top + jnp.log(mass + (mass == 0)), jax.nn.logsumexp(others, axis=1)
    return Decoded(jnp.stack(sums, axis=1), _totals(likes, liked), losses.multinomial_nll_of_totals)


def _totals(likes: Nonzeros, logits: Array) -> Array:
    return likes.sum_rows(jnp.stack([likes.values, likes.values * logits], axis=-1))


def _logistic_nll_of_sums(sums: Array, totals: Array, *, where: None = None) -> Array:
    return sums.sum(axis=-1) - totals[..., 1]
