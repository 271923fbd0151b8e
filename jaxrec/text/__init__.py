"""From review text, or a caller's own arrays, to a Gaussian for each user and item."""

from jaxrec.text.features import FeatureKind, Recipe
from jaxrec.text.profiles import Priors, Profiles
from jaxrec.text.reader import TextReader
from jaxrec.text.side import Side, side_from_text, text_priors

__all__ = [
    "FeatureKind",
    "Priors",
    "Profiles",
    "Recipe",
    "Side",
    "TextReader",
    "side_from_text",
    "text_priors",
]
