"""The models against their papers' equations, worked in NumPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, spatial, special

import jaxrec
from jaxrec.base.model import TrainingData
from jaxrec.base.query import Query
from jaxrec.blocks import Nonzeros
from jaxrec.retrieval.scorer import Scorer
from jaxrec.side import SideFeatures
from jaxrec.text.profiles import Profiles
from jaxrec.training.steps import directed, objective

KEY = jax.random.key(0)
# Each user lacks one item, so the hinge has only one negative to draw.
NEGATIVE = np.array([0, 1, 2, 3, 0, 1, 0])
R = 1 - np.eye(4, dtype=np.float32)[NEGATIVE]
LIKES = sparse.csr_array(R)
EXAMPLES = TrainingData(jaxrec.read(LIKES))
PLAIN = {"hidden": 5, "latent": 3, "dropout": 0, "normalize": False, "likelihood": "logistic"}
ONE_BLOCK = {**PLAIN, "batch_size": 7, "kl_weight": 0.3, "kl_by_length": False}


def total(model):
    return jax.jit(lambda *arguments: objective(model, *arguments)[0])


def without_noise(params):
    """The log-variance is pinned far below zero, so that z is the mean."""
    params = jax.tree.map(np.array, params)
    for side in params.values():
        layer = side["encoder"]["moments"]["layer_0"]
        layer["kernel"][:, 3:], layer["bias"][3:] = 0, -30
    return params


def vae(params, x, prior=None):
    """The predicted matrix, the summed loss of equation 3, and the codes."""

    def dense(layer, x):
        return x @ layer["kernel"] + layer["bias"]

    encoder, decoder = params["encoder"]["moments"], params["decoder"]
    mean, log_var = np.split(dense(encoder["layer_0"], np.tanh(dense(encoder["input"], x))), 2, 1)
    p = special.expit(dense(decoder["output"], np.tanh(dense(decoder["layer_0"], mean))))
    centre, variance = (prior.mean, np.exp(prior.log_var)) if prior else (0, 1)
    ratio = np.exp(log_var) / variance
    kl = 0.5 * np.sum(ratio + (mean - centre) ** 2 / variance - 1 - np.log(ratio))
    return p, -np.sum(x * np.log(p) + (1 - x) * np.log(1 - p)) + 0.3 * kl, mean


def queries(users, rows=LIKES, side=None):
    return Query(np.asarray(users), Nonzeros.of(rows, 7), side)


def profiles(rows, seed):
    mean, log_var = np.random.default_rng(seed).normal(size=(2, rows, 3)).astype(np.float32)
    return Profiles(mean, log_var, np.ones(rows, np.float32))


def start(name, side=None, **options):
    model = jaxrec.configure(name, ONE_BLOCK | options)
    examples = EXAMPLES._replace(side=side or SideFeatures())
    batch = next(model.batches(examples, np.random.default_rng(0)))
    return model, model.init(KEY, examples), directed(batch, model.inputs)


@pytest.mark.parametrize("side", [SideFeatures(), SideFeatures(profiles(7, 0), profiles(4, 1))])
@pytest.mark.parametrize("beta", [0, 2.5])
@pytest.mark.parametrize("inputs", ["sparse", "dense"])
def test_jova_loss_is_equations_6_and_7(beta, side, inputs):
    options = {"hinge_weight": beta, "margin": 0.4} if beta else {}
    name = "jova_hinge" if beta else "jova"
    model, params, batch = start(name, side, user_share=0.5, inputs=inputs, **options)
    params = without_noise(params)
    by_user, user_loss, _ = vae(params["user"], R, side.users)
    by_item, item_loss, _ = vae(params["item"], R.T, side.items)
    predicted = (by_user + by_item.T) / 2
    hinge = np.sum(R * np.maximum(0, predicted[np.arange(7), NEGATIVE, None] - predicted + 0.4))
    assert hinge > 1
    loss = total(model)(params, batch, KEY, 0)
    assert_allclose(7 * loss, user_loss + item_loss + beta * hinge, rtol=1e-5)


def test_plain_vae_hprior_loss_is_equation_9():
    side = SideFeatures(profiles(7, 0))
    model, params, batch = start("vae_hprior", side, learn_prior=False, read_text=False)
    params = without_noise({"user": params})["user"]
    assert_allclose(
        7 * total(model)(params, batch, KEY, 0), vae(params, R, side.users)[1], rtol=1e-5
    )


def test_vae_tr_loss_is_equation_10():
    side = SideFeatures(profiles(7, 0))
    model, params, batch = start("vae_tr", side, text_weight=2)
    params = without_noise({"user": params})["user"]
    _, loss, z = vae(params, R)
    distance = np.linalg.norm(z - side.users.mean, axis=1).sum()
    assert_allclose(7 * total(model)(params, batch, KEY, 0), loss + 2 * distance, rtol=1e-5)


def test_reading_text_moves_the_items_code_or_stands_in_for_it():
    side = SideFeatures(profiles(7, 0))
    model, params, _ = start("vae_hprior", side, learn_prior=False, text_pull=0.4)
    state = model.export(params, EXAMPLES._replace(side=side))
    # The first user has no text, and the last no items.
    block = queries(range(7), LIKES[:6], side.users.only(np.arange(7) > 0))
    by_items, by_text = vae(params, R)[2], side.users.mean
    expected = np.array(by_items + 0.4 * (by_text - by_text.mean(axis=0)))
    expected[0], expected[6] = by_items[0], by_text[6]
    assert_allclose(model.encode(state, block, KEY).mean, expected, atol=1e-5)


def test_text_knn_is_the_cosine():
    users, items = profiles(7, 0).mean, profiles(4, 1).mean
    priors = {
        "user_priors": jaxrec.Priors(range(7), users),
        "item_priors": jaxrec.Priors(range(4), items),
    }
    lists = jaxrec.fit(LIKES, "text_knn", **priors).recommend()
    cosines = 1 - spatial.distance.cdist(users, items, "cosine")
    assert_allclose(lists.score, cosines[np.arange(7), NEGATIVE], atol=1e-5)


def test_jova_averages_for_known_users_and_uses_the_user_vae_for_new():
    model, params, _ = start("jova", item_batch_size=3, user_share=0.5)
    state = model.export(params, EXAMPLES)
    assert "encoder" not in state["item"]
    by_user, by_item = vae(params["user"], R)[0], vae(params["item"], R.T)[0]
    score = Scorer(model, state, KEY)
    assert_allclose(score(queries(range(7))), (by_user + by_item.T) / 2, 1e-5)
    assert_allclose(score(queries([-1] * 7)), by_user, 1e-5)


def test_the_kl_weight_rises_linearly_and_stays():
    model, params, batch = start("mult_vae", kl_anneal_steps=10)
    none, half, full, later = (total(model)(params, batch, KEY, s) for s in (0, 5, 10, 99))
    assert full > none and later == full
    assert_allclose(half, (none + full) / 2, rtol=1e-5)


def test_the_kl_weight_can_follow_each_rows_likes():
    rows = np.tril(np.ones((7, 4), np.float32))
    model, params, _ = start("mult_vae", kl_by_length=True)
    params = without_noise({"user": params})["user"]
    mean = vae(params, rows)[2]
    kl = 0.5 * np.sum(mean**2 + 29, axis=1)
    logistic = vae(params, rows)[1] - 0.3 * kl.sum()
    expected = logistic + 0.3 * kl @ rows.sum(axis=1) / rows.sum(axis=1).mean()
    loss = total(model)(params, queries(range(7), sparse.csr_array(rows)).block, KEY, 0)
    assert_allclose(7 * loss, expected, rtol=1e-5)


def test_sampled_z_varies_with_the_seed_but_not_with_the_batch():
    model, params, _ = start("mult_vae", sample_z=True)

    def last_row(seed, rows):
        return Scorer(model, params, jax.random.key(seed))(queries(range(7), LIKES[rows]))[
            len(rows) - 1
        ]

    assert_allclose(last_row(0, [3]), last_row(0, [0, 1, 3]), rtol=1e-5)
    assert not np.allclose(last_row(0, [3]), last_row(1, [3]))


@pytest.mark.parametrize("every_cell", [False, True])
@pytest.mark.parametrize("item_batch_size", [0, 1, 3])
def test_jova_counts_its_steps(every_cell, item_batch_size):
    options = {"batch_size": 3, "item_batch_size": item_batch_size, "every_cell": every_cell}
    model = jaxrec.configure("jova", options)
    assert model.steps_per_epoch(EXAMPLES) == len(
        list(model.batches(EXAMPLES, np.random.default_rng(0)))
    )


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
