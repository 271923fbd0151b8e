"""How gradient models cut an epoch into steps: blocks of users, or of users and of items."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.model import GradientModel
from jaxrec.blocks import Block, JointBlock, joint_blocks, user_blocks
from jaxrec.losses import pairwise_hinge
from jaxrec.options import option
from jaxrec.sampling import sample_negatives_for
from jaxrec.text.profiles import Profiles
from jaxrec.training.trainable import Batch, TrainingData


@dataclasses.dataclass(frozen=True)
class UserBatches(GradientModel):
    """A step takes a `Block` of users."""

    batch_size: Annotated[int, option("most users in a step", least=1)] = 500

    def batches(self, examples: TrainingData, rng: np.random.Generator) -> Iterator[Batch]:
        size = even_size(examples.likes.shape[0], self.batch_size)
        for block in user_blocks(examples.likes, size, rng):
            yield _with_profiles(block, examples.side.users)

    def steps_per_epoch(self, examples: TrainingData) -> int:
        return _block_count(examples.likes.shape[0], self.batch_size)

    def cells_per_step(self, examples: TrainingData) -> int:
        users, items = examples.likes.shape
        return even_size(users, self.batch_size) * items


@dataclasses.dataclass(frozen=True)
class JointBatches(UserBatches):
    """A step takes a `JointBlock`: a block of users and a block of items."""

    item_batch_size: Annotated[
        int, option("most items in a step; 0 makes as many item blocks as user blocks", least=0)
    ] = 0
    every_cell: Annotated[
        bool, option("an epoch crosses each user block with every item block, not just one")
    ] = False

    def batches(self, examples: TrainingData, rng: np.random.Generator) -> Iterator[Batch]:
        likes, side = examples.likes, examples.side
        blocks = joint_blocks(likes, *self.block_shape(likes), rng, every_cell=self.every_cell)
        for users, items in blocks:
            yield JointBlock(_with_profiles(users, side.users), _with_profiles(items, side.items))

    def steps_per_epoch(self, examples: TrainingData) -> int:
        rows, columns = map(_block_count, examples.likes.shape, self.block_shape(examples.likes))
        return rows * columns if self.every_cell else max(rows, columns)

    def cells_per_step(self, examples: TrainingData) -> int:
        (users, items), (rows, columns) = examples.likes.shape, self.block_shape(examples.likes)
        return rows * items + columns * users

    def block_shape(self, likes: sparse.csr_array) -> tuple[int, int]:
        users, items = likes.shape
        user_block_count = _block_count(users, self.batch_size)
        most_items = self.item_batch_size or _block_count(items, user_block_count)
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


def even_size(rows: int, most: int) -> int:
    """The smallest block size that needs no more blocks than `most` does."""
    return _block_count(rows, _block_count(rows, most))


def _block_count(rows: int, most: int) -> int:
    return -(-rows // most)


def _with_profiles(block: Block, profiles: Profiles | None) -> Block:
    return block._replace(side=profiles and profiles.take(np.asarray(block.numbers)))
