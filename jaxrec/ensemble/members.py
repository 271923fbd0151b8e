"""The members that `auto` tries, in order. Their starting settings follow from the data's size."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxrec.base.items import is_large
from jaxrec.base.model import TrainingData, sized
from jaxrec.data.aims import Aim
from jaxrec.data.timeline import USUAL_HALF_LIFE
from jaxrec.ensemble.plan import Member, member
from jaxrec.side import SideFeatures
from jaxrec.text.tokens import tokenize

_LARGE_SIDE, _MOST_FOR_DENSE_EASE, _MOST_NEIGHBOUR_CELLS = 16_000, 4096, 50_000_000
_SMALL_LIKES = 60_000
_QUICK = {"hidden": (), "latent": 64, "learning_rate": 0.008, "averaging": 0.9, "patience": 2}
# Among other members, the last percent of its own score adds nothing.
_BRISK = {"patience": 2, "least_gain": 0.015}
_SHALLOW = {"hidden": (), "learning_rate": 0.01, "averaging": 0.9}
_QUICK_READER = {"latent": 128, "learning_rate": 0.005, "patience": 3}


class Kind(NamedTuple):
    starts: Callable[[TrainingData], Sequence[Member]]
    """The first of these that there is time and memory for is tried; none, if it does not apply."""
    share: float = 0.12
    """The most of the budget for one fit or, for a VAE, of the time that is left."""
    moves: Sequence[Sequence[str]] = ()
    """Each is some options to scale together, up or down, for as long as validation gains."""
    factor: float = 2.5
    tuning_share: float = 0.02
    """The most of the budget for those moves."""
    needs_many_likes: bool = False
    is_needed: bool = False
    """Whether it is fitted whatever the budget."""
    gives_way_to: Sequence[Sequence[str]] = ()
    """It is only a stand-in, if a model of each of these groups can be fitted."""


def _item_knn(data: TrainingData) -> list[Member]:
    return [
        member("item_knn", neighbours=min(400, max(32, _MOST_NEIGHBOUR_CELLS // data.shape[1])))
    ]


def _ials(data: TrainingData) -> list[Member]:
    """Sparser data trusts a like more, and the penalty follows the noise's size."""
    side, likes = math.sqrt(math.prod(data.shape)), data.likes.nnz
    confidence = 1.3 * side / math.sqrt(likes)
    penalty = 0.92 * confidence * math.sqrt(likes / side)
    return [
        member(
            "ials",
            latent=min(latent, *data.shape),
            confidence=rounded(confidence),
            regularization=rounded(penalty * math.sqrt(latent / 256)),
        )
        for latent in (256, 64, 16)
    ]


def _spectral_filter(data: TrainingData) -> list[Member]:
    if min(data.shape) > _LARGE_SIDE:
        return [member("graph_filter", latent=512, neighbours=50)]
    return [] if is_small(data) else [member("svd", latent=min(256, max(1, min(data.shape) // 8)))]


def _coarse_filter(data: TrainingData) -> list[Member]:
    return [member("svd")] if min(data.shape) > _LARGE_SIDE else []


def _ease(data: TrainingData) -> list[Member]:
    exact = member("ease", regularization=_ease_penalty(data), damping=0.5)
    if data.shape[1] <= _MOST_FOR_DENSE_EASE:
        return [exact]
    if _solves_quickly(data):
        return [member(exact.model, neighbours=500)]
    neighbours = 128 if min(data.shape) > _LARGE_SIDE else 300
    return [member("sparse_ease", regularization=_ease_penalty(data, 0.6), neighbours=neighbours)]


def _recent_ease(data: TrainingData) -> list[Member]:
    half_life = 0 if data.aim.is_next else 0.5
    shared = {"regularization": _ease_penalty(data), "half_life": half_life}
    if data.shape[1] <= _MOST_FOR_DENSE_EASE or _solves_quickly(data):
        return [member("ease", damping=0.5, neighbours=500, **shared)]
    return [member("sparse_ease", **shared)]


def _solves_quickly(data: TrainingData) -> bool:
    """With few users, EASE does."""
    return data.shape[0] * data.shape[1] ** 2 <= 2 * _MOST_FOR_DENSE_EASE**3


def _ease_penalty(data: TrainingData, share: float = 1) -> float:
    return rounded(share * 65 * math.sqrt(data.likes.nnz / data.shape[1]))


def _next_item(data: TrainingData) -> list[Member]:
    if data.aim.is_next:
        return [member("next_item", memory=3, regularization=400, popularity_penalty=0)]
    penalty = rounded(30 * data.likes.nnz / data.shape[1])
    return [member("next_item", memory=6, reach=6, half_life=1, regularization=penalty)]


def _ridge(data: TrainingData) -> list[Member]:
    """It applies if the tables say anything about taste."""
    side = SideFeatures().with_attributes(data.interactions)
    if not (side.user_attributes or side.item_attributes):
        return []
    # Spreading a history takes a row as long as the catalogue.
    options = {"spread": 0} if is_large(data.shape[1]) else {}
    return [member("feature_ridge", **options)]


def _reader(data: TrainingData) -> list[Member]:
    texts = data.interactions.texts
    if texts is None or not any(map(tokenize, texts)):
        return []
    return [member("vae_hprior", **_QUICK_READER if is_small(data) else {})]


def _sequence_vae(data: TrainingData) -> list[Member]:
    """The reranker weighs the trend for itself."""
    model = member("sequence_vae", trend_boost=0)
    is_deep = sized(model.model, data).options["attention"]
    return [member(model.model, **{"kl_weight": 0.001, "least_gain": 0.01} if is_deep else _BRISK)]


def _jova(data: TrainingData) -> list[Member]:
    if is_small(data):
        return [member("jova_hinge", **_QUICK)]
    options = {"latent": 64} if is_large(data.shape[1]) else {}
    usual = member("jova_hinge", **_BRISK, **options)
    # Sampled steps have no hidden layer. In exact ones it triples the time for a slight gain.
    return [
        usual
        if sized(usual.model, data).options["sampled_items"]
        else member(usual.model, **_SHALLOW)
    ]


_PENALTY = (("regularization",),)
TREND = Kind(lambda _: [member("trending", half_life=USUAL_HALF_LIFE)])
"""For a member that would be alone over time, as only a blend knows what is trending."""
_RIDGE = Kind(_ridge, is_needed=True)  # Nothing else ranks new items.
_FOR_MISSING_LIKES = (
    Kind(_item_knn, share=1, gives_way_to=[["graph_filter"]]),
    Kind(_ials, moves=[*_PENALTY, ("regularization", "confidence")], factor=1.5),
    _RIDGE,
    Kind(_reader, share=0.6),
    Kind(_coarse_filter),
    Kind(_spectral_filter),
    Kind(_ease, moves=_PENALTY),
    Kind(_jova, share=1, needs_many_likes=True),
)
# Tuned alone on a stretch of time, a member turns into a copy of the trend, which the reranker has
# already. So little is tuned there.
_FOR_LATER_LIKES = (
    Kind(_item_knn, share=1, gives_way_to=[["next_item"], ["ease", "sparse_ease"]]),
    Kind(_recent_ease, moves=_PENALTY, tuning_share=0.01),
    Kind(_next_item),
    _RIDGE,
    Kind(_reader, share=0.3),
    Kind(_sequence_vae, share=1, needs_many_likes=True),
)
_FOR_THE_NEXT_LIKE = tuple(
    kind._replace(moves=[*_PENALTY, ("memory", "reach")]) if kind.starts is _next_item else kind
    for kind in _FOR_LATER_LIKES
)


def kinds_for(aim: Aim) -> Sequence[Kind]:
    """The cheapest that is useful comes first, so that a short budget is well spent."""
    if not aim.is_ordered:
        return _FOR_MISSING_LIKES
    return _FOR_THE_NEXT_LIKE if aim.is_next else _FOR_LATER_LIKES


def unvalidated(data: TrainingData, with_vae: bool) -> list[Sequence[Member]]:
    """The starts of each member, for when nothing can be validated."""
    kinds = [_ials, _item_knn, _ridge, _reader, *([_jova] if with_vae else [])]
    return [starts(data) for starts in kinds]


def is_small(data: TrainingData) -> bool:
    """Whether validation is too noisy to repay a long search."""
    return data.likes.nnz < _SMALL_LIKES


def rounded(value: float) -> float:
    return float(f"{value:.2g}")
