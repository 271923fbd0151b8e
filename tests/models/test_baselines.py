"""Each baseline against its definition, written out densely in NumPy."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import jaxrec
from jaxrec.base.items import ALL
from jaxrec.base.model import TrainingData
from jaxrec.base.query import Query
from jaxrec.retrieval.scorer import Scorer
from jaxrec.training.steps import objective

X = (np.random.default_rng(0).random((14, 9)) < 0.35).astype(float)
X[:, 0] = X[:, 0] + (X.sum(axis=1) == 0)
DATA = jaxrec.read(sparse.csr_array(X))


def assert_scores(fitted, expected, tolerance=1e-4, **query):
    lists = fitted.recommend(k=100, **query)
    assert len(lists) == np.sum(X == 0)
    np.testing.assert_allclose(lists.score, expected[lists.user, lists.item], atol=tolerance)


def first_loss(model, params):
    batch = next(model.batches(TrainingData(DATA), np.random.default_rng(0)))
    return objective(model, params, batch, jax.random.key(0), 0)[0]


def random_params(model):
    rng = np.random.default_rng(1)
    shapes = model.init(jax.random.key(0), TrainingData(DATA))
    return jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape), shapes)


@pytest.mark.parametrize("damping", [0, 0.5])
def test_ease_equals_a_ridge_regression_of_each_item_on_the_others(damping):
    weights, by_user = np.zeros((9, 9)), X.sum(axis=1) ** -damping
    by_user *= X.sum() / (by_user @ X).sum()
    for item in range(9):
        others = np.delete(X, item, axis=1)
        solution = np.linalg.solve(
            others.T * by_user @ others + 2 * np.eye(8), others.T * by_user @ X[:, item]
        )
        weights[np.arange(9) != item, item] = solution
    assert_scores(jaxrec.fit(DATA, "ease", regularization=2, damping=damping), X @ weights)


@pytest.mark.parametrize(
    ("model", "options", "size"), [("ease", {}, "11,176"), ("mult_vae", {"hidden": 10**6}, "37,2")]
)
def test_a_fit_that_would_not_fit_is_refused_with_one_that_would(model, options, size):
    with pytest.raises(jaxrec.InputError, match=rf"about {size}.* 1,000,000 items.* Try ials"):
        jaxrec.fit(sparse.eye_array(10, 1_000_000), model, validation=0, **options)


NORMALISED = X / np.sqrt(np.outer(X.sum(axis=1), X.sum(axis=0)))


def test_item_knn_keeps_the_largest_of_the_normalised_co_likes():
    gram = NORMALISED.T @ NORMALISED
    assert_scores(jaxrec.fit(DATA, "item_knn"), X @ gram)
    kept = jaxrec.fit(DATA, "item_knn", neighbours=3).state["weights"]
    np.testing.assert_allclose(np.sort(kept), np.sort(gram)[:, -3:], atol=1e-6)


def test_svd_is_the_ideal_low_pass_filter():
    vectors, roots = np.linalg.svd(NORMALISED)[2][:3], np.sqrt(X.sum(axis=0))
    assert_scores(jaxrec.fit(DATA, "svd", latent=3), X / roots @ vectors.T @ vectors * roots)


def test_ials_converges_to_where_exact_alternating_least_squares_does():
    def solve(rows, other):
        weights = 1 + 4 * rows
        systems = np.einsum("ui,ik,il->ukl", weights, other, other) + 3 * np.eye(9)
        return np.linalg.solve(systems, ((weights * rows) @ other)[..., None])[..., 0]

    # At full rank the problem is convex in the scores, so any start gives the same ones.
    users = np.random.default_rng(0).normal(size=(14, 9))
    for _ in range(300):
        items = solve(X.T, users)
        users = solve(X, items)
    fitted = jaxrec.fit(DATA, "ials", latent=9, regularization=3, confidence=5, sweeps=300)
    assert_scores(fitted, users @ items.T, 2e-3)
    assert_scores(fitted, users @ items.T, 2e-3, history=DATA)


def test_mf_converges_to_the_soft_thresholded_svd():
    left, values, right = np.linalg.svd(X, full_matrices=False)
    expected = left * np.maximum(values - 1.5, 0) @ right
    fitted = jaxrec.fit(DATA, "mf", latent=9, regularization=1.5, steps=1000)
    assert_scores(fitted, expected, 5e-3)
    assert_scores(fitted, expected, 5e-3, history=DATA)


def test_fawmf_fast_objective_equals_the_dense_formula():
    model = jaxrec.configure("fawmf", {"latent": 3, "communities": 4, "regularization": 0.005})
    params = random_params(model)
    (u, g), v = np.hsplit(params["users"], [3]), params["items"]
    w, b, epsilon = np.abs(params["gain"]) + 1e-5, params["bias"], 1e-5
    p = softmax(g, axis=1)
    gamma, s = p @ expit(w * (X.T @ p) + b).T, u @ v.T
    dense = np.sum(gamma * (s - X) ** 2 + (1 - gamma) * (epsilon - X) ** 2)
    dense += 0.005 * sum(np.sum(part**2) for part in (u, v, w, b)) + 0.0005 * np.sum(g**2)
    constant = np.sum((epsilon - X) ** 2)
    fast = first_loss(model, jax.device_put(params))
    assert 14 * float(fast) == pytest.approx(dense - constant, rel=1e-4)


def test_bpr_loss_estimates_the_mean_over_every_negative():
    model = jaxrec.configure("bpr", {"latent": 3, "negatives": 4000, "regularization": 0.1})
    params = random_params(model)
    s = params["users"] @ params["items"].T + params["bias"]
    pairs = np.logaddexp(0, s[:, None, :] - s[:, :, None]) * X[:, :, None] * (1 - X[:, None, :])
    expected = pairs.sum() / 9 + 0.1 * (np.sum(params["users"] ** 2) + np.sum(params["items"] ** 2))
    assert 14 * float(first_loss(model, jax.device_put(params))) == pytest.approx(
        expected, rel=0.02
    )


@pytest.mark.parametrize("name", ["ncf", "cdae"])
def test_pointwise_losses_are_on_the_logits_that_rank(name):
    options = {"latent": 3, "negatives": 4000, "regularization": 1e-9}
    model = jaxrec.configure(name, options | ({"dropout": 0} if name == "cdae" else {}))
    params = jax.device_put(random_params(model))
    (users,) = jaxrec.blocks.user_blocks(DATA.likes, 14)
    s = np.asarray(model.predict(params, params["users"], users)(ALL))
    draws = 4000 * X.sum(axis=1, keepdims=True) / 9
    expected = np.sum(X * np.logaddexp(0, -s) + (1 - X) * draws * np.logaddexp(0, s))
    assert 14 * float(first_loss(model, params)) == pytest.approx(expected, rel=0.02)


def test_jca_averages_two_autoencoders_with_a_gain_for_each_item():
    model = jaxrec.configure("jca", {"latent": 3, "negatives": 4000, "regularization": 0.01})
    params = random_params(model)

    def output(side, rows, gains):
        code = expit(gains * (rows @ side["input"] + side["input_bias"])) - 0.5
        return expit(code @ side["output"].T + side["bias"])

    by_item = output(params["item"], X.T, params["item_gains"][:, None])
    s = (output(params["user"], X, 1) + by_item.T) / 2
    hinges = np.maximum(s[:, None, :] - s[:, :, None] + 0.15, 0) * X[:, :, None]
    hinge = np.sum(hinges * ((1 - X) / (1 - X).sum(axis=1, keepdims=True))[:, None, :])
    squares = sum(np.sum(params[a][b] ** 2) for a in ("user", "item") for b in ("input", "output"))
    loss = first_loss(model, jax.device_put(params))
    assert 14 * float(loss) == pytest.approx(hinge + 0.01 * squares, rel=0.02)
    (users,) = jaxrec.blocks.user_blocks(DATA.likes, 14)
    state = model.export(jax.device_put(params), TrainingData(DATA))
    np.testing.assert_allclose(
        Scorer(model, state, jax.random.key(0))(Query(users.numbers, users.nonzeros)), s, atol=1e-5
    )


def test_random_is_uniform_and_differs_between_users_with_one_history():
    table = pd.DataFrame({"user": [*range(2000), *[-1] * 4], "item": [0] * 2000 + [1, 2, 3, 4]})
    firsts = jaxrec.fit(table, "random").recommend(range(2000), k=1).item
    np.testing.assert_allclose(firsts.value_counts(normalize=True), [0.25] * 4, atol=0.04)
