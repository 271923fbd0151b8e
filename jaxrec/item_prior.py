"""A Gaussian prior over each item's embedding, which is learned from the item's features."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from jaxrec.blocks import Nonzeros
from jaxrec.losses import gaussian_kl

__all__ = ["ItemGaussian", "ItemPrior"]

# Adam moves every weight at one pace, so these set how soon each part is learned.
_FIRST_LENGTH, _PACE_OF_SHARED = 0.3, 5.0
# With no floor, embeddings that start small would hold the variance down, and it them.
_LEAST_LOG_VAR = -5.0


class ItemGaussian(NamedTuple):
    """What the features say of some items."""

    content: Array
    """`[items, content_width]`, of unit length, or zero for an item that has no features."""
    mean: Array
    """`[items, width]`, the embedding of an item that has no like."""
    log_var: Array
    """`[width]`."""

    def posterior_log_var(self, likes: Array) -> Array:
        """`[items, width]`. Each of an item's `likes` adds as much precision as the prior has."""
        return jax.lax.stop_gradient(self.log_var) - jnp.log1p(likes)[..., None]

    def kl(self, embeddings: Array, likes: Array) -> Array:
        """`[items]`, KL(q || p) in closed form, for the posteriors whose means are `embeddings`."""
        log_var = self.log_var - jnp.log1p(likes)[..., None]
        return gaussian_kl(embeddings, log_var, self.mean, self.log_var)


class ItemPrior(nn.Module):
    """Maps an item's features f to the prior over its embedding e.

        content  = f V / |f V|
        p(e | f) = N(content W + b, diag(s))
        q(e)     = N(the model's own embedding, diag(s) / (1 + the item's likes))

    V starts random, so before any training the product of two items' `content` is about the cosine
    of their features. It is wide enough to hold a rare word, which an embedding is not. The KL
    term trains W, b and s, and V is trained by the logits that a model makes from `content`.

    Examples:
        >>> prior, features = ItemPrior(width=4, content_width=8), jnp.eye(3, 5)
        >>> items = prior.apply(prior.init(jax.random.key(0), features), features)
        >>> items.content.shape, items.kl(jnp.ones((3, 4)), likes=jnp.array([0, 2, 9])).shape
        ((3, 8), (3,))

    Attributes:
        width: that of an embedding.
        content_width: that of `content`.
        dropout: the share of the features that is dropped when a key is given.
    """

    width: int
    content_width: int = 512
    dropout: float = 0.3

    @nn.compact
    def __call__(
        self,
        features: Array | Nonzeros | Sequence[Array | Nonzeros],
        dropout_key: Array | None = None,
    ) -> ItemGaussian:
        """`features` is `[items, features]`, or a list of such, as of terms and of vectors."""
        parts = features if isinstance(features, Sequence) else [features]
        start = nn.initializers.normal(_FIRST_LENGTH / self.content_width**0.5)
        total = jnp.zeros(())
        for number, part in enumerate(parts):
            if dropout_key is not None:
                part = self._dropped(part, jax.random.fold_in(dropout_key, number))
            shape = part.shape[-1], self.content_width
            total += part @ self.param(f"features_{number}", start, shape)
        content = total * jax.lax.rsqrt(jnp.sum(total**2, axis=-1, keepdims=True) + 1e-8)
        zeros = nn.initializers.zeros
        # Through the KL term, `content` would learn each item's embedding by heart.
        to_mean = nn.Dense(self.width, use_bias=False, kernel_init=zeros, name="mean")
        mean = to_mean(jax.lax.stop_gradient(content))
        offset, log_var = _PACE_OF_SHARED * self.param("shared", zeros, (2, self.width))
        return ItemGaussian(content, mean + offset, _LEAST_LOG_VAR + nn.softplus(log_var))

    def _dropped(self, part: Array | Nonzeros, key: Array) -> Array | Nonzeros:
        values = part.values if isinstance(part, Nonzeros) else part
        values = values * jax.random.bernoulli(key, 1 - self.dropout, values.shape)
        return part.with_values(values) if isinstance(part, Nonzeros) else values
