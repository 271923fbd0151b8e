"""jaxrec, through its public interface. A first run compiles, and is timed apart."""

import tempfile
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

import jaxrec
from experiments.timed import harness
from experiments.timed.harness import VAE, Figures, K, timed

_PLAIN_BLOCKS = {"batch_size": 1500, "item_batch_size": 1500, "every_cell": True, "inputs": "dense"}
_TIMED_STEPS = 20


def vae(likes: sparse.csr_matrix) -> Figures:
    data = jaxrec.read(likes)
    first, _ = _fit(data, "mult_vae", epochs=1, **VAE)
    seconds, fitted = _fit(data, "mult_vae", epochs=harness.TIMED_EPOCHS, **VAE)
    epoch, listing = seconds / harness.TIMED_EPOCHS, _listing(fitted)
    del listing["lists"]  # Cornac's VAE has no dropout, so their quality does not compare.
    # Each layer but the sparse first takes a product forward and two back, of two operations each.
    operations = 6 * likes.shape[0] * VAE["hidden"] * (likes.shape[1] + 3 * VAE["latent"])
    rate = _matmul_rate()
    share = {"GFLOP/s": rate / 1e9, "share": operations / epoch / rate}
    return {"epoch": epoch, "first epoch": first} | listing | share


def ease(likes: sparse.csr_matrix) -> Figures:
    seconds, fitted = _fit(jaxrec.read(likes), "ease", regularization=harness.EASE_PENALTY)
    return {"fit": seconds, "lists": _listing(fitted)["lists"]}


def als(likes: sparse.csr_matrix) -> Figures:
    data = jaxrec.read(likes)
    (first, _), (seconds, fitted) = (_fit(data, "ials", **harness.ALS) for _ in range(2))
    return {"fit": seconds, "first fit": first} | _listing(fitted)


def jova(likes: sparse.csr_matrix, **options: Any) -> Figures:
    """The steps to the best validation score, and what they take at the pace of a second fit."""
    data = jaxrec.read(likes)
    best = jaxrec.tune(data, "jova_hinge", trials=1, **options).best
    rest = jaxrec.hold_out(data, 0.1).rest  # The rows that were trained on, so nothing compiles.
    seconds = [
        _fit(rest, "jova_hinge", steps=steps, **options)[0] for steps in (10, 10 + _TIMED_STEPS)
    ]
    step = (seconds[1] - seconds[0]) / _TIMED_STEPS
    return {
        "score": best.score,
        "steps": best.steps,
        "step": step,
        "seconds": step * (best.steps or 0),
    }


def epoch(likes: sparse.csr_matrix) -> Figures:
    data = jaxrec.read(likes)
    _fit(data, "mult_vae", steps=1, **VAE)
    return {"epoch": _fit(data, "mult_vae", epochs=1, **VAE)[0]}


def whole_fit(likes: sparse.csr_matrix, model: str) -> Figures:
    """One epoch of each stage of a default fit: validation, checkpoints, the refit and saving."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = timed(lambda: jaxrec.fit(likes, model, epochs=1, out=folder, progress=False))
    return {"seconds": seconds}


def _fit(
    data: jaxrec.Interactions, model: str, **settings: Any
) -> tuple[float, jaxrec.Recommender]:
    """`fit` has looked at every array for NaN when it returns, so no work is still queued."""
    return timed(lambda: jaxrec.fit(data, model, validation=0, progress=False, **settings))


def _listing(fitted: jaxrec.Recommender) -> Figures:
    (first, _), (seconds, table) = (timed(lambda: fitted.recommend(k=K)) for _ in range(2))
    lists = np.full((len(fitted.user_ids), K), -1)
    lists[table["user"], table["rank"] - 1] = table["item"]
    return {"top 10": seconds, "first top 10": first, "lists": lists}


def _matmul_rate() -> float:
    matrix = jax.random.normal(jax.random.key(0), (3000, 3000))
    runs = [timed(lambda: jnp.dot(matrix, matrix).block_until_ready())[0] for _ in range(5)]
    return 2 * len(matrix) ** 3 / min(runs)


if __name__ == "__main__":
    harness.serve(
        {
            "vae": vae,
            "ease": ease,
            "als": als,
            "jova": jova,
            "plain jova": partial(jova, **_PLAIN_BLOCKS),
            "epoch": epoch,
            **{model: partial(whole_fit, model=model) for model in ("mult_vae", "jova_hinge")},
        }
    )
