"""A causal encoder: each place in a window sums the places before it, the nearer ones most."""

from functools import partial

import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from jaxrec.models.vae.sequence_batches import Habits

_HEADS, _HABIT_WIDTH = 4, 32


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


class LongTermMixer(nn.Module):
    """Joins the code of the latest likes and the mean of all likes, as the user's habits suggest.

    After a long absence, say, the latest likes count for less. It starts as the identity.
    """

    @nn.compact
    def __call__(self, recent: Array, lasting: Array, habits: Habits) -> Array:
        idle, likes = habits
        facts = jnp.log(0.01 + idle) + 2, jnp.log(likes) - 3, idle / 1.5
        context = nn.tanh(nn.Dense(_HABIT_WIDTH, name="habits")(jnp.stack(facts, axis=-1) / 2))
        width, from_zero = recent.shape[-1], partial(nn.Dense, kernel_init=nn.initializers.zeros)
        of_recent, of_lasting, offset = jnp.split(
            from_zero(3 * width, name="gates")(context), 3, -1
        )
        lasting = from_zero(width, name="lasting")(lasting)
        return 2 * (nn.sigmoid(of_recent) * recent + nn.sigmoid(of_lasting) * lasting) + offset
