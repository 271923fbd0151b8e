"""What is known of a training set's users and items besides their likes.

Everything here comes from the one `Interactions` that it is given. A held-out review is not in
it, so it cannot reach a vocabulary, a vector, a topic, a scale or a prior.
"""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from jaxrec.attributes.encoder import Attributes, attributes_of
from jaxrec.data.interactions import Interactions
from jaxrec.data.reading import Data, read
from jaxrec.errors import InputError
from jaxrec.io.names import usual_names
from jaxrec.options import checked
from jaxrec.text.features import FeatureKind, Recipe, Reviews, fit_features
from jaxrec.text.profiles import Priors, Profiles
from jaxrec.text.reader import TextReader, group
from jaxrec.text.tokens import tokenize

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class SideFeatures:
    """Profiles, and where the users' come from text, the means to make more."""

    users: Profiles | None = None
    items: Profiles | None = None
    reader: TextReader | None = None
    reviews: Reviews | None = None
    """One for each pair of the data, in its order."""
    user_attributes: Attributes | None = None
    """From the user table, for a model that reads tables, as `item_attributes` is."""
    item_attributes: Attributes | None = None
    item_reviews: np.ndarray | None = None
    """The means of the items' profiles, if they are to give the items' embeddings a prior."""

    def with_attributes(self, data: Interactions, even_useless: bool = False) -> Self:
        """With the features of the data's tables, unless the likes show them to be useless."""
        found = (attributes_of(data, role) for role in ("user", "item"))
        users, items = (a if a and (a.is_telling or even_useless) else None for a in found)
        return dataclasses.replace(self, user_attributes=users, item_attributes=items)

    def with_attributes_in(self, others: Sequence[Self]) -> Self:
        """With the features of the first of `others` to have any, for each side."""
        users = next((each.user_attributes for each in others if each.user_attributes), None)
        items = next((each.item_attributes for each in others if each.item_attributes), None)
        return dataclasses.replace(self, user_attributes=users, item_attributes=items)


def side_from_text(data: Interactions, recipe: Recipe) -> SideFeatures:
    """Fits features to the reviews in `data`, or returns those already fitted to it."""
    vectors = Path(recipe.vectors).expanduser()
    key = recipe, vectors.is_file() and vectors.stat().st_mtime_ns
    return data.derived(key, lambda: _fit(data, recipe))


def text_priors(
    data: Data, features: FeatureKind = "word2vec", width: int = 0, vectors: str = ""
) -> tuple[Priors, Priors]:
    """The priors that the reviews in `data` give its users and its items.

    The arguments are the model options `text_features`, `text_width` and `vectors`.
    """
    data = read(data)
    recipe = Recipe(
        checked("features", features, FeatureKind),
        checked("width", width, int, least=0),
        checked("vectors", vectors, str),
    )
    side = side_from_text(data, recipe)
    assert side.users and side.items
    users, items = (
        Priors(ids.values, profiles.mean.copy(), np.exp(profiles.log_var))
        for ids, profiles in [(data.user_ids, side.users), (data.item_ids, side.items)]
    )
    return users, items


def _fit(data: Interactions, recipe: Recipe) -> SideFeatures:
    if recipe.vectors and recipe.kind != "word2vec":
        raise InputError(f"vectors is only for word2vec features, not {recipe.kind}.")
    if data.texts is None:
        raise InputError(
            f"Review text is needed, but no column is named any of {usual_names('text')}. "
            "Name it with text_column, or choose a model that needs no text."
        )
    column = f"the column {data.source.columns['text']!r}"
    texts, (users, items) = data.texts.tolist(), data.shape
    if not any(map(tokenize, texts)):
        raise InputError(f"Review text is needed, but {column} has no words. Set text_column.")
    _log.info(f"Fitting {recipe.kind} features to {len(texts)} reviews.")
    features = fit_features(recipe, texts, data.users, data.likes)
    reviews = features.encode(texts)
    if not reviews.usable.any():
        raise InputError(f"No word in {column} has a vector in {recipe.vectors}.")
    by_user = group(reviews, data.users, users)
    if silent := np.sum(np.diff(by_user.indptr) == 0):
        _log.info(f"Users with no usable text, who get the standard prior: {silent}.")
    reader = TextReader.fit(features, reviews, by_user)
    profiles = (reader.profiles(reviews, g) for g in (by_user, group(reviews, data.items, items)))
    return SideFeatures(next(profiles), next(profiles), reader, reviews)
