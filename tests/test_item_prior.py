"""The public prior on an item's embedding, against its formulas."""

import jax
import numpy as np
import optax
from numpy.testing import assert_allclose
from scipy import integrate, sparse, stats

from jaxrec.blocks import Nonzeros
from jaxrec.item_prior import ItemGaussian, ItemPrior

KEY = jax.random.key(0)


def features(items=40, terms=30):
    rows = sparse.random_array((items, terms), density=0.2, rng=0, dtype=np.float32).toarray()
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_before_training_contents_have_the_cosines_of_the_features():
    prior, rows = ItemPrior(2, content_width=4096), features()
    content = prior.apply(prior.init(KEY, rows), rows).content
    assert_allclose(content @ content.T, rows @ rows.T, atol=0.07)


def test_sparse_features_give_what_dense_ones_do_and_none_give_no_content():
    prior, rows = ItemPrior(2, content_width=8), features()
    params, entries = prior.init(KEY, rows), Nonzeros.of(sparse.csr_array(rows), len(rows) + 1)
    content = prior.apply(params, entries).content
    assert_allclose(content[:-1], prior.apply(params, rows).content, atol=1e-5)
    assert not content[-1].any()


def test_the_kl_is_the_integral():
    prior = ItemGaussian(None, np.array([[0.5]]), np.log([0.8]))
    p, q = stats.norm(0.5, 0.8**0.5), stats.norm(-0.3, (0.8 / 4) ** 0.5)
    expected, _ = integrate.quad(lambda e: q.pdf(e) * (q.logpdf(e) - p.logpdf(e)), -9, 9)
    assert_allclose(prior.kl(np.array([[-0.3]]), np.array([3])), [expected], rtol=1e-5)
    assert_allclose(prior.kl(prior.mean, np.array([0])), [0], atol=1e-7)
    assert_allclose(np.exp(prior.posterior_log_var(np.array([3]))), [[q.var()]], rtol=1e-5)


def test_the_kl_teaches_the_prior_the_embedding_of_an_item_it_has_not_seen():
    kinds = np.arange(41) % 2
    rows, embeddings = np.eye(2)[kinds], np.array([[1.0, -1], [0, 2]])[kinds]
    prior, adam = ItemPrior(2, content_width=8), optax.adam(0.02)

    def step(carry, _):
        params, moments = carry
        grads = jax.grad(lambda p: prior.apply(p, rows[1:]).kl(embeddings[1:], kinds[1:] + 5).sum())
        updates, moments = adam.update(grads(params), moments)
        return (optax.apply_updates(params, updates), moments), None

    start = prior.init(KEY, rows)
    (params, _), _ = jax.lax.scan(step, (start, adam.init(start)), length=400)
    assert_allclose(prior.apply(params, rows[:1]).mean, embeddings[:1], atol=0.05)
