"""The models that scale, against dense linear algebra."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import linalg, sparse

import jaxrec

PLAIN = {"regularization": 5, "damping": 0, "popularity_penalty": 0, "degree_power": 0}


def likes(users, items, seed=0):
    return (np.random.default_rng(seed).random((users, items)) < 0.3).astype(float)


def ease_scores(x, penalties, scales=1):
    inverse = np.linalg.inv(x.T @ x + np.diag(np.broadcast_to(penalties, x.shape[1])))
    return (x * scales) @ (np.eye(x.shape[1]) - inverse / np.diag(inverse)) / scales


def test_sparse_ease_is_exact_where_each_community_fits_a_block():
    x = linalg.block_diag(*(1 - likes(30, 8, seed) for seed in range(24)))
    fitted = jaxrec.fit(sparse.csr_array(x), "sparse_ease", block=64, neighbours=10, **PLAIN)
    assert fitted.state["weights"].shape == (192, 10)
    assert_allclose(fitted.scores(), ease_scores(x, 5), atol=1e-4)


def test_ease_normalises_by_degree_with_many_users_and_with_few():
    for users in (60, 8):
        x = np.maximum(likes(users, 40), np.eye(users, 40))
        options = PLAIN | {"popularity_penalty": 0.5, "degree_power": 0.2}
        counts = np.maximum(x.sum(axis=0), 1)
        expected = ease_scores(x, 5 * np.sqrt(counts / counts.mean()), counts**0.2)
        assert_allclose(
            jaxrec.fit(sparse.csr_array(x), "ease", **options).scores(), expected, atol=1e-4
        )


def test_the_graph_filter_follows_its_formula():
    x = linalg.block_diag(*(1 - likes(20, 10, seed) for seed in range(3)))
    degrees = x.sum(axis=0)
    normalised = x / np.sqrt(x.sum(axis=1, keepdims=True) * degrees)
    vectors = np.linalg.svd(normalised)[2][:3].T
    expected = (
        (x * degrees**-0.4) @ (vectors @ vectors.T + 2 * normalised.T @ normalised) * degrees**0.4
    )
    assert_allclose(
        jaxrec.fit(sparse.csr_array(x), "graph_filter", latent=3).scores(), expected, atol=1e-3
    )
