"""Losses for variational autoencoders and pairwise ranking, as pure functions of arrays.

The last axis is summed (the pairwise losses are elementwise), leading axes broadcast, and the
caller takes the mean. Entries where `where` is false add nothing to the value or the gradient,
whatever they hold. Half-precision inputs are computed in float32.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

__all__ = [
    "bpr",
    "full_gaussian_kl",
    "gaussian_kl",
    "logistic_nll",
    "logistic_nll_of_totals",
    "multinomial_nll",
    "multinomial_nll_of_totals",
    "negative_elbo",
    "pairwise_hinge",
    "sampled_logistic_nll",
    "sampled_multinomial_nll",
    "sparse_logistic_nll",
    "sparse_multinomial_nll",
]


@jax.jit
def gaussian_kl(
    mean: ArrayLike,
    log_var: ArrayLike,
    prior_mean: ArrayLike = 0.0,
    prior_log_var: ArrayLike = 0.0,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """KL(q || p) between diagonal Gaussians, in closed form.

        KL = 1/2 sum_k  log(v_p / v_q) + (v_q + (m_q - m_p)^2) / v_p - 1

    A prior for each user gives equation 9 of Karamanolakis et al. (2018).

    Examples:
        >>> float(gaussian_kl(jnp.array([1.0, 2.0]), jnp.zeros(2)))
        2.5

    Args:
        mean: `[..., latent]`, the mean of q.
        log_var: `[..., latent]`, the log-variance of q.
        prior_mean: the mean of p; a scalar, `[latent]` or `[..., latent]`.
        prior_log_var: the log-variance of p, likewise.
        where: `[..., latent]`, the dimensions to count.

    Returns:
        `[...]`.
    """
    mean, log_var, prior_mean, prior_log_var = _zero_masked(
        where, mean, log_var, prior_mean, prior_log_var
    )
    log_ratio = log_var - prior_log_var
    distance = (mean - prior_mean) * jnp.exp(-0.5 * prior_log_var)
    return 0.5 * jnp.sum(jnp.expm1(log_ratio) - log_ratio + distance**2, axis=-1)


@jax.jit
@jax.default_matmul_precision("highest")
def full_gaussian_kl(
    mean: ArrayLike, log_var: ArrayLike, prior_mean: ArrayLike, prior_covariance: ArrayLike
) -> Array:
    """KL(q || p) from a diagonal Gaussian to one with a full covariance S, in closed form.

        KL = 1/2 [ log |S| / |V| - K + tr(S^-1 V) + (m_q - m_p)^T S^-1 (m_q - m_p) ]

    V is q's covariance and K its width. This is equation 8 of Karamanolakis et al. (2018). It is
    NaN unless S is positive definite, which the covariance of K or fewer points is not.

    Examples:
        >>> float(full_gaussian_kl(jnp.array([1.0, 2.0]), jnp.zeros(2), 0.0, jnp.eye(2)))
        2.5

    Args:
        mean: `[..., latent]`, the mean of q.
        log_var: `[..., latent]`, the log-variance of q.
        prior_mean: the mean of p; a scalar, `[latent]` or `[..., latent]`.
        prior_covariance: `[latent, latent]` or `[..., latent, latent]`.

    Returns:
        `[...]`.
    """
    mean, log_var, prior_mean = _zero_masked(None, mean, log_var, prior_mean)
    root = jnp.linalg.cholesky(_as_float(prior_covariance))
    identity = jnp.broadcast_to(jnp.eye(root.shape[-1], dtype=root.dtype), root.shape)
    whitening = jax.scipy.linalg.solve_triangular(root, identity, lower=True)
    distance = jnp.einsum("...ij,...j->...i", whitening, mean - prior_mean)
    trace = jnp.sum(whitening**2, axis=-2) * jnp.exp(log_var)
    log_ratio = 2 * jnp.log(jnp.diagonal(root, axis1=-2, axis2=-1)) - log_var
    return 0.5 * jnp.sum(log_ratio - 1 + trace + distance**2, axis=-1)


@jax.jit
def multinomial_nll(
    logits: ArrayLike, counts: ArrayLike, *, where: ArrayLike | None = None
) -> Array:
    """The multinomial negative log-likelihood, without its coefficient (Liang et al., 2018).

        NLL = - sum_i  counts_i log softmax(logits)_i

    Examples:
        >>> round(float(multinomial_nll(jnp.zeros(4), jnp.array([1, 0, 1, 0]))), 4)  # 2 log 4
        2.7726

    Args:
        logits: `[..., items]`.
        counts: `[..., items]`, how often each item was drawn.
        where: `[..., items]`; a masked item leaves the softmax too.

    Returns:
        `[...]`.
    """
    logits, counts = _zero_masked(where, logits, counts)
    return _weighted_sum(counts, _log_normaliser(logits, where) - logits)


@jax.jit
def logistic_nll(logits: ArrayLike, labels: ArrayLike, *, where: ArrayLike | None = None) -> Array:
    """The Bernoulli negative log-likelihood, equation 4 of Askari et al. (2020).

        NLL = sum_i  softplus(logits_i) - labels_i logits_i

    Examples:
        >>> round(float(logistic_nll(jnp.zeros(3), jnp.array([1, 0, 0]))), 4)  # 3 log 2
        2.0794

    Args:
        logits: `[..., items]`.
        labels: `[..., items]`, between 0 and 1.
        where: `[..., items]`, the items to count.

    Returns:
        `[...]`.
    """
    logits, labels = _zero_masked(where, logits, labels)
    # An infinite logit costs nothing if it is right, where the formula would give inf - inf.
    certain = jnp.isinf(logits)
    finite = jnp.where(certain, 0, logits)
    limit = jnp.where(labels == (logits > 0), 0, jnp.inf)
    terms = jnp.where(certain, limit, jax.nn.softplus(finite) - labels * finite)
    return jnp.sum(_zero_masked(where, terms)[0], axis=-1)


@jax.jit
def sparse_multinomial_nll(
    logits: ArrayLike,
    indices: ArrayLike,
    counts: ArrayLike = 1.0,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """`multinomial_nll` from the indices of the non-zero counts.

    Examples:
        >>> round(float(sparse_multinomial_nll(jnp.zeros(4), jnp.array([0, 2, -1]))), 4)
        2.7726

    Args:
        logits: `[..., items]`.
        indices: `[..., n]`, the items drawn; a negative index is padding.
        counts: `[..., n]`, how often each was drawn.
        where: `[..., n]`, the indices to count.

    Returns:
        `[...]`.
    """
    logits = _as_float(logits)
    drawn, counts = _gather(logits, indices, counts, where)
    return _weighted_sum(counts, _log_normaliser(logits, None) - drawn)


@jax.jit
def sparse_logistic_nll(
    logits: ArrayLike,
    indices: ArrayLike,
    labels: ArrayLike = 1.0,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """`logistic_nll` from the indices of the non-zero labels.

    Examples:
        >>> round(float(sparse_logistic_nll(jnp.zeros(3), jnp.array([0, -1]))), 4)
        2.0794

    Args:
        logits: `[..., items]`.
        indices: `[..., n]`, distinct items with a non-zero label; a negative index is padding.
        labels: `[..., n]`, their labels.
        where: `[..., n]`, the indices to count; an item left out has the label 0.

    Returns:
        `[...]`.
    """
    logits = _as_float(logits)
    positive, labels = _gather(logits, indices, labels, where)
    return jnp.sum(_softplus(logits), axis=-1) - _weighted_sum(labels, positive)


@jax.jit
def multinomial_nll_of_totals(logits: ArrayLike, totals: ArrayLike, *, where: None = None) -> Array:
    """`multinomial_nll` from two sums, so that rows of any lengths need no padding.

    Examples:
        >>> round(float(multinomial_nll_of_totals(jnp.zeros(4), jnp.array([2.0, 0.0]))), 4)
        2.7726

    Args:
        logits: `[..., items]`.
        totals: `[..., 2]`, the sum of the counts and the sum of each count times its logit.
        where: is there for `negative_elbo`, and must be None.

    Returns:
        `[...]`.
    """
    totals = _as_float(totals)
    return totals[..., 0] * jax.nn.logsumexp(_as_float(logits), axis=-1) - totals[..., 1]


@jax.jit
def logistic_nll_of_totals(logits: ArrayLike, totals: ArrayLike, *, where: None = None) -> Array:
    """`logistic_nll` from the same two sums as `multinomial_nll_of_totals`.

    Examples:
        >>> round(float(logistic_nll_of_totals(jnp.zeros(3), jnp.array([1.0, 0.0]))), 4)
        2.0794
    """
    return jnp.sum(_softplus(_as_float(logits)), axis=-1) - _as_float(totals)[..., 1]


@jax.jit
def sampled_multinomial_nll(
    logits: ArrayLike, counts: ArrayLike, inclusion: ArrayLike, *, where: ArrayLike | None = None
) -> Array:
    """`multinomial_nll`, estimated from a user's own items and a sample of the others.

        NLL = sum_i  counts_i (log sum_j exp(logits_j - log inclusion_j) - logits_i)

    A sampled item stands for 1 / inclusion items, so the sum over j is unbiased (Bengio and
    Senecal, 2008). An item with a count stands for itself alone. If every item is given, with an
    inclusion of 1, the loss and its gradient are the exact ones.

    Examples:
        >>> counts = jnp.array([1, 0, 0])  # Two of six other items were drawn.
        >>> round(float(sampled_multinomial_nll(jnp.zeros(3), counts, 2 / 6)), 4)  # log 7
        1.9459

    Args:
        logits: `[..., columns]`, of distinct items, among them all that have a count.
        counts: `[..., columns]`, how often the user had each.
        inclusion: `[..., columns]`, the chance that each item had of being in the sample.
        where: `[..., columns]`; a masked item leaves the softmax too.

    Returns:
        `[...]`.
    """
    logits, counts, inclusion = _zero_masked(where, logits, counts, inclusion)
    corrected = logits - jnp.log(_chance(counts, inclusion))
    return multinomial_nll(corrected, counts, where=where)


@jax.jit
def sampled_logistic_nll(
    logits: ArrayLike, labels: ArrayLike, inclusion: ArrayLike, *, where: ArrayLike | None = None
) -> Array:
    """An unbiased estimate of `logistic_nll`, from the same sample as `sampled_multinomial_nll`.

    Examples:
        >>> logits, counts = jnp.zeros(3), jnp.array([1, 0, 0])
        >>> round(float(sampled_logistic_nll(logits, counts, 2 / 6)), 4)  # 7 log 2
        4.852
    """
    logits, labels, inclusion = _zero_masked(where, logits, labels, inclusion)
    terms = logistic_nll(logits[..., None], labels[..., None]) / _chance(labels, inclusion)
    return jnp.sum(_zero_masked(where, terms)[0], axis=-1)


@partial(jax.jit, static_argnames="likelihood")
def negative_elbo(
    logits: ArrayLike,
    targets: ArrayLike,
    mean: ArrayLike,
    log_var: ArrayLike,
    prior_mean: ArrayLike = 0.0,
    prior_log_var: ArrayLike = 0.0,
    *,
    kl_weight: ArrayLike = 1.0,
    likelihood: Callable[..., Array] = multinomial_nll,
    where: ArrayLike | None = None,
) -> Array:
    """The negative evidence lower bound, written for one user and batched by `vmap`.

        -ELBO = likelihood(logits, targets) + kl_weight KL(q || prior)

    This is equation 9 of Karamanolakis et al. (2018) and equation 3 of Askari et al. (2020).

    Examples:
        >>> logits, targets = jnp.zeros((2, 4)), jnp.eye(2, 4)
        >>> mean, log_var = jnp.ones((2, 3)), jnp.zeros((2, 3))
        >>> user_priors = jnp.array([[1.0, 1.0, 1.0], [0.0, 0.0, 0.0]])
        >>> loss = negative_elbo(logits, targets, mean, log_var, user_priors)
        >>> [round(float(each), 3) for each in loss]  # log 4, and a KL of 1.5 for the second
        [1.386, 2.886]

    Args:
        logits: `[..., items]`, decoded from a sample of q.
        targets: `[..., items]`, or `[..., n]` indices for a sparse likelihood.
        mean: `[..., latent]`, the mean of q.
        log_var: `[..., latent]`, the log-variance of q.
        prior_mean: a scalar, `[latent]` or `[..., latent]`.
        prior_log_var: likewise.
        kl_weight: a scalar, or `[...]` for a weight for each user.
        likelihood: one of the negative log-likelihoods of this module, or one like them.
        where: the targets to count. A user with none is padding, and their KL is dropped too.

    Returns:
        `[...]`.
    """

    @partial(jnp.vectorize, signature="(i),(n),(n),(k),(k),(k),(k),()->()")
    def one_user(logits: Array, targets: Array, mask: Array, *gaussians_and_weight: Array) -> Array:
        *gaussians, weight = gaussians_and_weight
        nll = likelihood(logits, targets, where=None if where is None else mask)
        return jnp.where(mask.any(), nll, 0) + weight * gaussian_kl(*gaussians, where=mask.any())

    targets, mask = jnp.broadcast_arrays(
        jnp.asarray(targets), jnp.asarray(True if where is None else where, bool)
    )
    gaussians = _zero_masked(None, mean, log_var, prior_mean, prior_log_var)
    return one_user(jnp.asarray(logits), targets, mask, *gaussians, kl_weight)


@jax.jit
def pairwise_hinge(
    positive: ArrayLike,
    negative: ArrayLike,
    margin: ArrayLike = 0.15,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """The ranking hinge of JoVA-Hinge (Askari et al., 2020, equation 7), elementwise.

        hinge = max(0, negative - positive + margin)

    Examples:
        >>> pairwise_hinge(jnp.array([1.0, 0.25]), jnp.array([0.0, 0.5]), margin=0.5).tolist()
        [0.0, 0.75]

    Args:
        positive: `[...]`, scores of items the user has.
        negative: `[...]`, scores of items sampled against them; see `jaxrec.sampling`.
        margin: the lead at which a pair stops counting.
        where: `[...]`, the pairs to count.

    Returns:
        `[...]`.
    """
    positive, negative, margin = _zero_masked(where, positive, negative, margin)
    return jax.nn.relu(negative - positive + margin)


@jax.jit
def bpr(positive: ArrayLike, negative: ArrayLike, *, where: ArrayLike | None = None) -> Array:
    """The loss of Bayesian personalised ranking (Rendle et al., 2009), elementwise.

        BPR = - log sigmoid(positive - negative)

    Examples:
        >>> round(float(bpr(1.0, 1.0)), 4)  # log 2
        0.6931

    Args:
        positive: `[...]`, scores of items the user has.
        negative: `[...]`, scores of items sampled against them.
        where: `[...]`, the pairs to count.

    Returns:
        `[...]`.
    """
    positive, negative = _zero_masked(where, positive, negative)
    (loss,) = _zero_masked(where, jax.nn.softplus(negative - positive))
    return loss


def _as_float(array: ArrayLike) -> Array:
    array = jnp.asarray(array)
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))


def _zero_masked(where: ArrayLike | None, *arrays: ArrayLike) -> list[Array]:
    """Broadcasts and masks. Masking the inputs keeps a masked NaN out of the gradient."""
    floats = jnp.broadcast_arrays(*map(_as_float, arrays))
    return floats if where is None else [jnp.where(jnp.asarray(where), x, 0) for x in floats]


def _chance(counts: Array, inclusion: Array) -> Array:
    """A user's own items are always there. So is padding, which has been masked to zero."""
    return jnp.where((counts != 0) | (inclusion == 0), 1, inclusion)


def _log_normaliser(logits: Array, where: ArrayLike | None) -> Array:
    if where is not None:
        mask = jnp.broadcast_to(jnp.asarray(where, bool), logits.shape)
        # A row with nothing left keeps its zeros, as the softmax of nothing has no gradient.
        logits = jnp.where(mask | ~mask.any(axis=-1, keepdims=True), logits, -jnp.inf)
    return jax.nn.logsumexp(logits, axis=-1, keepdims=True)


def _weighted_sum(weights: Array, terms: Array) -> Array:
    """Sums with 0 * inf = 0: an impossible item costs nothing unless it was drawn."""
    return jnp.sum(weights * jnp.where((weights == 0) & jnp.isinf(terms), 0, terms), axis=-1)


def _gather(
    logits: Array, indices: ArrayLike, weights: ArrayLike, where: ArrayLike | None
) -> list[Array]:
    """The logits at `indices` and their weights, both zero at the padding."""
    indices = jnp.asarray(indices)
    real = indices >= 0 if where is None else (indices >= 0) & jnp.asarray(where, bool)
    take = jnp.vectorize(jnp.take, signature="(i),(n)->(n)")
    return _zero_masked(real, take(logits, jnp.where(real, indices, 0)), weights)


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    """Half the CPU time of JAX's, whose `log1p` is exact far below the rounding of a row's sum."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


_softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))
