"""The models against their papers' equations, worked in NumPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import jaxrec
from jaxrec.blocks import Nonzeros

KEY = jax.random.key(0)
# Each user lacks one item, so the hinge has only one negative to draw.
NEGATIVE = np.array([0, 1, 2, 3, 0, 1, 0])
R = 1 - np.eye(4, dtype=np.float32)[NEGATIVE]
LIKES = sparse.csr_array(R)
PLAIN = {"hidden": 5, "latent": 3, "dropout": 0, "normalize": False, "likelihood": "logistic"}
ONE_BLOCK = {**PLAIN, "batch_size": 7, "kl_weight": 0.3}


def without_noise(params):
    """The log-variance is pinned far below zero, so that z is the mean."""
    params = jax.tree.map(np.array, params)
    for side in params.values():
        layer = side["encoder"]["moments"]["layer_0"]
        layer["kernel"][:, 3:], layer["bias"][3:] = 0, -30
    return params


def vae(params, x):
    """The predicted matrix and the summed loss of equation 3."""

    def dense(layer, x):
        return x @ layer["kernel"] + layer["bias"]

    encoder, decoder = params["encoder"]["moments"], params["decoder"]
    mean, log_var = np.split(dense(encoder["layer_0"], np.tanh(dense(encoder["input"], x))), 2, 1)
    p = special.expit(dense(decoder["output"], np.tanh(dense(decoder["layer_0"], mean))))
    kl = 0.5 * np.sum(np.exp(log_var) + mean**2 - 1 - log_var)
    return p, -np.sum(x * np.log(p) + (1 - x) * np.log(1 - p)) + 0.3 * kl


def start(name, **options):
    model = jaxrec.configure(name, ONE_BLOCK | options)
    return model, model.init(KEY, LIKES), next(model.batches(LIKES, np.random.default_rng(0)))


@pytest.mark.parametrize("beta", [0, 2.5])
def test_jova_loss_is_equations_6_and_7(beta):
    options = {"hinge_weight": beta, "margin": 0.4} if beta else {}
    model, params, batch = start("jova_hinge" if beta else "jova", **options)
    params = without_noise(params)
    (by_user, user_loss), (by_item, item_loss) = vae(params["user"], R), vae(params["item"], R.T)
    predicted = (by_user + by_item.T) / 2
    hinge = np.sum(R * np.maximum(0, predicted[np.arange(7), NEGATIVE, None] - predicted + 0.4))
    assert hinge > 1
    loss = jax.jit(model.loss)(params, batch, KEY, 0)
    assert_allclose(7 * loss, user_loss + item_loss + beta * hinge, rtol=1e-5)


def test_jova_averages_for_known_users_and_uses_the_user_vae_for_new():
    model, params, _ = start("jova", item_batch_size=3)
    state = model.freeze(params, LIKES)
    assert "encoder" not in state["item"]
    by_user, by_item = vae(params["user"], R)[0], vae(params["item"], R.T)[0]
    score = model.scorer(state, 0)
    assert_allclose(score(np.arange(7), Nonzeros.of(LIKES, 7)), (by_user + by_item.T) / 2, 1e-5)
    assert_allclose(score(np.full(7, -1), Nonzeros.of(LIKES, 7)), by_user, 1e-5)


def test_the_kl_weight_rises_linearly_and_stays():
    model, params, batch = start("mult_vae", kl_anneal_steps=10)
    none, half, full, later = (jax.jit(model.loss)(params, batch, KEY, s) for s in (0, 5, 10, 99))
    assert full > none and later == full
    assert_allclose(half, (none + full) / 2, rtol=1e-5)


def test_sampled_z_varies_with_the_seed_but_not_with_the_batch():
    model, params, _ = start("mult_vae", sample_z=True)

    def last_row(seed, rows):
        return model.scorer(params, seed)(np.arange(7), Nonzeros.of(LIKES[rows], 7))[len(rows) - 1]

    assert_allclose(last_row(0, [3]), last_row(0, [0, 1, 3]), rtol=1e-5)
    assert not np.allclose(last_row(0, [3]), last_row(1, [3]))


@pytest.mark.parametrize("every_cell", [False, True])
@pytest.mark.parametrize("item_batch_size", [0, 1, 3])
def test_jova_counts_its_steps(every_cell, item_batch_size):
    options = {"batch_size": 3, "item_batch_size": item_batch_size, "every_cell": every_cell}
    model = jaxrec.configure("jova", options)
    assert model.steps_per_epoch(LIKES) == len(list(model.batches(LIKES, np.random.default_rng(0))))


def test_popular_counts_likes():
    lists = jaxrec.fit(sparse.csr_array([[0, 1, 1], [0, 0, 1], [0, 0, 0]]), "popular").recommend(2)
    assert lists[["item", "score"]].to_numpy().tolist() == [[2, 2], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hinge_weight": 0}, "hinge_weight must be above 0"),
        ({"latnet": 8}, "nearest is 'latent'"),
        ({"latent": "8.5"}, "whole number"),
        ({"hidden": "600,0"}, "hidden must be at least 1"),
        ({"dropout": "nan"}, "dropout must be a number"),
        ({"likelihood": "logistc"}, "nearest is 'logistic'"),
        ({"sample_z": "maybe"}, "true or false"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.configure("jova_hinge", options)


def test_options_may_be_text():
    as_text = jaxrec.configure("jova", {"hidden": "60, 20", "sample_z": "true", "dropout": "0.1"})
    assert as_text == jaxrec.configure("jova", {"hidden": [60, 20], "sample_z": 1, "dropout": 0.1})
