"""The usual kinds of event in a log and what each weighs, and the usual statuses of an order."""

import pandas as pd

from jaxrec.io.cells import sample_of
from jaxrec.io.names import id_rank, key_of

# After the plain words come GA4's names, and then Segment's.
LOOKS = set(
    "view viewed pageview pv detail detailpageview productview viewitem click clicked open visit "
    "play played listen watch watched read stream "
    "selectitem selectpromotion selectcontent "
    "productviewed viewedproduct productclicked promotionclicked".split()
)
_INTERESTS = set(
    "cart carts addtocart addcart addtobasket like liked fav favorite favourite wishlist "
    "addtowishlist bookmark save share follow star love thumbsup upvote checkout "
    "begincheckout viewcart addshippinginfo addpaymentinfo "
    "productadded addedproduct cartviewed checkoutstarted productaddedtowishlist productshared "
    "wishlistproductaddedtocart cartshared".split()
)
_PURCHASES = set(
    "purchase purchased buy bought transaction order orders ordered sale "
    "inapppurchase ordercompleted completedorder".split()
)
REJECTIONS = set(
    "dislike disliked unlike thumbsdown downvote hide notinterested return returned refund "
    "refunded cancel cancelled canceled unfollow orderrefunded ordercancelled".split()
)
_NEUTRAL = set(
    "impression shown skip removefromcart removecart viewitemlist viewpromotion viewsearchresults "
    "productremoved removedproduct productlistviewed productlistfiltered promotionviewed "
    "productremovedfromwishlist productreviewed orderupdated".split()
)
_STANDING = (
    "completed complete paid partiallypaid partiallyrefunded authorized authorised captured "
    "settled succeeded success successful approved accepted confirmed processing processed pending "
    "pendingpayment onhold holded unpaid open new created placed ordered invoiced unshipped "
    "partiallyshipped shipping shipped dispatched intransit delivered fulfilled unfulfilled "
    "partial partiallyfulfilled "
    "awaitingpayment awaitingfulfillment awaitingshipment awaitingpickup"
)
_VOID = (
    "refunded refund returned cancelled canceled failed failure voided void declined denied "
    "rejected expired reversed chargeback abandoned unavailable fraud trash draft checkoutdraft "
    # Enough to show that a column is of statuses. Its other words are then asked about.
    "restocked storniert erstattet annulé annulée remboursé remboursée cancelado anulado "
    "reembolsado annullato rimborsato geannuleerd terugbetaald"
)
USUAL_STATUSES = {
    f"{prefix}{status}": weight
    for statuses, weight in [(_STANDING, 1.0), (_VOID, 0.0)]
    for status in statuses.split()
    for prefix in ("", "wc", "payment")
}
"""1 for an order that stands, and 0 for one that does not."""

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
    kinds = _kinds(column)
    return (
        len(kinds) <= MOST_KINDS
        and kinds[kinds.index.isin(USUAL_WEIGHTS)].sum() > 0.8 * kinds.sum()
        and not id_rank(str(column.name), "item")
    )


def holds_statuses(column: pd.Series, are_orders: bool) -> bool:
    """For a column that is named like a status, whether it says what became of an order."""
    kinds = _kinds(column).index
    if holds_events(column) and any(USUAL_WEIGHTS.get(kind) for kind in kinds):
        return False
    is_named_so = key_of(str(column.name)) not in ("status", "state")
    may_be_foreign = are_orders and (is_named_so or key_of(str(column.name)) == "status")
    return len(kinds) <= MOST_KINDS and (may_be_foreign or kinds.isin(USUAL_STATUSES).any())


def holds_usual_statuses(column: pd.Series) -> bool:
    kinds = _kinds(column)
    return bool(kinds[kinds.index.isin(USUAL_STATUSES)].sum() > 0.8 * kinds.sum())


def _kinds(column: pd.Series) -> pd.Series:
    kinds = pd.Series(sample_of(column).to_pylist(), dtype=object).value_counts()
    return kinds.groupby(key_of).sum()
