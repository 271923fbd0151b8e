"""How a VAE trains an `ItemPrior` beside its own weights, and ranks with it.

    logit(u, i) = h_u . w_i + b_i + a cos(the sum of the contents of u's other likes, content_i)
    loss       += beta KL(q(w_i, b_i) || p(w_i, b_i | features)), summed over the items

h_u is what the VAE decodes from. The last term of the logit, the match, is also decoded alone, so
that it does not leave to w_i what a new item will need.
"""

import dataclasses
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec.attributes.encoder import attributes_of
from jaxrec.base.config import option
from jaxrec.base.model import Params, State, TrainingData
from jaxrec.base.scores import Products
from jaxrec.blocks import Nonzeros
from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError
from jaxrec.item_prior import ItemGaussian, ItemPrior
from jaxrec.models.parts import apply
from jaxrec.models.text_options import TextOptions
from jaxrec.models.vae.item_features import Described, ItemFeatures
from jaxrec.side import SideFeatures

ITEM_PRIOR = "item_prior"
"""Its key among a model's parameters."""
MATCH_SCALE = 10.0
_KL_WEIGHT, _MORE_LOG_VAR_OF_A_BIAS = 0.1, 4.0
_PACE_OF_WEIGHT = 3.0
_MOST_CELLS, _LEAST_WIDTH = 1 << 25, 64


class ItemPriorOptions(TextOptions):
    """The options of a VAE whose items have priors from a table, and perhaps from their reviews."""

    content_width: Annotated[
        int, option("with item features, most numbers in which their prior holds them", least=1)
    ] = 512
    item_reviews: Annotated[bool, option("an item's text features give it a prior too")] = False

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        side = super().side_features(data, given)
        if not self.item_reviews:
            return side
        if not side.items:
            raise InputError("item_reviews needs reviews, and text_features such as tfidf.")
        return dataclasses.replace(side, item_reviews=side.items.mean)


class ItemVectors(NamedTuple):
    """Every item's, for ranking."""

    embeddings: Array
    bias: Array
    content: Array


def has_telling_table(data: TrainingData) -> bool:
    attributes = attributes_of(data.interactions, "item")
    return bool(attributes and attributes.is_telling)


def features_of(data: TrainingData) -> ItemFeatures | None:
    table, reviews = data.side.item_attributes, data.side.item_reviews
    return ItemFeatures.of(table, reviews, data.shape[1]) if table or reviews is not None else None


def init_item_prior(
    key: Array, data: TrainingData, width: int, bias: Array, content_width: int, weight: float = 1
) -> Params:
    """What to add to a VAE's parameters. Its embeddings are `width` wide, and start with `bias`."""
    if not (weight and (features := features_of(data))):
        return {}
    terms, vectors = (part.shape[1] for part in (features.terms, features.vectors))
    # A few features need no more room than that, and a huge catalogue has none to spare.
    room = min(2 * (terms + vectors), _MOST_CELLS // max(terms, data.shape[1]))
    # As a power of two, it seldom changes when an update adds items.
    room = 1 << max(room, _LEAST_WIDTH).bit_length() - 1
    prior = ItemPrior(width + 1, min(content_width, room))
    inputs = [jnp.zeros((1, size)) for size in (terms, vectors) if size]
    network = jax.jit(prior.init)(jax.random.fold_in(key, 2), inputs)["params"]
    log_weight = jnp.asarray(np.log(weight) / _PACE_OF_WEIGHT, jnp.float32)
    usual = jnp.mean(bias, where=data.likes.sum(axis=0) > 0)
    return {ITEM_PRIOR: {"network": network, "log_weight": log_weight, "usual_bias": usual}}


def item_gaussian(params: Params, items: Described, key: Array | None = None) -> ItemGaussian:
    """The prior of each embedding with its bias, which comes last."""
    network = params[ITEM_PRIOR]["network"]
    content_width, width = network["mean"]["kernel"].shape
    terms = dataclasses.replace(items.terms, form="sparse", sharding=None)
    parts = [part for part in (terms, items.vectors) if part.shape[1]]
    content, mean, log_var = apply(ItemPrior(width, content_width), network, parts, key)
    mean = mean.at[:, -1].add(params[ITEM_PRIOR]["usual_bias"])
    return ItemGaussian(content, mean, log_var.at[-1].add(_MORE_LOG_VAR_OF_A_BIAS))


def match_weight(params: Params) -> Array:
    """How much more the match counts beside the VAE's own logit than alone."""
    return jnp.exp(_PACE_OF_WEIGHT * params[ITEM_PRIOR]["log_weight"])


def profile_of(total: Array) -> Array:
    """What multiplies an item's content to give the match, from a sum of contents."""
    return MATCH_SCALE * total * jax.lax.rsqrt(jnp.sum(total**2, axis=-1, keepdims=True) + 1e-4)


def user_profiles(state: State, likes: Nonzeros, contents: Array) -> Array:
    """For ranking. `contents` are those of the entries of `likes`."""
    return match_weight(state) * profile_of(likes.sum_rows(likes.values[:, None] * contents))


def match_alone(profiles: Array, rows: Array) -> Products:
    """Each of `rows` is an item's embedding and then its content."""
    return Products(jnp.pad(profiles, [(0, 0), (rows.shape[1] - profiles.shape[1], 0)]), rows)


def match_of_others(totals: Array, content: Array) -> Array:
    """Each like's match with its user's total, which it is itself a part of."""
    return jnp.sum(profile_of(totals - content) * content, axis=-1)


def item_kl(
    prior: ItemGaussian, items: Described, places: Any, own: tuple[Array, Array], shares: Any
) -> Array:
    """The weighted KL of all liked items, from those at `places`.

    `own` are their embeddings and their biases, and `shares` how often a step draws each.
    """
    likes, some = items.likes[places], prior._replace(mean=prior.mean[places])
    kl = some.kl(jnp.column_stack(own), likes)
    return _KL_WEIGHT * jnp.sum(kl / shares, where=likes > 0)


def logit_spreads(prior: ItemGaussian, items: Described, codes: Array) -> tuple[Array, Array]:
    """A factor for each code and one for each item, whose product is the spread of their logit.

    Noise of that size stands for a sample of the item's posterior (Kingma et al., 2015).
    """
    variance = jnp.exp(prior.posterior_log_var(jnp.zeros(())))
    return jnp.sqrt(codes**2 @ variance[:-1] + variance[-1]), jax.lax.rsqrt(1 + items.likes)


def item_vectors_of(
    params: Params, data: TrainingData, embeddings: Array, bias: Array
) -> ItemVectors:
    """An item that has no like gets the mean of its prior."""
    features, likes = features_of(data), data.likes.sum(axis=0)
    assert features
    only = {ITEM_PRIOR: params[ITEM_PRIOR]}
    chunks = [_content_and_mean(only, some) for some in features.in_chunks(likes)]
    content, mean = (jnp.concatenate(part)[: len(likes)] for part in zip(*chunks, strict=True))
    is_new = likes == 0
    return ItemVectors(
        jnp.where(is_new[:, None], mean[:, :-1], embeddings),
        jnp.where(is_new, mean[:, -1], bias),
        content,
    )


@jax.jit
def _content_and_mean(params: Params, items: Described) -> tuple[Array, Array]:
    return item_gaussian(params, items)[:2]
