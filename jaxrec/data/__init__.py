"""Reading, numbering and splitting interactions. Nothing here loads JAX."""

from jaxrec.data.columns import usual_names
from jaxrec.data.ids import Ids, id_text
from jaxrec.data.interactions import Conventions, Interactions, binary_matrix
from jaxrec.data.named import DATASETS
from jaxrec.data.protocols import Protocol, Split, split
from jaxrec.data.ratings import LikeRule
from jaxrec.data.reading import Data, read
from jaxrec.data.splits import (
    HeldOutLikes,
    HeldOutUsers,
    Validation,
    core,
    hold_out,
    hold_out_latest,
    hold_out_users,
)
from jaxrec.data.synthetic import synthetic_reviews
from jaxrec.data.titles import Titles, TitleSource, read_items, read_titles
from jaxrec.data.yelp import yelp_restaurants

__all__ = [
    "DATASETS",
    "Conventions",
    "Data",
    "HeldOutLikes",
    "HeldOutUsers",
    "Ids",
    "Interactions",
    "LikeRule",
    "Protocol",
    "Split",
    "TitleSource",
    "Titles",
    "Validation",
    "binary_matrix",
    "core",
    "hold_out",
    "hold_out_latest",
    "hold_out_users",
    "id_text",
    "read",
    "read_items",
    "read_titles",
    "split",
    "synthetic_reviews",
    "usual_names",
    "yelp_restaurants",
]
