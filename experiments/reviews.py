"""A corpus of reviews, prepared and split as the VAE-HPrior paper has it."""

from collections.abc import Mapping

import numpy as np
from absl import flags

import jaxrec
from experiments import binary
from experiments.runner import Row

_MIN_RATING = flags.DEFINE_float("min_rating", None, "the lowest like; by default, by the scale")
_USER_LIKES = flags.DEFINE_integer("user_likes", 5, "the cutoff for a user")
_ITEM_LIKES = flags.DEFINE_integer("item_likes", 5, "the cutoff for an item")


def load(in_reviews: bool = False) -> tuple[jaxrec.Interactions, jaxrec.Interactions, jaxrec.Split]:
    """The corpus, the likes that pass the cutoffs, and those with users divided 80/10/10."""
    data = jaxrec.read(binary.DATA.value)
    if data.ratings is not None:  # `prepare_yelp` has applied its threshold already.
        data = jaxrec.read(data, min_rating=_MIN_RATING.value)
    kept = jaxrec.core(data, _USER_LIKES.value, _ITEM_LIKES.value, in_reviews=in_reviews)
    return data, kept, jaxrec.split(kept, "users")


def shuffled_priors(
    train: jaxrec.Interactions, rows: Mapping[str, Row], name: str, seed: int
) -> dict[str, jaxrec.Priors]:
    """For a row whose name ends in `shuffled`, what gives each user another's prior."""
    if not name.endswith("shuffled"):
        return {}
    own, _ = jaxrec.text_priors(
        train, rows[name].options["text_features"], 0, rows[name].options.get("vectors", "")
    )
    ids = np.random.default_rng(seed).permutation(list(map(str, own.ids)))
    return {"user_priors": own._replace(ids=ids)}
