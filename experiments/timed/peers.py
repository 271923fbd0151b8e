"""Cornac and implicit, each used as its documentation advises."""

from typing import Any

import numpy as np
from scipy import sparse

from experiments.timed import harness
from experiments.timed.harness import ALS, VAE, Figures, K, timed, typical

_ALS_SWEEPS = 15


def vae(likes: sparse.csr_matrix, epochs: int) -> Figures:
    import cornac
    import torch

    data = _cornac_data(likes)
    model = cornac.models.VAECF(
        k=VAE["latent"],
        autoencoder_structure=[VAE["hidden"]],
        batch_size=VAE["batch_size"],
        likelihood="mult",
        beta=0.2,
        n_epochs=epochs,
        seed=0,
        use_gpu=True,
    )
    epoch, some = timed(lambda: model.fit(data))[0] / epochs, data.user_ids[: harness.LISTED_USERS]
    listing, _ = timed(
        lambda: [model.recommend(u, K, remove_seen=True, train_set=data) for u in some]
    )
    lists = []
    for start in range(0, likes.shape[0], 500):  # In batches, as `recommend` would take minutes.
        rows = torch.tensor(likes[start : start + 500].toarray(), device=model.device)
        with torch.no_grad():
            scores = model.vae.decode(model.vae.encode(rows)[0])
        lists += scores.masked_fill(rows > 0, -1).topk(K).indices.tolist()
    return {"epoch": epoch, f"top 10 for {harness.LISTED_USERS} users": listing, "lists": lists}


def ease(likes: sparse.csr_matrix, epochs: int) -> Figures:
    import cornac

    data = _cornac_data(likes)
    model = cornac.models.EASE(lamb=harness.EASE_PENALTY, posB=False, verbose=False)
    seconds, _ = timed(lambda: model.fit(data))
    lists = [
        np.argsort(-np.where(likes[user].toarray(), -np.inf, model.score(user)).ravel())[:K]
        for user in range(likes.shape[0])
    ]
    return {"fit": seconds, "lists": np.array(lists)}


def als(likes: sparse.csr_matrix, epochs: int) -> Figures:
    import implicit
    import threadpoolctl

    model = implicit.als.AlternatingLeastSquares(
        ALS["latent"],
        ALS["regularization"],
        ALS["confidence"],
        iterations=_ALS_SWEEPS,
        random_state=0,
    )
    with threadpoolctl.threadpool_limits(1, "blas"):
        seconds, _ = timed(lambda: model.fit(likes, show_progress=False))
    listing, (lists, _) = timed(lambda: model.recommend(np.arange(likes.shape[0]), likes, K))
    users, items = likes.shape
    one = typical(lambda n: model.recommend(n % users, likes[n % users], K))
    neighbours, _ = timed(lambda: model.similar_items(np.arange(items), K + 1))
    answers = {"one list, ms": one, "all neighbours": neighbours}
    return {"fit": seconds, "top 10": listing, "lists": lists} | answers


def _cornac_data(likes: sparse.csr_matrix) -> Any:
    from cornac.data import Dataset

    users, items = ({number: number for number in range(size)} for size in likes.shape)
    return Dataset(*likes.shape, users, items, (*likes.nonzero(), np.ones(likes.nnz)), seed=0)


if __name__ == "__main__":
    harness.serve({"vae": vae, "ease": ease, "als": als})
