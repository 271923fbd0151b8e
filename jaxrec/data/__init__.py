"""Reading, numbering and splitting interactions. Nothing here loads JAX."""

from jaxrec.data.columns import usual_names
from jaxrec.data.ids import Ids, id_text
from jaxrec.data.interactions import Conventions, Interactions, binary_matrix
from jaxrec.data.ratings import LikeRule
from jaxrec.data.reading import Data, read
from jaxrec.data.splits import HeldOutUsers, core, hold_out, hold_out_users
from jaxrec.data.synthetic import synthetic_reviews
from jaxrec.data.yelp import yelp_restaurants

__all__ = [
    "Conventions",
    "Data",
    "HeldOutUsers",
    "Ids",
    "Interactions",
    "LikeRule",
    "binary_matrix",
    "core",
    "hold_out",
    "hold_out_users",
    "id_text",
    "read",
    "synthetic_reviews",
    "usual_names",
    "yelp_restaurants",
]
