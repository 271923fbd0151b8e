"""The parts of a step of `sequence_vae` that set each place's target against the negatives."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxrec import losses
from jaxrec.base.model import Params
from jaxrec.data.timeline import halved
from jaxrec.models.vae import item_priors
from jaxrec.models.vae.sequence_batches import Windows
from jaxrec.training.trainable import Terms

MEMORY = 8.0
"""In the match of contents, a like halves with each so many later ones."""
_LATEST_LIKES = 8


@dataclasses.dataclass(frozen=True)
class Pairs:
    """A term of the logits."""

    right: Array
    """`[places]`, for the targets."""
    wrong: Array
    """`[places, negatives]`, or `[negatives]`."""

    @classmethod
    def of(cls, codes: Array, targets: Array, negatives: Array) -> Self:
        return cls(jnp.sum(codes * targets, axis=-1), codes @ negatives.T)

    @classmethod
    def of_trends(cls, batch: Windows, factors: Array) -> Self:
        """With the correction for the sampling."""
        factors = jnp.append(factors, -1)
        wrong = (batch.negative_facts @ factors)[batch.periods.ravel()]
        return cls((batch.target_facts @ factors).ravel(), wrong)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.right + other.right, self.wrong + other.wrong)

    def against_the_rest(self, batch: Windows) -> tuple[Array, Array]:
        """The logits and the targets of a softmax, which needs only the negatives' total.

        A user's likes are left out, or a heavy user's taste would count against itself. The latest
        few stay, and so teach that an item is followed by its sequel and not by its prequel.
        """
        is_in_window = (batch.items[..., None] == batch.negatives).astype(jnp.float32)
        is_seen = jnp.tril(_visible(batch), -_LATEST_LIKES) @ is_in_window > 0
        is_seen |= _is_first(batch)[..., None] & batch.earlier.has_negative[:, None]
        is_out = is_seen | (batch.targets[..., None] == batch.negatives)
        wrong = jnp.where(is_out.reshape(self.wrong.shape), -1e9, self.wrong)
        return jnp.stack([self.right, jax.nn.logsumexp(wrong, axis=-1)], -1), jnp.array([1.0, 0.0])


def mean_vectors(batch: Windows, vectors: Array, earlier: Array) -> Array:
    """The mean of all likes up to each place. Those before its window are a sample."""
    count = batch.habits.likes[..., None]
    before = (count[:, :1] - 1) * earlier.mean(axis=1, keepdims=True)
    return (_visible(batch) @ vectors + _is_first(batch)[..., None] * before) / count


def prior_part(
    params: Params, batch: Windows, codes: Array, negatives: tuple[Array, Array], key: Array
) -> tuple[Pairs, Terms]:
    """What the item priors add to the logits and to the loss. `negatives` are their own weights."""
    assert batch.described
    items, keys = batch.described, jax.random.split(key, 3)
    prior, (shown, targets, drawn) = item_priors.item_gaussian(params, items, keys[0]), items.places
    places, targets = jnp.arange(shown.shape[1]), targets.ravel()
    fading = _visible(batch) * halved(abs(places[:, None] - places), MEMORY)
    profiles = item_priors.profile_of(fading @ prior.content[shown]).reshape(len(codes), -1)
    match = Pairs.of(profiles, prior.content[targets], prior.content[drawn])
    by_code, by_item = item_priors.logit_spreads(prior, items, codes)
    noise = Pairs(
        by_code * by_item[targets] * jax.random.normal(keys[1], match.right.shape),
        by_code[:, None] * by_item[drawn] * jax.random.normal(keys[2], match.wrong.shape),
    )
    alone = match + Pairs.of_trends(batch, jax.lax.stop_gradient(params["trend"]))
    nll, weight = (
        losses.multinomial_nll(*alone.against_the_rest(batch)),
        item_priors.match_weight(params),
    )
    likes, catalogue = batch.size
    shares = jnp.exp(batch.negative_facts[0, :, -1]) * len(drawn) / catalogue
    terms = {
        "match_nll": jnp.mean(batch.weights.ravel() * nll),
        "embedding_kl": item_priors.item_kl(prior, items, drawn, negatives, shares) / likes,
    }
    return Pairs(weight * match.right, weight * match.wrong) + noise, terms


def _visible(batch: Windows) -> Array:
    """`[windows, length, length]`, 1 for the likes that a place's user has had up to there."""
    return jnp.tril(batch.owners[:, :, None] == batch.owners[:, None]).astype(jnp.float32)


def _is_first(batch: Windows) -> Array:
    """Which places are of their window's first user."""
    return batch.owners == batch.owners[:, :1]
