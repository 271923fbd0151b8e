import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from jaxrec.blocks import item_blocks, joint_blocks, user_blocks
from jaxrec.networks import GaussianEncoder, sample_gaussian

MATRIX = sparse.random_array((23, 11), density=0.3, rng=0, dtype=np.float32)
DENSE = MATRIX.toarray()
either_order = pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])


@either_order
@pytest.mark.parametrize(("blocks", "expected"), [(user_blocks, DENSE), (item_blocks, DENSE.T)])
@pytest.mark.parametrize("size", [1, 5, 40])
def test_every_row_comes_once_and_padding_is_zero(blocks, expected, size, rng):
    visited = []
    for block in blocks(MATRIX, size, rng):
        assert isinstance(block.dense, jax.Array)
        assert_array_equal(block.dense, expected[block.numbers] * block.mask[:, None])
        visited += block.numbers[block.mask].tolist()
    assert sorted(visited) == list(range(len(expected)))


@either_order
@pytest.mark.parametrize("shape", [(5, 4), (12, 2), (30, 30)])
def test_joint_blocks_tile_the_matrix(shape, rng):
    total, visits = np.zeros_like(DENSE), np.zeros_like(DENSE)
    for block in joint_blocks(MATRIX, *shape, rng):
        cells = np.ix_(block.users.numbers, block.items.numbers)
        np.add.at(total, cells, block.dense)
        np.add.at(visits, cells, block.mask)
    assert_array_equal(total, DENSE)
    assert (visits == 1).all()


def test_one_diagonal_holds_every_user_and_item():
    blocks = list(joint_blocks(MATRIX, 5, 4, np.random.default_rng(0), every_cell=False))
    assert len(blocks) == 5
    for side, size in enumerate(MATRIX.shape):
        assert {i for b in blocks for i in b[side].numbers[b[side].mask].tolist()} == set(
            range(size)
        )


@either_order
def test_a_step_compiles_once_over_ragged_epochs(rng, compilations):
    @jax.jit
    def step(block):
        return block.dense.sum()

    total = sum(float(step(block)) for _ in range(3) for block in joint_blocks(MATRIX, 5, 4, rng))
    assert total == pytest.approx(3 * DENSE.sum(), rel=1e-5)
    assert compilations.count("jit(step)") == 1


def test_a_matrix_too_large_to_be_dense():
    block = next(user_blocks(sparse.eye_array(1_000_000), 4, np.random.default_rng(0)))
    assert_array_equal(block.dense.argmax(axis=1), block.numbers)


@pytest.mark.parametrize("density", [0.002, 0.3])
def test_an_encoder_reads_nonzeros_as_it_does_the_dense_block(density):
    block = next(user_blocks(sparse.random_array((20, 500), density=density, rng=0), 24))
    encoder = GaussianEncoder(hidden=(8,), latent=3)
    params = encoder.init(jax.random.key(0), block.dense)
    run = jax.jit(jax.value_and_grad(lambda p, x: sum(encoder.apply(p, x)).sum()))
    jax.tree.map(
        lambda a, b: assert_allclose(a, b, atol=1e-4),
        run(params, block.nonzeros),
        run(params, block.dense),
    )


def test_each_row_of_a_broadcast_gaussian_is_its_own_draw():
    draws = sample_gaussian(jax.random.key(0), np.zeros(3), np.zeros((4, 3)))
    assert len(np.unique(draws)) == 12


def test_an_encoder_takes_dropout_from_linens_stream():
    encoder, rows, key = GaussianEncoder((), 2, dropout=0.5), np.ones((1, 40)), jax.random.key(0)
    params = encoder.init(key, rows)
    assert not np.allclose(
        encoder.apply(params, rows), encoder.apply(params, rows, rngs={"dropout": key})
    )
