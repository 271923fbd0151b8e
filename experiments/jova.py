"""The tables and figures of the JoVA paper, for one data set.

python -m experiments.jova --flagfile=experiments/flags/jova-yelp.cfg
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, figures, published, runner, tables
from experiments.runner import Row

_TEST = flags.DEFINE_string("test", None, "a test file or name; without one, --data goes 80/10/10")
_PUBLISHED = flags.DEFINE_enum(
    "published", "none", ["none", *published.JOVA_COUNTS], "the column to show"
)
_BETA = flags.DEFINE_float("beta", 0.01, "the weight of the hinge in the paper's model")
_BUDGET = flags.DEFINE_float("budget", 120, "seconds of tuning for each model")

_BASELINES = "bpr", "ncf", "cdae", "mult_vae", "fawmf", "jca"
_HALVES = {"user VAE alone": 1.0, "item VAE alone": 0.0}
_CUTOFFS = range(1, 11)
_COLD_RIVALS = "mult_vae", "fawmf", "jca"
_COLD_LIKES = 10


def main() -> None:
    split = jaxrec.split(binary.DATA.value, test=_TEST.value or None)
    rows = {name: Row(name) for name in ("popular", *_BASELINES)} | {
        "paper_jova": Row("jova", runner.PAPER_JOVA, tuned=False),
        "paper_jova_hinge": Row(
            "jova_hinge", runner.PAPER_JOVA | {"hinge_weight": _BETA.value}, tuned=False
        ),
        "jova_hinge": Row("jova_hinge", runner.PLAIN_TRAINING),
        **{name: Row(name) for name in ("ease", "ials")},
    }
    results = runner.Experiment(split, lambda fitted: score(fitted, split), _BUDGET.value).run(rows)
    scores = {name: with_f1_of_means(result.scores) for name, result in results.items()}
    halves = {
        half: with_f1_of_means(table.filter(like=half).rename(columns=lambda c: c.split(": ")[1]))
        for half in _HALVES
        if (table := scores.get("paper_jova")) is not None
    }
    users = next(iter(scores.values())).index
    likes = pd.Series(np.diff(split.train.likes.indptr)[split.train.user_ids.find(users)], users)
    report = [
        tables.statistics(
            {
                "Ours": tables.counts(split.train, split.test),
                "Published": published.JOVA_COUNTS.get(_PUBLISHED.value),
            }
        ),
        accuracy_table(scores),
        hinge_table({name: scores[name] for name in scores if "paper" in name} | halves),
        tables.claims(claimed_gains(scores | halves, likes), 4),
        tables.settings(results),
    ]
    binary.publish(report)
    draw(scores, likes)


def score(fitted: jaxrec.Recommender, split: jaxrec.Split) -> pd.DataFrame:
    """Each user's metrics and, for JoVA without a hinge, those of each of its two VAEs."""
    views = {"": fitted}
    if fitted.name == "jova":
        for half, share in _HALVES.items():
            model = fitted.model.replace(user_share=share)
            views[f"{half}: "] = dataclasses.replace(fitted, model=model)
    parts = [
        view.evaluate_by_user(split.test, _CUTOFFS)
        .filter(regex="^(ndcg|precision|recall)@")
        .add_prefix(prefix)
        for prefix, view in views.items()
    ]
    return pd.concat(parts, axis=1)


def with_f1_of_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Adds the paper's F1, of the two means, as each user's term in its linear expansion.

    The terms' mean is that F1 exactly, and their spread gives its interval.
    """
    terms = {}
    for k in _CUTOFFS:
        precision, recall = scores[f"precision@{k}"], scores[f"recall@{k}"]
        p, r = precision.mean(), recall.mean()
        terms[f"f1@{k}"] = 2 * (r**2 * precision + p**2 * recall) / ((p + r) ** 2 or 1)
    return scores.assign(**terms)


def cell(name: str, scores: pd.DataFrame, metric: str) -> str:
    return tables.beside(scores[metric], published.jova(_PUBLISHED.value, name).get(metric), 4)


def accuracy_table(scores: Mapping[str, pd.DataFrame]) -> str:
    metrics = published.JOVA_METRICS
    rows = [[f"`{n}`", *(cell(n, table, m) for m in metrics)] for n, table in scores.items()]
    return tables.markdown("Table 2: accuracy", ["Row", *map(str.upper, metrics)], rows)


def hinge_table(scores: Mapping[str, pd.DataFrame]) -> str:
    """F1 and NDCG of the two whole models are in Table 2."""
    metrics = *published.HINGE_METRICS, "ndcg@10"
    rows = [
        [name if name in _HALVES else f"`{name}`", *(cell(name, table, m) for m in metrics)]
        for name, table in scores.items()
    ]
    header = [m.replace("precision", "p").replace("recall", "r").upper() for m in metrics]
    return tables.markdown("Table 3: the hinge, and each VAE alone", ["Row", *header], rows)


def claimed_gains(scores: Mapping[str, pd.DataFrame], likes: pd.Series) -> dict[str, pd.Series]:
    gains = {}

    def claim(words: str, row: str, rivals: list[str], metric: str, users: pd.Index) -> None:
        if {row, *rivals} <= scores.keys():
            best = max(rivals, key=lambda rival: scores[rival][metric][users].mean())
            gain = scores[row][metric] - scores[best][metric]
            gains[f"{words}: {metric.upper()} over {best}"] = gain[users]

    everyone, cold = likes.index, likes.index[likes <= _COLD_LIKES]
    claim(
        "The hinge helps at equation 7's scale",
        "paper_jova_hinge",
        ["paper_jova"],
        "ndcg@10",
        everyone,
    )
    claim("The pair beats either VAE", "paper_jova", [*_HALVES], "ndcg@10", everyone)
    claim("It beats the baselines", "paper_jova_hinge", [*_BASELINES], "ndcg@10", everyone)
    words = f"The {len(cold)} users with at most {_COLD_LIKES} likes gain"
    claim(words, "paper_jova_hinge", [*_COLD_RIVALS], "ndcg@5", cold)
    return gains


def draw(scores: Mapping[str, pd.DataFrame], likes: pd.Series) -> None:
    by_k = {
        metric.title(): pd.DataFrame(
            {n: {k: table[f"{metric}@{k}"].mean() for k in _CUTOFFS} for n, table in scores.items()}
        )
        for metric in ("precision", "recall")
    }
    figures.curves(Path(binary.OUT.value, "figure2.png"), by_k, "k")

    doublings = int(max(likes.max() - 1, 0) // _COLD_LIKES).bit_length()
    most = [n for n in (_COLD_LIKES << i for i in range(doublings + 1)) if n >= likes.min()]
    shown = [n for n in scores if n in _COLD_RIVALS or n in ("ials", "popular") or "hinge" in n]
    by_likes = {
        metric.upper(): pd.DataFrame(
            {
                name: {n: with_f1_of_means(scores[name][likes <= n])[metric].mean() for n in most}
                for name in shown or scores
            }
        )
        for metric in ("precision@5", "f1@5", "ndcg@5")
    }
    across = "Users with at most L training likes"
    figures.curves(Path(binary.OUT.value, "figure3.png"), by_likes, across, log=True)


if __name__ == "__main__":
    binary.start(main)
