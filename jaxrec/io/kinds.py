"""The usual kinds of event in a log, and what each weighs."""

import pandas as pd

from jaxrec.io.cells import as_text_cells
from jaxrec.io.names import id_rank, key_of

LOOKS = set(
    "view viewed pageview pv detail detailpageview productview viewitem click clicked open visit "
    "play played listen watch watched read stream".split()
)
_INTERESTS = set(
    "cart carts addtocart addcart addtobasket like liked fav favorite favourite wishlist "
    "addtowishlist bookmark save share follow star love thumbsup upvote "
    "checkout begincheckout".split()
)
_PURCHASES = set("purchase purchased buy bought transaction order orders ordered sale".split())
REJECTIONS = set(
    "dislike disliked unlike thumbsdown downvote hide notinterested return returned refund "
    "refunded cancel cancelled canceled unfollow".split()
)
_NEUTRAL = {"impression", "shown", "skip", "removefromcart", "removecart"}

MOST_KINDS = 20
USUAL_WEIGHTS = {
    kind: weight
    for kinds, weight in [
        (LOOKS | {"clicks"}, 1.0),
        (_INTERESTS, 3.0),
        (_PURCHASES, 5.0),
        (REJECTIONS | _NEUTRAL, 0.0),
    ]
    for kind in kinds
}


def holds_events(column: pd.Series) -> bool:
    kinds = as_text_cells(column.head(10_000)).dropna().value_counts()
    usual = kinds[[key_of(kind) in USUAL_WEIGHTS for kind in kinds.index]]
    return (
        len(kinds) <= MOST_KINDS
        and usual.sum() > 0.8 * kinds.sum()
        and not id_rank(str(column.name), "item")
    )
