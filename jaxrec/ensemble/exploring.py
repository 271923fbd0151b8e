"""Which members `auto` tries, and in what order, for each kind of aim."""

from jaxrec.data.timeline import USUAL_HALF_LIFE
from jaxrec.ensemble import plan, starts
from jaxrec.ensemble.search import NO_TIME, Search

# Shares of the budget.
_TEXT_SHARE, _IALS_SHARE, _EASE_SHARE = 0.6, 0.07, 0.05
_TEXT_SHARE_OVER_TIME, _LINEAR_SHARE = 0.3, 0.12
_FEWEST_LIKES = 30_000


def explore(search: Search) -> None:
    """Keeps the best setting of each kind of member that there is time and memory for."""
    data, sizes = search.data, starts.ials_sizes(search.data)
    ials = next((size for size in sizes if not search.obstacle(size)), sizes[-1])
    readers, filters, ease = starts.readers(data), starts.filters(data), starts.ease(data)
    vaes = [starts.jova(data)] * _repays_a_vae(search)
    ridges = starts.ridges(search.split.rest)
    search.expect([ials] * 4 + ridges + readers + filters + [ease] * 2 + vaes)
    tried = search.add(ials)
    for ridge in ridges:
        search.add(ridge, "")  # Whatever the budget, as nothing else ranks new items.
    for reader in readers:
        search.add_vae(reader, _TEXT_SHARE)
    for member in filters:
        search.add(member)
    if tried:
        search.climb(
            tried, [["regularization"], ["regularization", "confidence"]], 1.5, _IALS_SHARE
        )
    if tried := search.add(ease):
        search.climb(tried, [["regularization"]], 2.5, _EASE_SHARE)
    for vae in vaes:
        search.add_vae(vae, 1)


def explore_over_time(search: Search) -> None:
    """`explore`, for predicting later likes."""
    data, is_next = search.data, search.run.protocol == "last"

    def is_slow(member: plan.Member) -> bool:
        return (
            search.speed.fit_seconds(search.cost(member))
            > _LINEAR_SHARE * search.run.budget.seconds
        )

    next_item, eases = starts.next_item(data, is_next), starts.recent_eases(data, is_next)
    ease = next((each for each in eases if not is_slow(each)), eases[-1])
    readers = starts.readers(data)
    vaes = [starts.sequence_vae(data, is_next)] * _repays_a_vae(search)
    ridges = starts.ridges(search.split.rest)
    search.expect([next_item, ease, ease, *ridges, *readers, *vaes])
    # Tuned alone on a stretch of time, a member turns into a copy of the trend, which the reranker
    # has already. So little is tuned there.
    linear = [
        (next_item, [["regularization"], ["memory", "reach"]] * is_next),
        (ease, [["regularization"]]),
    ]
    for member, moves in linear:
        if tried := search.add(member, NO_TIME if is_slow(member) else None):
            search.climb(tried, moves, 2.5, _LINEAR_SHARE / 4)
    if len(search.kept) < len(linear):
        search.add(plan.member("item_knn"))
    for ridge in ridges:
        search.add(ridge, "")
    for reader in readers:
        search.add_vae(reader, _TEXT_SHARE_OVER_TIME)
    for vae in vaes:
        search.add_vae(vae, 1)
    if len(search.kept) == 1:
        search.add(plan.member("trending", half_life=USUAL_HALF_LIFE), "")


def _repays_a_vae(search: Search) -> bool:
    """With few likes, a VAE that reads no text takes most of the time and adds only noise."""
    return search.data.likes.nnz >= _FEWEST_LIKES or bool(search.run.epochs or search.run.steps)
