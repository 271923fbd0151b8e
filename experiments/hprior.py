"""The tables of the VAE-HPrior paper, for one corpus of reviews.

python -m experiments.hprior --flagfile=experiments/flags/hprior-imdb.cfg --data=reviews.parquet
"""

from functools import partial
from pathlib import Path

import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, figures, published, reviews, runner, tables
from experiments.runner import Row

_PUBLISHED = flags.DEFINE_enum(
    "published", "none", ["none", *published.HPRIOR_COUNTS], "the table to show"
)
_VECTORS = flags.DEFINE_string("vectors", "", "word vectors; by default, trained on the reviews")
_BUDGET = flags.DEFINE_float("budget", 120, "seconds of tuning for each model")

_NETWORK = {"hidden": 600, "latent": 300, "dropout": 0.5, "batch_size": 500}
# A sampled code is the noisier the larger the KL weight, so validation asks for a tiny one.
_SAMPLED = _NETWORK | {"sample_z": True, "kl_weight": 0.002}
_FIXED_PRIOR = {"learn_prior": False, "read_text": False}
_PLAIN = _SAMPLED | _FIXED_PRIOR
# A step with a full covariance costs the cube of the width.
_NARROW = _PLAIN | {"latent": 64, "text_width": 64}

_KINDS = "word2vec", "lda"
_CLAIMS = [
    *(("Text priors beat random ones", f"paper_hprior_{kind}", "vae_rp") for kind in _KINDS),
    *(("They beat none", f"paper_hprior_{kind}", "mult_vae") for kind in _KINDS),
    *(("They beat a text penalty", f"paper_hprior_{kind}", f"vae_tr_{kind}") for kind in _KINDS),
    *(("They beat shuffled ones", f"paper_hprior_{k}", f"hprior_{k}_shuffled") for k in _KINDS),
    ("The mean beats a sample", "hprior_word2vec_mean", "paper_hprior_word2vec"),
    ("A full covariance helps", "hprior_64_full", "hprior_64_diagonal"),
]


def main() -> None:
    whole, kept, split = reviews.load(in_reviews=True)
    word2vec, lda = (
        {"text_features": "word2vec", "vectors": _VECTORS.value},
        {"text_features": "lda"},
    )
    rows = {
        "random": Row("random", tuned=False),
        "mf": Row("mf"),
        "text_knn": Row("text_knn", word2vec),
        **{name: Row(name, _NETWORK) for name in ("mult_dae", "mult_vae")},
        "vae_rp": Row("vae_rp", _SAMPLED, tuned=False),
        "vae_tr_word2vec": Row("vae_tr", _SAMPLED | word2vec, tuned=False),
        "vae_tr_lda": Row("vae_tr", _SAMPLED | lda, tuned=False),
        "paper_hprior_word2vec": Row("vae_hprior", _PLAIN | word2vec, tuned=False),
        "paper_hprior_lda": Row("vae_hprior", _PLAIN | lda, tuned=False),
        "hprior_word2vec_shuffled": Row("vae_hprior", _PLAIN | word2vec, tuned=False),
        "hprior_lda_shuffled": Row("vae_hprior", _PLAIN | lda, tuned=False),
        "hprior_word2vec_mean": Row("vae_hprior", _NETWORK | _FIXED_PRIOR | word2vec),
        "hprior_64_diagonal": Row("vae_hprior", _NARROW | word2vec, tuned=False),
        "hprior_64_full": Row(
            "vae_hprior", _NARROW | word2vec | {"full_covariance": True}, tuned=False
        ),
        **{name: Row(name) for name in ("popular", "vae_hprior", "ease", "ials")},
    }

    def score(fitted: jaxrec.Recommender) -> pd.DataFrame:
        by_user = fitted.evaluate_by_user(split.test, (20, 50, 100), history=split.history)
        return by_user[list(published.HPRIOR_METRICS)]

    priors = partial(reviews.shuffled_priors, split.train, rows)
    results = runner.Experiment(split, score, _BUDGET.value, priors).run(rows)
    ndcg = {name: result.scores["ndcg@100"] for name, result in results.items()}
    gains = {
        f"{claim}: NDCG@100 of {row} over {rival}": ndcg[row] - ndcg[rival]
        for claim, row, rival in _CLAIMS
        if {row, rival} <= ndcg.keys()
    }
    counts = {
        "Ours": tables.counts(whole),
        "Ours, likes after the cutoffs": tables.counts(kept),
        **published.HPRIOR_COUNTS.get(_PUBLISHED.value, {}),
    }
    report = [
        tables.statistics(counts),
        accuracy_table(results),
        tables.claims(gains, 3),
        tables.settings(results),
    ]
    binary.publish(report)
    figures.bars(Path(binary.OUT.value, "ndcg.png"), ndcg, "NDCG@100, with its 95% interval")


def accuracy_table(results: dict[str, runner.Result]) -> str:
    theirs = {name: published.hprior(_PUBLISHED.value, name) for name in results}
    both = pd.DataFrame(
        {
            name: [results[name].scores["ndcg@100"].mean(), values["ndcg@100"]]
            for name, values in theirs.items()
            if values
        }
    )
    places = both.rank(axis=1, ascending=False, method="min").astype(int)
    rows = [
        [
            f"`{name}`",
            *(tables.beside(scores[m], theirs[name].get(m), 3) for m in published.HPRIOR_METRICS),
            "{} [{}]".format(*places[name]) if name in places else "",
        ]
        for name, (scores, _) in results.items()
    ]
    header = ["Row", "NDCG@100", "Recall@20", "Recall@50", "Place"]
    return tables.markdown("Tables 2 and 3: accuracy", header, rows)


if __name__ == "__main__":
    binary.start(main)
