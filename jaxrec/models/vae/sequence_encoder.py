"""A causal encoder: each place in a window sums the places before it, the nearer ones most."""

import jax.numpy as jnp
from flax import linen as nn
from jax import Array

_HEADS = 4


class SequenceEncoder(nn.Module):
    """Maps `[windows, length, width]` to the mean and the log-variance of a code at each place.

    Each head of a layer is a decayed sum, whose rates over places and over time are learned. With
    `attention`, the match between two places adds to their weight.
    """

    layers: int
    attention: bool

    @nn.compact
    def __call__(
        self, x: Array, owners: Array, ages: Array, wanted: slice = slice(None)
    ) -> tuple[Array, Array]:
        """It gives the codes of only the `wanted` places."""
        windows, length, width = x.shape
        lags = jnp.arange(length)[:, None] - jnp.arange(length)
        visible = (lags >= 0) & (owners[:, :, None] == owners[:, None, :])
        gaps = jnp.log1p(jnp.abs(ages[:, :, None] - ages[:, None, :]) * 300)
        for layer in range(self.layers):
            # The first heads follow the last few likes, and the others lasting taste.
            rates = self.param(
                f"rates_{layer}",
                lambda _: jnp.log(jnp.array([[1.0, 0.3, 0.08, 0.01], [0.3, 0.2, 0.1, 0.05]])),
            )
            by_lag, by_gap = jnp.exp(rates)[..., None, None]
            places = wanted if layer == self.layers - 1 else slice(None)
            logits = -by_lag * lags[places] - by_gap * gaps[:, None, places]
            normed = nn.LayerNorm()(x)
            values = nn.Dense(width, use_bias=False)(normed).reshape(windows, length, _HEADS, -1)
            if self.attention:
                queries, keys = (
                    nn.Dense(width, use_bias=False)(normed).reshape(values.shape) for _ in range(2)
                )
                logits += jnp.einsum("wqhd,wkhd->whqk", queries[:, places], keys) / values.shape[-1]
            shares = nn.softmax(jnp.where(visible[:, None, places], logits, -1e9))
            x = x[:, places]
            x += nn.Dense(width)(jnp.einsum("whqk,wkhd->wqhd", shares, values).reshape(x.shape))
            x += nn.Dense(width)(nn.relu(nn.Dense(2 * width)(nn.LayerNorm()(x))))
        x = nn.LayerNorm()(x)
        log_var = nn.Dense(
            width, kernel_init=nn.initializers.zeros, bias_init=nn.initializers.constant(-2)
        )
        return x, log_var(x)
