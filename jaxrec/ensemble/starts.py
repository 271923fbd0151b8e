"""The members that `auto` starts from. Settings follow from the data's size and density alone."""

import logging
import math

from jaxrec.base.model import TrainingData
from jaxrec.data.interactions import Interactions
from jaxrec.ensemble.budget import Speed
from jaxrec.ensemble.plan import Member, member
from jaxrec.text.side import SideFeatures
from jaxrec.text.tokens import tokenize
from jaxrec.training.limits import has_room
from jaxrec.training.run import Run

_log = logging.getLogger(__name__)

_LARGE_SIDE, _MOST_FOR_DENSE_EASE = 16_000, 4096
_SMALL_LIKES = 60_000
_QUICK = {"hidden": (), "latent": 64, "learning_rate": 0.008, "averaging": 0.9, "patience": 2}
_QUICK_READER = {"latent": 128, "learning_rate": 0.005, "patience": 3}


def ials_sizes(data: Interactions) -> list[Member]:
    """Widest first. Sparser data trusts a like more, and the penalty follows the noise's size."""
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


def filters(data: Interactions) -> list[Member]:
    """A coarse view of the matrix, a fine one, and each item's neighbours."""
    if min(data.shape) > _LARGE_SIDE:
        return [member("svd"), member("graph_filter", latent=512, neighbours=50)]
    if is_small(data):
        return [member("item_knn")]
    most = max(1, min(data.shape) // 8)
    svds = (member("svd", latent=latent) for latent in sorted({min(32, most), min(256, most)}))
    return [member("item_knn"), *svds]


def ease(data: Interactions) -> Member:
    exact = member("ease", regularization=_ease_penalty(data), damping=0.5)
    if data.shape[1] <= _MOST_FOR_DENSE_EASE:
        return exact
    if data.shape[0] * data.shape[1] ** 2 <= 2 * _MOST_FOR_DENSE_EASE**3:  # Few users solve fast.
        return member(exact.model, neighbours=500)
    neighbours = 128 if min(data.shape) > _LARGE_SIDE else 300
    return member("sparse_ease", regularization=_ease_penalty(data, 0.6), neighbours=neighbours)


def recent_eases(data: Interactions, is_next: bool) -> list[Member]:
    """The exact one, and one for a catalogue on which that is slow."""
    shared = {"regularization": _ease_penalty(data), "half_life": 0 if is_next else 0.5}
    return [member("ease", damping=0.5, neighbours=500, **shared), member("sparse_ease", **shared)]


def _ease_penalty(data: Interactions, share: float = 1) -> float:
    return rounded(share * 65 * math.sqrt(data.likes.nnz / data.shape[1]))


def next_item(data: Interactions, is_next: bool) -> Member:
    if is_next:
        return member("next_item", memory=3, regularization=400, popularity_penalty=0)
    return member(
        "next_item",
        memory=6,
        reach=6,
        half_life=1,
        regularization=rounded(30 * data.likes.nnz / data.shape[1]),
    )


def sequence_vae(data: Interactions, is_next: bool) -> Member:
    """Attention pays only for the very next item, and where each item has many likes."""
    if is_next and data.likes.nnz > 100 * data.shape[1]:
        return member("sequence_vae", attention=True, layers=2, dropout=0.1, kl_weight=0.001)
    return member("sequence_vae")


def readers(data: Interactions) -> list[Member]:
    """The member that reads text, if there is any."""
    has_text = data.texts is not None and any(map(tokenize, data.texts))
    return [member("vae_hprior", **_QUICK_READER if is_small(data) else {})] * has_text


def ridges(data: Interactions) -> list[Member]:
    """The member that works from the tables, if they say anything about taste."""
    side = SideFeatures().with_attributes(data)
    return [member("feature_ridge")] * bool(side.user_attributes or side.item_attributes)


def jova(data: Interactions) -> Member:
    # The ridge is a member of its own.
    without_ridge = {"feature_weight": 0} if data.item_table else {}
    return member("jova_hinge", **_QUICK if is_small(data) else {}, **without_ridge)


def is_small(data: Interactions) -> bool:
    """Whether validation is too noisy to repay a long search."""
    return data.likes.nnz < _SMALL_LIKES


def unvalidated(data: Interactions, run: Run) -> list[Member]:
    """The members for when nothing can be validated, as far as the budget allows."""
    chosen, speed = list[Member](), Speed.measure(run.budget.clock)
    seconds = run.budget.left()
    vaes = readers(data) + [jova(data)] * bool(run.epochs or run.steps)
    for each in [*ials_sizes(data), member("item_knn"), *ridges(data), *vaes]:
        cost, is_new = (
            each.model.cost(TrainingData(data)),
            each.name not in [m.name for m in chosen],
        )
        if is_new and speed.fit_seconds(cost) < seconds and has_room(cost):
            seconds -= speed.fit_seconds(cost)
            chosen.append(each)
    if not chosen:
        _log.warning("The budget is too small for a personal model.")
    return chosen or [member("popular")]


def rounded(value: float) -> float:
    return float(f"{value:.2g}")
