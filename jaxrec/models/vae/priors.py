"""From profiles of any width to Gaussians in a model's latent space."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.model import Gaussian, Params
from jaxrec.text.profiles import Profiles
from jaxrec.text.reader import VARIANCE_FLOOR


def latent_axes(profiles: Profiles, latent: int) -> Array:
    """`[width, latent]`: the identity if the profiles fit, and else their principal axes."""
    width = profiles.mean.shape[1]
    if width <= latent:
        return jnp.eye(width, latent)
    powers, axes = np.linalg.eigh(profiles.mean.T.astype(float) @ profiles.mean)
    # The leading axes hold more than their share; shrinking them keeps the means' mean square.
    shrink = np.sqrt((powers.mean() + 1e-12) / (powers[-latent:].mean() + 1e-12))
    return jnp.asarray(shrink * axes[:, -latent:], jnp.float32)


def to_latent(profiles: Profiles, axes: Array) -> Gaussian:
    """The profiles along `axes`. A dimension that they do not reach is standard normal."""
    axes = jax.lax.stop_gradient(axes)
    reach = jnp.sum(axes**2, axis=0)
    variance = jnp.exp(profiles.log_var) @ axes**2 / jnp.maximum(reach, 1e-12)
    return Gaussian(profiles.mean @ axes, jnp.log(jnp.where(reach > 0, variance, 1)))


def prior_of(params: Params, profiles: Profiles | None) -> Gaussian:
    """p(z) for each row: its profile, or the standard normal if there are no profiles."""
    if profiles is None:
        return Gaussian(jnp.zeros(()), jnp.zeros(()))
    return to_latent(profiles, params["axes"])


def covariance_of(deviations: Array, axes: Array) -> Array:
    """`[rows, latent, latent]`. A few reviews span few dimensions, so all get a least variance."""
    along = deviations @ jax.lax.stop_gradient(axes)
    return jnp.swapaxes(along, 1, 2) @ along + VARIANCE_FLOOR * jnp.eye(axes.shape[1])
