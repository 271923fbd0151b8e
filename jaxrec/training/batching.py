"""Cutting an epoch into steps of one size."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jaxrec.attributes.encoder import Attributes
from jaxrec.blocks import Block
from jaxrec.text.profiles import Profiles


def even_size(rows: int, most: int) -> int:
    """The smallest block size that needs no more blocks than `most` does."""
    return block_count(rows, block_count(rows, most))


def block_count(rows: int, most: int) -> int:
    return -(-rows // most)


def with_side(block: Block, profiles: Profiles | None, attributes: Attributes | None) -> Block:
    """The block with what else is known of its rows."""
    rows = np.asarray(block.numbers)
    features = attributes.dense[rows] if attributes else None
    return block._replace(side=profiles and profiles.take(rows), attributes=features)


def stacked(batches: Iterable[Any]) -> Any:
    """Batches of one shape as one, with a leading axis, for a single transfer to the device."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *batches)
