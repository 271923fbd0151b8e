"""What a model learned, read back through the recommender."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp

import jaxrec


def test_a_vaes_embeddings_give_its_scores(split):
    fitted = jaxrec.fit(split.rest, "mult_vae", hidden=(), latent=4, steps=20)
    users = ["u18", "u17", "u18"]
    mean, variance = fitted.encode(users)
    logits = mean @ fitted.item_vectors().T + np.asarray(fitted.state["decoder"]["output"]["bias"])
    likes = split.rest.likes[fitted.user_ids.find(users)]
    offsets = np.log(likes.sum(axis=1)) - logsumexp(logits, axis=1)
    assert_allclose(fitted.scores(users), expit(logits + offsets[:, None]), rtol=1e-4)
    as_new = fitted.encode(items=fitted.item_ids.values[likes[[1]].indices])
    assert_allclose(np.vstack(as_new), [mean[1], variance[1]], atol=1e-5)
    assert (variance > 0).all() and fitted.encode([]).mean.shape == (0, 4)


@pytest.mark.parametrize("settings", [{"model": "svd"}, {"plan": "popular + svd", "validation": 0}])
def test_a_factorizations_embeddings_multiply_to_its_scores(split, settings):
    fitted, (mean, variance) = (f := jaxrec.fit(split.rest, **settings)), f.encode()
    expected = jaxrec.fit(split.rest, "svd").scores()
    liking = split.rest.likes.sum(axis=1) > 0
    assert_allclose((mean @ fitted.item_vectors().T)[liking], expected[liking], atol=1e-5)
    assert not variance.any()


def test_scores_never_drop_a_column(split):
    with pytest.raises(jaxrec.InputError, match="Unknown item 'zzz'"):
        jaxrec.fit(split.rest, "popular").scores("u17", ["The Last Heist (crime)", "zzz"])
