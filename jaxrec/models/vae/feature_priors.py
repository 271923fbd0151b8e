"""A Gaussian prior over the code of each row that a VAE encodes, learned from a table of them."""

import jax.numpy as jnp
from jax import Array

from jaxrec.attributes.encoder import Attributes
from jaxrec.base.model import Gaussian, Params
from jaxrec.base.query import Query
from jaxrec.models.parts import apply
from jaxrec.networks import GaussianEncoder

# It sets how fast the prior is learned, beside an encoder whose input has unit length.
_INPUT_SCALE = 3.0
# The prior counts as this many likes.
_STRENGTH = 0.25


def init_prior(key: Array, attributes: Attributes | None, latent: int) -> Params:
    """What to add to a VAE's parameters."""
    if attributes is None:
        return {}
    network = GaussianEncoder((), latent, normalize=False)
    return {"feature_prior": network.init(key, attributes.dense[:1])["params"]}


def shifted(prior: Gaussian, params: Params, attributes: Array | None) -> Gaussian:
    """`prior`, with what the features add to its mean and its log-variance."""
    if attributes is None or "feature_prior" not in params:
        return prior
    width = len(params["feature_prior"]["moments"]["input"]["bias"]) // 2
    network = GaussianEncoder((), width, normalize=False)
    shifts = apply(network, params["feature_prior"], _INPUT_SCALE * attributes)
    return Gaussian(*(old + shift for old, shift in zip(prior, shifts, strict=True)))


def from_prior_to(posterior: Gaussian, params: Params, query: Query) -> Gaussian:
    """The prior for a row with features and no like, and more of `posterior` with each like."""
    if query.attributes is None or "feature_prior" not in params:
        return posterior
    prior = shifted(Gaussian(jnp.zeros(()), jnp.zeros(())), params, query.attributes)
    is_described = query.has_attributes & ~query.has_words
    share = (is_described * _STRENGTH / (_STRENGTH + query.lengths))[:, None]
    return Gaussian(*(share * a + (1 - share) * b for a, b in zip(prior, posterior, strict=True)))
