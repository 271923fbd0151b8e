"""Degenerate data, for every model. Each shape is compiled afresh, so the cases are few."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxrec

pytestmark = pytest.mark.slow
# Row 0 has explicit zeros and unsorted indices, row 1 is empty, and row 2 has every item.
UNTIDY = sparse.csr_array(([1, 0, 1, 1, 1, 1, 1], [3, 1, 0, 2, 0, 3, 1], [0, 3, 3, 7]), (3, 4))
MATRICES = {
    "identity": sparse.eye_array(10),
    "one user": sparse.csr_array([[1, 0, 1]]),
    "one item": sparse.csr_array([[1], [0], [1]]),
    "untidy": UNTIDY,
}


def fit(matrix, name):
    """A model that needs text gets priors in its place."""
    users, items = (jaxrec.Priors(range(size), np.eye(size, 2)) for size in matrix.shape)
    priors = {"user_priors": users} if name in ("vae_hprior", "vae_tr", "text_knn") else {}
    sizes = zip(("user_table", "item_table"), matrix.shape, strict=True)
    tables = {name: pd.DataFrame({"id": range(size), "kind": "same"}) for name, size in sizes}
    return jaxrec.fit(
        matrix,
        name,
        **priors,
        item_priors=items if name == "text_knn" else None,
        **tables if name == "feature_ridge" else {},
        epochs=None if name == "auto" else 2,
    )


@pytest.mark.parametrize("name", jaxrec.MODELS)
@pytest.mark.parametrize("case", MATRICES)
def test_each_user_gets_exactly_the_items_that_are_left(case, name):
    matrix = MATRICES[case]
    fitted = fit(matrix, name)
    lists = fitted.recommend(k=50)
    assert sorted(zip(lists.user, lists.item, strict=True)) == list(
        zip(*np.nonzero(matrix.toarray() == 0), strict=True)
    )
    assert np.isfinite(lists.score).all()
    if case == "identity":
        # User 0's second item is unknown, user 1 likes nothing, and the others have no test rows.
        test = pd.DataFrame({"user": [0, 0, 1], "item": [1, 99, 2], "rating": [5, 5, 1]})
        scores = fitted.evaluate(test, k=50)
        assert (scores["users"], scores["recall@50"]) == (1, 0.5)


@pytest.mark.parametrize("name", ["popular", "ease", "item_knn"])
def test_tied_items_come_in_the_order_of_their_ids_and_earn_no_extra_credit(name):
    fitted = jaxrec.fit(sparse.eye_array(10), name)
    assert fitted.recommend(1, k=3).item.tolist() == [0, 2, 3]
    assert fitted.evaluate(pd.DataFrame({"user": [1], "item": [9]}), k=3)["ndcg@3"] == 0
