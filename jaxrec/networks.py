"""Flax encoders and decoders for rows of an interaction matrix."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array
from jax.typing import DTypeLike

from jaxrec.blocks import Nonzeros

__all__ = ["Decoder", "Encoder", "GaussianEncoder", "sample_gaussian"]

_DRAWN_AT_ONCE = 1 << 24


class Encoder(nn.Module):
    """Maps `[..., width]` arrays, or a block's `Nonzeros`, to `[..., latent]`.

    Examples:
        >>> encoder, rows = Encoder(hidden=(8,), latent=2), jnp.eye(3, 5)
        >>> encoder.apply(encoder.init(jax.random.key(0), rows), rows).shape
        (3, 2)

    Attributes:
        hidden: the widths of the tanh layers. The last layer is linear.
        latent: the width of the output.
        normalize: scales each row to unit length first.
        dropout: the share of inputs dropped, after normalising, when a key is given, either
            as an argument or as the `dropout` stream of `rngs`.
        dtype: that of the matrix products. The parameters and the output are float32.
    """

    hidden: Sequence[int]
    latent: int
    normalize: bool = True
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, rows: Array | Nonzeros, dropout_key: Array | None = None) -> Array:
        values = rows.values if isinstance(rows, Nonzeros) else jnp.asarray(rows, jnp.float32)
        if self.normalize:
            if isinstance(rows, Nonzeros):
                squared_norm = rows.sum_rows(values**2)[rows.rows]
            else:
                squared_norm = jnp.sum(values**2, axis=-1, keepdims=True)
            values = values * jax.lax.rsqrt(jnp.maximum(squared_norm, 1e-12))
        if dropout_key is None and self.has_rng("dropout"):
            dropout_key = self.make_rng("dropout")
        if dropout_key is not None:
            # Not `nn.Dropout`, whose rate cannot be traced.
            kept = jax.random.bernoulli(dropout_key, 1 - self.dropout, values.shape)
            values = jnp.where(kept, values / jnp.maximum(1 - self.dropout, 1e-12), 0)
        first, *rest = *self.hidden, self.latent
        x = _InputLayer(first, self.dtype, name="input")(
            rows.with_values(values) if isinstance(rows, Nonzeros) else values
        )
        for number, width in enumerate(rest):
            x = _dense(width, self.dtype, name=f"layer_{number}")(nn.tanh(x))
        return x


class GaussianEncoder(Encoder):
    """An `Encoder` that gives the mean and the log-variance of q(z | row), each `[..., latent]`."""

    @nn.compact
    def __call__(  # type: ignore[override]
        self, rows: Array | Nonzeros, dropout_key: Array | None = None
    ) -> tuple[Array, Array]:
        both = Encoder(
            self.hidden, 2 * self.latent, self.normalize, self.dropout, self.dtype, name="moments"
        )
        mean, log_var = jnp.split(both(rows, dropout_key), 2, axis=-1)
        return mean, log_var


class Decoder(nn.Module):
    """Maps `[..., latent]` to logits, `[..., width]`.

    Examples:
        >>> decoder, z = Decoder(hidden=(8,), width=5), jnp.zeros((3, 2))
        >>> decoder.apply(decoder.init(jax.random.key(0), z), z).shape
        (3, 5)

    Attributes:
        hidden: the widths of the tanh layers. The last layer is linear.
        width: the number of logits.
        bias_init: starts the bias of the logits.
        dtype: that of the matrix products. The parameters and the logits are float32.
    """

    hidden: Sequence[int]
    width: int
    bias_init: nn.initializers.Initializer = nn.initializers.zeros
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.layer = [_dense(width, self.dtype) for width in self.hidden]
        self.output = _dense(self.width, self.dtype, bias_init=self.bias_init)

    def features(self, z: Array) -> Array:
        """The last hidden layer, from which the logits are linear."""
        for layer in self.layer:
            z = nn.tanh(layer(z))
        return z

    def __call__(self, z: Array) -> Array:
        return self.output(self.features(z))


def sample_gaussian(key: Array, mean: Array, log_var: Array) -> Array:
    """Draws from a diagonal Gaussian so that gradients reach `mean` and `log_var`."""
    shape, dtype = (
        jnp.broadcast_shapes(jnp.shape(mean), jnp.shape(log_var)),
        jnp.result_type(mean, 1.0),
    )
    return mean + jnp.exp(0.5 * log_var) * jax.random.normal(key, shape, dtype)


def product(left: Array, right: Array, dtype: DTypeLike) -> Array:
    """A matrix product that is computed in `dtype`, as those of these networks are."""
    with _precision(dtype):
        return left.astype(dtype) @ right.astype(dtype)


def _glorot(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
    """Glorot's uniform weights. Drawn at once, a huge layer would take several times its memory."""
    (height, width), rows = shape, max(1, _DRAWN_AT_ONCE // shape[1])
    if height <= rows:
        return nn.initializers.glorot_uniform()(key, (height, width), dtype)
    limit = (6 / (height + width)) ** 0.5

    def fill(part: Array, weights: Array) -> Array:
        drawn = jax.random.uniform(
            jax.random.fold_in(key, part), (rows, width), dtype, -limit, limit
        )
        return jax.lax.dynamic_update_slice_in_dim(weights, drawn, part * rows, 0)

    return jax.lax.fori_loop(0, -(-height // rows), fill, jnp.zeros(shape, dtype))


def _precision(dtype: DTypeLike) -> Any:
    """By default a TPU rounds a float32 product to bfloat16, and a recent GPU to TF32."""
    return jax.default_matmul_precision("highest" if jnp.dtype(dtype) == jnp.float32 else None)


def _dense(width: int, dtype: DTypeLike, **settings: Any) -> nn.Dense:
    """A layer whose product alone is in `dtype`: a bias in bfloat16 would blur the logits."""

    def dot_general(left: Array, right: Array, *_: Any, **__: Any) -> Array:
        return product(left, right, dtype)

    return nn.Dense(width, kernel_init=_glorot, dot_general=dot_general, **settings)


class _InputLayer(nn.Module):
    """A dense layer that also takes `Nonzeros`."""

    width: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, rows: Array | Nonzeros) -> Array:
        inputs = rows.inputs if isinstance(rows, Nonzeros) else rows.shape[-1]
        kernel = self.param("kernel", _glorot, (inputs, self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        if not isinstance(rows, Nonzeros):
            rows = rows.astype(self.dtype)
        with _precision(self.dtype):
            return rows @ kernel.astype(self.dtype) + bias
