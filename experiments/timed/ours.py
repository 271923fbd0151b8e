"""jaxrec, through its public interface. A first run compiles, and is timed apart."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import jaxrec
from experiments.timed import harness
from experiments.timed.harness import VAE, Figures, K, timed, typical


def vae(likes: sparse.csr_matrix, epochs: int) -> Figures:
    data = jaxrec.read(likes)
    lengths = sorted(
        {1, epochs, *(count for count in (2, 3, 4, 6, 8, 12, 16) if count <= 2 * epochs)}
    )
    first, _ = _fit(data, "mult_vae", epochs=1, **VAE)
    seconds, lists = [], []
    for count in lengths:
        took, fitted = _fit(data, "mult_vae", epochs=count, **VAE)
        seconds.append(took)
        lists.append(_lists(fitted.recommend(k=K), likes))
    some = range(min(harness.LISTED_USERS, likes.shape[0]))
    listing = [timed(lambda: fitted.recommend(some, k=K))[0] for _ in range(2)][1]
    cold = [each + first - seconds[0] for each in seconds]
    return {
        "epoch": seconds[lengths.index(epochs)] / epochs,
        "first epoch": first,
        f"top 10 for {harness.LISTED_USERS} users": listing,
        "lists": lists[lengths.index(epochs)],
        "shorter fits": list(zip(cold, lists, strict=True)),
    }


def ease(likes: sparse.csr_matrix, epochs: int) -> Figures:
    seconds, fitted = _fit(jaxrec.read(likes), "ease", regularization=harness.EASE_PENALTY)
    return {"fit": seconds, "lists": _listing(fitted, likes)["lists"]}


def als(likes: sparse.csr_matrix, epochs: int) -> Figures:
    data = jaxrec.read(likes)
    (first, _), (seconds, fitted) = (_fit(data, "ials", **harness.ALS) for _ in range(2))
    one = typical(lambda n: fitted.recommend_one(n % likes.shape[0], k=K))
    cold, warm = (timed(lambda: fitted.similar(k=K))[0] for _ in range(2))
    answers = {"one list, ms": one, "all neighbours": warm, "first all neighbours": cold}
    return {"fit": seconds, "first fit": first} | _listing(fitted, likes) | answers


def _fit(
    data: jaxrec.Interactions, model: str, **settings: Any
) -> tuple[float, jaxrec.Recommender]:
    """`fit` has looked at every array for NaN when it returns, so no work is still queued."""
    return timed(lambda: jaxrec.fit(data, model, validation=0, progress=False, **settings))


def _listing(fitted: jaxrec.Recommender, likes: sparse.csr_matrix) -> Figures:
    (first, _), (seconds, table) = (timed(lambda: fitted.recommend(k=K)) for _ in range(2))
    return {"top 10": seconds, "first top 10": first, "lists": _lists(table, likes)}


def _lists(table: pd.DataFrame, likes: sparse.csr_matrix) -> np.ndarray:
    lists = np.full((likes.shape[0], K), -1)
    lists[table["user"], table["rank"] - 1] = table["item"]
    return lists


if __name__ == "__main__":
    harness.serve({"vae": vae, "ease": ease, "als": als})
