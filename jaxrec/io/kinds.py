"""The usual kinds of event in a log, and what each weighs."""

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
