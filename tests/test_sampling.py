import jax
import numpy as np
import pytest
from scipy import stats

from jaxrec.sampling import sample_negatives, sample_negatives_for

KEY = jax.random.key(0)


@pytest.mark.parametrize("density", [0, 0.3, 0.9, 1])
def test_never_a_positive_or_a_barred_item(density):
    rng = np.random.default_rng(0)
    positives, allowed = rng.random((3, 40, 7)) < density, rng.random(7) < 0.8
    items, valid = sample_negatives(KEY, positives, 30, where=allowed)
    free = ~positives & allowed
    assert (valid == free.any(axis=-1, keepdims=True)).all()
    assert np.take_along_axis(free, np.asarray(items), axis=-1)[valid].all()
    assert (items[~valid] == -1).all()


def test_uniform_over_each_users_negatives():
    positives = np.array([[1, 0, 0, 1, 0, 0], [1, 1, 1, 1, 1, 1], [0, 1, 0, 1, 1, 1]])
    items = sample_negatives(KEY, positives, 4000).items
    for user in (0, 2):
        counts = np.bincount(items[user], minlength=6)[positives[user] == 0]
        assert counts.sum() == 4000 and stats.chisquare(counts).pvalue > 0.001


def test_under_jit_and_vmap():
    positives = 1 - np.eye(5)
    drawn = jax.jit(jax.vmap(sample_negatives))(jax.random.split(KEY, 5), positives)
    assert drawn.items[:, 0].tolist() == [0, 1, 2, 3, 4]


def test_one_draw_for_each_listed_user():
    assert sample_negatives_for(KEY, 1 - np.eye(3), np.array([2, 2, 0])).items.tolist() == [2, 2, 0]
