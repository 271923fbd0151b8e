"""Reading, numbering and splitting interactions. Nothing here loads JAX."""

from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Conventions, Interactions, binary_matrix
from jaxrec.data.ratings import LikeRule
from jaxrec.data.reading import Data, read
from jaxrec.data.splits import hold_out
from jaxrec.data.synthetic import synthetic_reviews

__all__ = [
    "Conventions",
    "Data",
    "Ids",
    "Interactions",
    "LikeRule",
    "binary_matrix",
    "hold_out",
    "read",
    "synthetic_reviews",
]
