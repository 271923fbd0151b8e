"""Whether item priors beat the same model with its items' features shuffled, and for which items.

python -m experiments.item_priors --data=DATA --out=results/item_priors

A row that has been measured is kept in --out, so a stopped run carries on.
"""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, logs, runner
from experiments.tables import interval, markdown

_BANDS = {"All": (1, np.inf), "1 to 4": (1, 4), "5 to 19": (5, 19), "20 or more": (20, np.inf)}
_CASES = flags.DEFINE_list("cases", ["beauty", "instruments"], "those to run")
_JovaHinge: Any = jaxrec.MODELS["jova_hinge"]


class Shuffled(_JovaHinge):
    """JoVA-Hinge, with each item given the features of another."""

    def fit(self, data: jaxrec.TrainingData, *rest: Any) -> Any:
        side, order = data.side, np.random.default_rng(0).permutation(data.shape[1])
        if table := side.item_attributes:
            table = dataclasses.replace(table, rows=table.rows[order])
            side = dataclasses.replace(side, item_attributes=table)
        if side.item_reviews is not None:
            side = dataclasses.replace(side, item_reviews=side.item_reviews[order])
        return super().fit(data._replace(side=side), *rest)


def main() -> None:
    rows = []
    for case in _CASES.value:
        true, shuffled = (mean_of_seeds(case, is_shuffled) for is_shuffled in (False, True))
        for band in true:
            scores = (interval(each[band], 4) for each in (true, shuffled))
            gain = interval(true[band] - shuffled[band], 4, "+")
            rows.append([case, band, len(true[band]), *scores, gain])
    header = ["Data", "Likes of the item", "Users", "Priors", "Shuffled", "Paired gain"]
    binary.publish([markdown("NDCG@10 of jova_hinge", header, rows)])


def mean_of_seeds(case: str, is_shuffled: bool) -> dict[str, pd.Series]:
    fits = [
        binary.kept(f"{case}-{is_shuffled}-{seed}", partial(measured, case, is_shuffled, seed))
        for seed in range(runner.SEEDS.value)
    ]
    return {band: pd.Series(np.mean([fit[band] for fit in fits], axis=0)) for band in fits[0]}


def measured(case: str, is_shuffled: bool, seed: int) -> dict[str, list[float]]:
    """Each user's NDCG@10 on ordinary lists, for their test items in each band."""
    folder = Path(binary.DATA.value)
    if case == "beauty":
        data = jaxrec.read(logs.beauty(folder)[["user", "item"]])
        options: dict[str, Any] = {"item_table": logs.beauty_titles(folder)}
    else:
        data = jaxrec.read(folder / "amazon-instruments.csv.gz")
        options = {"text_features": "tfidf", "item_reviews": True}
    train, _, test, _ = jaxrec.split(data, "interactions")
    model = Shuffled() if is_shuffled else "jova_hinge"
    fitted = jaxrec.fit(train, model, seed=seed, progress=False, **options)
    likes = train.likes.sum(axis=0)[test.items]
    parts = {
        band: test.subset((least <= likes) & (likes <= most))
        for band, (least, most) in _BANDS.items()
    }
    return {
        band: fitted.evaluate_by_user(part)["ndcg@10"].tolist()
        for band, part in parts.items()
        if part.likes.nnz
    }


if __name__ == "__main__":
    binary.start(main)
