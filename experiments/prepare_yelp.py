"""Prepares the Yelp open data set as the VAE-HPrior paper did, and writes it as Parquet.

python -m experiments.prepare_yelp --reviews=FILE --businesses=FILE --out=yelp.parquet
"""

from collections.abc import Sequence
from pathlib import Path

from absl import app, flags

import jaxrec

_REVIEWS = flags.DEFINE_string("reviews", None, "Yelp's review file", required=True)
_BUSINESSES = flags.DEFINE_string("businesses", None, "Yelp's business file", required=True)
_OUT = flags.DEFINE_string("out", None, "the Parquet file to write", required=True)
_MIN_RATING = flags.DEFINE_float("min_rating", 4, "the fewest stars that are a like")
_USER_LIKES = flags.DEFINE_integer("user_likes", 5, "the fewest likes of a user")
_ITEM_LIKES = flags.DEFINE_integer("item_likes", 30, "the fewest likes of a restaurant")


def main(_: Sequence[str]) -> None:
    out = Path(_OUT.value).expanduser()
    if out.suffix != ".parquet" or not out.parent.is_dir():
        raise app.UsageError("--out must name a .parquet file in a folder that exists.", 2)
    try:
        table = jaxrec.yelp_restaurants(
            _REVIEWS.value,
            _BUSINESSES.value,
            min_rating=_MIN_RATING.value,
            user_likes=_USER_LIKES.value,
            item_likes=_ITEM_LIKES.value,
        )
    except jaxrec.InputError as error:
        raise app.UsageError(str(error), 2) from None
    # Without the stars, every row is a like whatever the threshold was.
    table.drop(columns="stars").to_parquet(out, index=False)
    users, restaurants = table.user_id.nunique(), table.business_id.nunique()
    print(f"{len(table)} reviews by {users} users of {restaurants} restaurants.")


if __name__ == "__main__":
    app.run(main)
