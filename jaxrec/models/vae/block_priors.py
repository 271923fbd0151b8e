"""The item priors' part in a step that rebuilds a block of whole rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.base.model import Params, TrainingData
from jaxrec.blocks import Block, Nonzeros
from jaxrec.models.vae import item_priors, likelihoods
from jaxrec.models.vae.item_features import Described
from jaxrec.models.vae.likelihoods import Logits
from jaxrec.training.sampled import SampledNonzeros
from jaxrec.training.trainable import Terms


class BlockItems(NamedTuple):
    """What a block's `described` holds."""

    items: Described
    """Its places are those of the block's entries, and those of the columns that are scored."""
    users: Any
    """How many share the items' KL term."""


class PriorPart(NamedTuple):
    added: Logits
    """The match, and the noise of a sample of the embeddings."""
    terms: Terms


def describer(data: TrainingData) -> Callable[[Block], Block]:
    """What gives a block of users the features of its items, after any sample has been drawn."""
    if not (features := item_priors.features_of(data)):
        return lambda block: block
    describe, users = features.describer(data.likes.sum(axis=0)), np.float32(data.shape[0])

    everything = np.arange(data.shape[1], dtype=np.int32)

    def described(block: Block) -> Block:
        likes = block.nonzeros
        scored = likes.sample if isinstance(likes, SampledNonzeros) else everything
        entries = np.where(np.asarray(likes.values) != 0, likes.columns, -1)
        return block._replace(described=BlockItems(describe(entries, scored), users))

    return described


def prior_part(
    params: Params, block: Block, likes: Nonzeros, features: Array, key: Array
) -> PriorPart:
    """`features` is the decoder's last hidden layer."""
    (items, users), keys = block.described, jax.random.split(key, 3)
    prior, (liked, scored) = item_priors.item_gaussian(params, items, keys[0]), items.places
    contents = likes.values[:, None] * prior.content[liked]
    totals = likes.sum_rows(contents)
    match = Logits(
        item_priors.match_of_others(totals[likes.rows], contents),
        item_priors.profile_of(totals) @ prior.content[scored].T,
    )
    by_user, by_item = item_priors.logit_spreads(prior, items, features)
    spreads = by_user[likes.rows] * by_item[liked], by_user[:, None] * by_item[scored]
    added = (
        item_priors.match_weight(params) * term + spread * jax.random.normal(noise, term.shape)
        for term, spread, noise in zip(match, spreads, keys[1:], strict=True)
    )
    output = params["decoder"]["output"]
    if isinstance(likes, SampledNonzeros):
        own, shares = (output["kernel"].sampled, output["bias"].sampled), likes.inclusion
    else:
        own, shares = (output["kernel"].T, output["bias"]), jnp.ones(())
    terms = {
        "match_nll": likelihoods.either("multinomial", match, likes).nll.mean(where=block.mask),
        "embedding_kl": item_priors.item_kl(prior, items, scored, own, shares) / users,
    }
    return PriorPart(Logits(*added), terms)
