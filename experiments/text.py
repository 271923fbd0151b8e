"""What review text adds, and when: NDCG@100 under the VAE-HPrior paper's protocol.

python -m experiments.text --data=reviews.parquet --out=DIR
"""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import jaxrec
from experiments import binary, reviews, runner, tables
from experiments.runner import Row

_PAPER = {"hidden": 600, "latent": 300, "learning_rate": 1e-3}
_WORD2VEC, _LDA, _TFIDF = ({"text_features": kind} for kind in ("word2vec", "lda", "tfidf"))
_PLAIN = _PAPER | {"learn_prior": False, "read_text": False}
# Every value here was chosen on the validation users. A shuffled row is a control, in which each
# user trains with another's prior. Differences are from the first row of each table.
_TABLES: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "Mult-VAE and the text models": {
        "mult_vae": ("mult_vae", _PAPER | {"kl_weight": 0.2}),
        "mult_vae_kl1": ("mult_vae", _PAPER | {"kl_weight": 1}),
        "mult_vae_shallow": ("mult_vae", {"hidden": (), "learning_rate": 3e-3, "kl_weight": 0.1}),
        "popular": ("popular", {}),
        "text_knn": ("text_knn", _WORD2VEC),
        "vae_rp": ("vae_rp", {}),
        "vae_tr_word2vec": ("vae_tr", _WORD2VEC),
        "vae_tr_lda": ("vae_tr", _LDA),
        "plain_word2vec_kl1": ("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 1}),
        "plain_word2vec_kl1_shuffled": ("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 1}),
        "plain_word2vec": ("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 0.05}),
        "plain_word2vec_shuffled": ("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 0.05}),
        "plain_lda": ("vae_hprior", _PLAIN | _LDA | {"kl_weight": 0.2}),
        "ours_word2vec": ("vae_hprior", _WORD2VEC),
        "ours_lda": ("vae_hprior", _LDA),
        "ours_tfidf": ("vae_hprior", _TFIDF),
        "ours_tfidf_shuffled": ("vae_hprior", _TFIDF),
    },
    "JoVA-Hinge with and without priors": {
        "jova_hinge": ("jova_hinge", runner.PLAIN_TRAINING),
        "jova_hinge_word2vec": ("jova_hinge", runner.PLAIN_TRAINING | _WORD2VEC),
        "jova_hinge_tfidf": ("jova_hinge", runner.PLAIN_TRAINING | _TFIDF),
    },
}
# One draw of one or two reviews is mostly luck, so each user's score is a mean over several.
_CUTS = 5


def main() -> None:
    *_, split = reviews.load()
    rows = {name: Row(*row, tuned=False) for part in _TABLES.values() for name, row in part.items()}
    priors = partial(reviews.shuffled_priors, split.train, rows)
    results = runner.Experiment(split, lambda fitted: scores(fitted, split), priors=priors).run(
        rows
    )
    report = [
        table(title, {name: results[name].scores for name in names if name in results})
        for title, names in _TABLES.items()
        if next(iter(names)) in results
    ]
    binary.publish(report)


def scores(fitted: jaxrec.Recommender, split: jaxrec.Split) -> pd.DataFrame:
    """Each user's NDCG@100, for each view of their history that the model can use."""

    def ndcg(*histories: jaxrec.Interactions) -> pd.Series:
        each = [fitted.evaluate_by_user(split.test, 100, history=h) for h in histories]
        return sum(table["ndcg@100"] for table in each) / len(each)

    assert split.history is not None
    history, cuts = split.history, [cut(split.history, seed) for seed in range(_CUTS)]
    views = {"Whole history": ndcg(history), "1 or 2 reviews": ndcg(*cuts)}
    if fitted.histories.reader:
        # Where nothing is liked, the items are still masked from the list but are not shown.
        unliked = jaxrec.read(changed(history, ratings=np.zeros(len(history.events))), min_rating=1)
        views["Text alone"] = ndcg(unliked)
        views["Items alone"] = ndcg(changed(history, texts=None))
        views["1 or 2 items alone"] = ndcg(*(changed(c, texts=None) for c in cuts))
    return pd.DataFrame(views)


def changed(data: jaxrec.Interactions, **columns: Any) -> jaxrec.Interactions:
    return dataclasses.replace(data, events=dataclasses.replace(data.events, **columns))


def cut(history: jaxrec.Interactions, seed: int) -> jaxrec.Interactions:
    """One or two random pairs of each user."""
    rng = np.random.default_rng(seed)
    places = pd.Series(rng.random(len(history))).groupby(history.users).rank().to_numpy()
    return history.subset(places <= rng.integers(1, 3, history.shape[0])[history.users])


def table(title: str, results: Mapping[str, pd.DataFrame]) -> str:
    """Means, each with its paired difference from the first row."""
    base = next(iter(results.values()))
    views = list(max(results.values(), key=lambda result: result.shape[1]))

    def cell(result: pd.DataFrame, view: str) -> str:
        if view not in result:
            return ""
        if result is base or view == "Text alone":
            return tables.interval(result[view], 3)
        gain = result[view] - base["1 or 2 reviews" if "1 or 2" in view else views[0]]
        return f"{tables.number(result[view].mean(), 3)} ({tables.interval(gain, 3, '+')})"

    rows = [[f"`{name}`", *(cell(result, v) for v in views)] for name, result in results.items()]
    return tables.markdown(title, ["Row", *views], rows)


if __name__ == "__main__":
    binary.start(main)
