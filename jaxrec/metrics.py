"""Ranking metrics at k, for binary relevance.

Each takes `hits`, `[..., ranks]`, true where the item at that rank is a target, and `relevant`,
`[...]`, the number of targets the user has, ranked or not. Each returns a value for each user,
`[...]`, except `f1_of_means`. A user with no target scores 0; leave them out of the mean. A list
shorter than `k` counts as ending in misses.

Papers and their code disagree on three definitions, so both forms of each have a name here.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

__all__ = [
    "average_precision",
    "capped_recall",
    "f1",
    "f1_of_means",
    "hit_rate",
    "hits_at",
    "ndcg",
    "ndcg_full_ideal",
    "precision",
    "recall",
    "reciprocal_rank",
]


def hits_at(ranked: ArrayLike, targets: ArrayLike) -> Array:
    """Marks which of the `ranked` items, `[..., ranks]`, are non-zero in `targets`, `[..., items]`.

    Examples:
        >>> hits_at(jnp.array([2, 0, -1]), jnp.array([0, 0, 1])).tolist()  # -1 is an empty place
        [True, False, False]
    """
    ranked = jnp.asarray(ranked)
    return (jnp.take_along_axis(jnp.asarray(targets), ranked, axis=-1) != 0) & (ranked >= 0)


def precision(hits: ArrayLike, k: int) -> Array:
    """hits / k.

    Examples:
        >>> float(precision(jnp.array([1, 0, 1, 0]), k=4))
        0.5
    """
    return _first(hits, k).sum(axis=-1) / k


def recall(hits: ArrayLike, relevant: ArrayLike, k: int) -> Array:
    """hits / relevant, as in JoVA (Askari et al., 2020) and trec_eval.

    Examples:
        >>> float(recall(jnp.array([1, 0]), relevant=4, k=2))
        0.25
    """
    return _ratio(_first(hits, k).sum(axis=-1), relevant)


def capped_recall(hits: ArrayLike, relevant: ArrayLike, k: int) -> Array:
    """hits / min(k, relevant), as in Mult-VAE (Liang et al., 2018): a perfect list scores 1.

    Examples:
        >>> float(capped_recall(jnp.array([1, 0]), relevant=4, k=2))
        0.5
    """
    return recall(hits, jnp.minimum(relevant, k), k)


def f1(hits: ArrayLike, relevant: ArrayLike, k: int) -> Array:
    """The harmonic mean of a user's precision and recall, as in the text of the JoVA paper.

    Examples:
        >>> float(f1(jnp.array([1, 0]), relevant=2, k=2))
        0.5
    """
    return _harmonic_mean(precision(hits, k), recall(hits, relevant, k))


def f1_of_means(hits: ArrayLike, relevant: ArrayLike, k: int) -> Array:
    """The harmonic mean of mean precision and mean recall, as in the tables of the JoVA paper.

    Returns a scalar; the means are over the users who have a target.

    Examples:
        >>> float(f1_of_means(jnp.array([[1, 0], [1, 1]]), jnp.array([1, 4]), k=2))
        0.75
    """
    users = jnp.sum(jnp.asarray(relevant) > 0)
    return _ratio(_harmonic_mean(precision(hits, k).sum(), recall(hits, relevant, k).sum()), users)


def ndcg(hits: ArrayLike, relevant: ArrayLike, k: int) -> Array:
    """DCG over that of min(k, relevant) hits, as in trec_eval and the tables of both papers.

        DCG = sum_r  hits_r / log2(1 + r),  for ranks r = 1..k

    Examples:
        >>> float(ndcg(jnp.array([1, 0]), relevant=1, k=2))
        1.0
    """
    hits = _first(hits, k)
    discounts = 1 / jnp.log2(jnp.arange(k) + 2.0)
    ideal = jnp.append(0.0, jnp.cumsum(discounts))[jnp.minimum(relevant, k).astype(int)]
    return _ratio(jnp.sum(hits * discounts[: hits.shape[-1]], axis=-1), ideal)


def ndcg_full_ideal(hits: ArrayLike, k: int) -> Array:
    """DCG over that of k hits, however few targets there are, as in the text of the JoVA paper.

    Examples:
        >>> round(float(ndcg_full_ideal(jnp.array([1, 0]), k=2)), 3)
        0.613
    """
    return ndcg(hits, k, k)


def average_precision(hits: ArrayLike, relevant: ArrayLike, k: int) -> Array:
    """The sum of the precision at each hit, over relevant. Its mean is trec_eval's MAP at k.

    Examples:
        >>> float(average_precision(jnp.array([1, 0, 0, 1]), relevant=3, k=4))
        0.5
    """
    hits = _first(hits, k)
    precisions = jnp.cumsum(hits, axis=-1) / jnp.arange(1, hits.shape[-1] + 1)
    return _ratio(jnp.sum(hits * precisions, axis=-1), relevant)


def reciprocal_rank(hits: ArrayLike, k: int) -> Array:
    """1 / the rank of the first hit, or 0 if there is none. Its mean is the MRR.

    Examples:
        >>> float(reciprocal_rank(jnp.array([0, 1, 1]), k=3))
        0.5
    """
    hits = _first(hits, k)
    return jnp.max(hits / jnp.arange(1, hits.shape[-1] + 1), axis=-1, initial=0)


def hit_rate(hits: ArrayLike, k: int) -> Array:
    """1 if there is any hit, and else 0.

    Examples:
        >>> float(hit_rate(jnp.array([0, 1, 1]), k=3))
        1.0
    """
    return jnp.max(_first(hits, k), axis=-1, initial=0)


def _first(hits: ArrayLike, k: int) -> Array:
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    return jnp.asarray(hits, jnp.float32)[..., :k]


def _ratio(numerator: ArrayLike, denominator: ArrayLike) -> Array:
    defined = jnp.asarray(denominator) > 0
    return jnp.where(defined, numerator / jnp.where(defined, denominator, 1), 0)


def _harmonic_mean(a: Array, b: Array) -> Array:
    return _ratio(2 * a * b, a + b)
