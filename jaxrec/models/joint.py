"""What JoVA and JCA share: steps over users and items together, and a hinge where they cross."""

from collections.abc import Callable, Iterator
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.config import option
from jaxrec.base.model import TrainingData
from jaxrec.blocks import JointBlock, joint_blocks
from jaxrec.losses import pairwise_hinge
from jaxrec.sampling import sample_negatives_for
from jaxrec.training.batching import block_count, even_size, with_side
from jaxrec.training.gradient import GradientModel
from jaxrec.training.trainable import Batch


class JointModel(GradientModel):
    """A step takes a `JointBlock`: a block of users and a block of items."""

    item_batch_size: Annotated[
        int, option("most items in a step; 0 makes as many item blocks as user blocks", least=0)
    ] = 0
    every_cell: Annotated[
        bool, option("an epoch crosses each user block with every item block, not just one")
    ] = False

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Batch]:
        likes, side = data.likes, data.side
        blocks = joint_blocks(
            likes,
            *self.block_shape(likes),
            rng,
            every_cell=self.every_cell,
            rounded=True,
            on_host=True,
        )
        for users, items in blocks:
            yield JointBlock(
                with_side(users, side.users, side.user_attributes),
                with_side(items, side.items, side.item_attributes),
            )

    def steps_per_epoch(self, data: TrainingData) -> int:
        rows, columns = map(block_count, data.shape, self.block_shape(data.likes))
        return rows * columns if self.every_cell else max(rows, columns)

    def cells_per_step(self, data: TrainingData) -> int:
        (users, items), (rows, columns) = data.shape, self.block_shape(data.likes)
        return rows * items + columns * users

    def block_shape(self, likes: sparse.csr_array) -> tuple[int, int]:
        users, items = likes.shape
        userblock_count = block_count(users, self.batch_size)
        most_items = self.item_batch_size or block_count(items, userblock_count)
        return even_size(users, self.batch_size), even_size(items, most_items)


def block_hinge(
    key: Array,
    batch: JointBlock,
    predict: Callable[[Array, Array], Array],
    margin: float,
    negatives: int = 1,
) -> Array:
    """An estimate of a user's hinge, summed over their likes, from where the blocks cross.

    `predict` scores pairs of a user and an item, numbered within the blocks.
    """
    likes = batch.nonzeros
    users = jnp.broadcast_to(likes.rows, (negatives, len(likes.rows)))
    drawn = sample_negatives_for(key, likes.dense, users, where=batch.mask)
    # In one gather, as the gradient of each is as large as the array that it reads.
    scores = predict(likes.rows, jnp.vstack([likes.columns, drawn.items]))
    hinge = pairwise_hinge(scores[0], scores[1:], margin, where=(likes.values != 0) & drawn.valid)
    # The block holds only some of each user's likes; scaling up frees the loss from its size.
    return hinge.sum() / negatives * batch.users.nonzeros.shape[1] / batch.mask.sum()
