"""What a model's `item_scorer` builds its scores from."""

from jaxrec.base.items import ALL
from jaxrec.base.scores import (
    Formula,
    Neighbours,
    Own,
    Products,
    Scanned,
    Scores,
    Stored,
    Whole,
    for_everyone,
)

__all__ = [
    "ALL",
    "Formula",
    "Neighbours",
    "Own",
    "Products",
    "Scanned",
    "Scores",
    "Stored",
    "Whole",
    "for_everyone",
]
