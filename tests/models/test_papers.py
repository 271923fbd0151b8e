"""The options that give the papers' models as they are written."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrec
from jaxrec.models.vae.priors import covariance_of
from jaxrec.side import SideFeatures
from jaxrec.text.reader import VARIANCE_FLOOR


def test_a_preset_yields_to_an_option_and_is_not_inherited():
    model = jaxrec.configure("jova_hinge", {"preset": "paper", "latent": 8})
    assert (model.hidden, model.latent, model.hinge_weight, model.sampled_items) == (
        (320, 320),
        8,
        0.01,
        0,
    )
    for name in (name for name, each in jaxrec.MODELS.items() if each.paper_options()):
        assert jaxrec.configure(name, {"preset": "paper"}) != jaxrec.configure(name, {})
    with pytest.raises(jaxrec.InputError, match="sparse_ease has no paper preset"):
        jaxrec.configure("sparse_ease", {"preset": "paper"})


def test_the_released_scale_sums_the_hinge_over_the_block():
    """With no weights every score is equal, so each like's hinge is the margin."""
    likes = pd.DataFrame([(u, i) for u in range(6) for i in range(9) if (u + i) % 3 == 0])
    data, key = jaxrec.TrainingData(jaxrec.read(likes)), jax.random.key(0)
    options = {
        "preset": "paper",
        "hidden": (),
        "latent": 2,
        "hinge_weight": 1,
        "loss_scale": "released",
    }
    model = jaxrec.configure("jova_hinge", options)
    params = jax.tree.map(np.zeros_like, model.init(key, data))
    terms = jax.jit(model.loss)(params, next(model.batches(data, np.random.default_rng(0))), key, 0)
    assert terms["hinge"] == pytest.approx(0.15 * len(likes))
    assert [terms["user_nll"], terms["item_nll"]] == pytest.approx(np.log(2) * np.array([9, 6]))


def test_the_full_covariance_is_that_of_a_users_reviews(split):
    options = {
        "preset": "paper",
        "hidden": (),
        "latent": 4,
        "text_width": 4,
        "text_features": "tfidf",
    }
    model, data = jaxrec.configure("vae_hprior", options | {"full_covariance": True}), split.rest
    side = model.side_features(data, SideFeatures())
    batch = next(model.batches(jaxrec.TrainingData(data, side), np.random.default_rng(0)))
    own = side.reviews.rows[data.users == batch.shown.numbers[0]] / side.reader.scale
    expected = np.cov(own.T, bias=True) + VARIANCE_FLOOR * np.eye(4)
    np.testing.assert_allclose(covariance_of(batch.deviations, np.eye(4))[0], expected, atol=1e-4)
    full, diagonal = (
        jaxrec.fit(data, m, steps=10).scores("u1")
        for m in (model, model.replace(full_covariance=False))
    )
    assert np.isfinite(full).all() and not np.array_equal(full, diagonal)


def test_cutoffs_in_reviews_count_dislikes():
    rows = pd.DataFrame({"user": [1, 1, 2], "item": list("aba"), "rating": [5, 1, 5]})
    assert jaxrec.core(jaxrec.read(rows), 2, 1, in_reviews=True).likes.toarray().tolist() == [[1]]
