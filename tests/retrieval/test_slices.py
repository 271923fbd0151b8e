"""Lists from a running top k over slices are those from whole rows of scores."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrec
from jaxrec.base import items as base_items
from jaxrec.ranking import top_k
from jaxrec.retrieval import exact, ranker


@pytest.mark.parametrize(
    ("name", "options"),
    [("ials", {}), ("mult_vae", {"hidden": 8, "steps": 5}), ("jova", {"hidden": 8, "steps": 5})],
)
def test_slices_give_the_lists_of_whole_rows(split, name, options, monkeypatch):
    fitted = jaxrec.fit(split[0], name, latent=4, **options)
    items = fitted.item_ids.values
    requests = [
        {"only": {"u3": items[-3:], "u4": []}, "exclude": items[::2]},
        {"exclude": {"u3": items[20:]}},
    ]
    expected = [fitted.recommend(k=5, **request) for request in requests]
    for module in (base_items, ranker):
        monkeypatch.setattr(module, "SLICE", 37)
    monkeypatch.setattr(ranker, "CELLS_PER_BATCH", 37 * 128)
    monkeypatch.setattr(exact, "top_k", seen := _Widths(exact.top_k))
    jax.clear_caches()
    for request, whole in zip(requests, expected, strict=True):
        sliced = fitted.recommend(k=5, **request)
        assert sliced[["user", "item"]].equals(whole[["user", "item"]])
        assert_allclose(sliced.score, whole.score, rtol=1e-4)
    assert seen.widths == {37} and len(items) % 37


class _Widths:
    def __init__(self, function):
        self.function, self.widths = function, set()

    def __call__(self, scores, *arguments, **keywords):
        self.widths.add(scores.shape[1])
        return self.function(scores, *arguments, **keywords)


def test_a_wide_top_k_breaks_ties_by_position():
    scores = np.random.default_rng(0).integers(0, 400, (5, 3001)).astype(np.float32)
    scores[0, 4:] = -np.inf
    expected = np.argsort(-scores, kind="stable")[:, :10]
    expected[0, 4:] = -1
    assert np.array_equal(top_k(scores, 10)[0], expected)
