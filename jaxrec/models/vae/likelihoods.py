"""The likelihoods of `jaxrec.losses` for a block's rows, read densely or from the non-zeros.

Either one depends on a row's likes only through their number and the sum of their logits, so
those two totals can stand in for the row.
"""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec import losses
from jaxrec.blocks import Nonzeros

Likelihood = Literal["multinomial", "logistic"]


def likelihood(
    kind: Likelihood, logits: Array, likes: Nonzeros
) -> tuple[Callable[..., Array], Array]:
    """A negative log-likelihood, as `negative_elbo` takes one, and the targets that go with it."""
    of_rows, of_totals = _FORMS[kind]
    if likes.reads_densely:
        return of_rows, likes.dense
    liked = likes.values * logits[likes.rows, likes.columns]
    return of_totals, likes.sum_rows(jnp.stack([likes.values, liked], axis=-1))


def _multinomial(logits: Array, totals: Array, where: None = None) -> Array:
    return totals[..., 0] * jax.nn.logsumexp(logits, axis=-1) - totals[..., 1]


def _logistic(logits: Array, totals: Array, where: None = None) -> Array:
    return _softplus(logits).sum(axis=-1) - totals[..., 1]


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    """Half the CPU time of JAX's, whose `log1p` is exact far below the rounding of a row's sum."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


_softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))

_FORMS: dict[Likelihood, tuple[Callable[..., Array], Callable[..., Array]]] = {
    "multinomial": (losses.multinomial_nll, _multinomial),
    "logistic": (losses.logistic_nll, _logistic),
}
