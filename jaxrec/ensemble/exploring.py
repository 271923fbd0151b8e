"""Which members `auto` tries, and in what order, for each kind of aim."""

from jaxrec.data.timeline import USUAL_HALF_LIFE
from jaxrec.ensemble import plan, starts
from jaxrec.ensemble.search import NO_TIME, Search

# Shares of the budget. EASE's time and size grow fastest, and it adds the least.
_TEXT_SHARE, _IALS_SHARE, _EASE_SHARE = 0.6, 0.3, 0.06
_TEXT_SHARE_OVER_TIME, _LINEAR_SHARE = 0.3, 0.12


def explore(search: Search) -> None:
    """Keeps the best setting of each kind of member that there is time and memory for."""
    sizes = starts.ials_sizes(search.data)
    ials = search.add(next((size for size in sizes if not search.obstacle(size)), sizes[-1]))
    for reader in starts.readers(search.data):
        search.add_vae(reader, _TEXT_SHARE)
    for member in (plan.member("item_knn"), *starts.svds(search.data)):
        search.add(member)
    if ials:
        search.climb(ials, [["regularization"], ["regularization", "confidence"]], 1.5, _IALS_SHARE)
    ease = starts.ease(search.data)
    longest = max(2, _EASE_SHARE * search.run.budget.seconds / 3)
    too_slow = search.speed.fit_seconds(search.cost(ease)) > longest
    if tried := search.add(ease, NO_TIME if too_slow else None):
        search.climb(tried, [["regularization"]], 2.5, _EASE_SHARE)
    search.add_vae(plan.member("jova_hinge"), 1)
    for name in ("ials", "svd"):
        search.widen(name)


def explore_over_time(search: Search) -> None:
    """`explore`, for predicting later likes."""
    data, is_next = search.data, search.run.protocol == "last"
    # Tuned alone on a stretch of time, a member turns into a copy of the trend, which the reranker
    # has already. So little is tuned there.
    linear = [
        (starts.next_item(data, is_next), [["regularization"], ["memory", "reach"]] * is_next),
        (starts.recent_ease(data, is_next), [["regularization"]]),
    ]
    for member, moves in linear:
        too_slow = (
            search.speed.fit_seconds(search.cost(member))
            > _LINEAR_SHARE * search.run.budget.seconds
        )
        if tried := search.add(member, NO_TIME if too_slow else None):
            search.climb(tried, moves, 2.5, _LINEAR_SHARE / 4)
    if len(search.kept) < len(linear):
        search.add(plan.member("item_knn"))
    for reader in starts.readers(data):
        search.add_vae(reader, _TEXT_SHARE_OVER_TIME)
    search.add_vae(starts.sequence_vae(data, is_next), 1)
    if len(search.kept) == 1:
        search.add(plan.member("trending", half_life=USUAL_HALF_LIFE), "")
