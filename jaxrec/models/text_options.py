"""The options of every model that can take profiles from text."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from jaxrec.base.config import option
from jaxrec.base.model import Model
from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError
from jaxrec.side import SideFeatures, side_from_text
from jaxrec.text.features import FeatureKind, Recipe

NeededFeatures = Annotated[FeatureKind, option("tfidf, word2vec or lda")]
"""The type of `text_features` in a model that has no meaning without profiles."""


class TextOptions(Model):
    """Profiles come from the reviews, except on a side where the caller gives their own."""

    takes_item_priors: ClassVar[bool] = False

    text_features: Annotated[
        Literal["none", FeatureKind], option("priors from text: none, tfidf, word2vec or lda")
    ] = "none"
    text_width: Annotated[
        int, option("width of the features; 0 is 128 for tfidf, else 300", least=0, below=5000)
    ] = 0
    vectors: Annotated[str, option("for word2vec, a file of vectors or a gensim download")] = ""

    @classmethod
    def from_options(cls, options: Mapping[str, Any], of: str) -> Self:
        implied = {"text_features": "word2vec"} if options.get("vectors") else {}
        return super().from_options({**implied, **options}, of)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vectors and self.text_features != "word2vec":
            raise InputError(f"vectors needs text_features=word2vec, not {self.text_features}.")

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        if given.items and not self.takes_item_priors:
            raise InputError("This model takes no item_priors. Try jova_hinge.")
        if self.text_features == "none" or (
            given.users and (given.items or not self.takes_item_priors)
        ):
            return given
        side = side_from_text(data, Recipe(self.text_features, self.text_width, self.vectors))
        if given.users:
            return SideFeatures(given.users, side.items)
        return dataclasses.replace(side, items=given.items or side.items)
