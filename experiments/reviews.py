"""A corpus of reviews, prepared and split as the VAE-HPrior paper has it."""

from absl import flags

import jaxrec
from experiments import binary

_MIN_RATING = flags.DEFINE_float("min_rating", None, "the lowest like; by default, by the scale")
_USER_LIKES = flags.DEFINE_integer("user_likes", 5, "the fewest likes of a user")
_ITEM_LIKES = flags.DEFINE_integer("item_likes", 5, "the fewest likes of an item")


def load() -> tuple[jaxrec.Interactions, jaxrec.Interactions, jaxrec.Split]:
    """The corpus, the likes that pass the cutoffs, and those with users divided 80/10/10."""
    data = jaxrec.read(binary.DATA.value)
    if data.ratings is not None:  # `prepare_yelp` has applied its threshold already.
        data = jaxrec.read(data, min_rating=_MIN_RATING.value)
    kept = jaxrec.core(data, _USER_LIKES.value, _ITEM_LIKES.value)
    return data, kept, jaxrec.split(kept, "users")
