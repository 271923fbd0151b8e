"""The text models under the VAE-HPrior paper's protocol, as Markdown tables of NDCG@100.

    python -m experiments.text --data=reviews.parquet --out=DIR

A tenth of the users validate and a tenth test. Each run's scores are kept in --out, so a stopped
experiment carries on, and several processes may share one folder by taking different --runs.
"""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from scipy import stats

import jaxrec
from experiments.text_runs import RUNS, TABLES, Run

_DATA = flags.DEFINE_string("data", None, "a file of reviews", required=True)
_OUT = flags.DEFINE_string("out", None, "a folder for the scores", required=True)
_RUNS = flags.DEFINE_list("runs", list(RUNS), "the runs to fit")
_SEEDS = flags.DEFINE_integer("seeds", 3, "fits of each model, on the one split")
_EPOCHS = flags.DEFINE_integer("epochs", None, "the most passes over the data")
_CUTOFFS = flags.DEFINE_list("cutoffs", "5,5", "the fewest likes of a user and of an item")
_TEST = flags.DEFINE_bool("test", False, "report on the test users, not the validation users")

# One draw of one or two reviews is mostly luck, so each user's score is a mean over several.
_CUTS = 5


def main(_: Sequence[str]) -> None:
    data = jaxrec.core(jaxrec.read(_DATA.value), *map(int, _CUTOFFS.value))
    rest, test = jaxrec.hold_out_users(data, len(data.user_ids) // 10, seed=0)
    train, validation = jaxrec.hold_out_users(rest, len(data.user_ids) // 10, seed=1)
    checksum = hashlib.sha256(Path(_DATA.value).read_bytes()).hexdigest()
    Path(_OUT.value).mkdir(parents=True, exist_ok=True)

    def file(run: Run, seed: int) -> Path:
        settings = json.dumps([run, seed, checksum, _CUTOFFS.value, _EPOCHS.value, _TEST.value])
        return Path(_OUT.value, f"{hashlib.sha256(settings.encode()).hexdigest()[:16]}.parquet")

    seeds = range(_SEEDS.value)
    for run in (RUNS[name] for name in _RUNS.value):
        for seed in seeds:
            if not file(run, seed).exists():
                fitted = fit(run, train, validation, seed)
                scores(fitted, test if _TEST.value else validation).to_parquet(file(run, seed))
    results = {
        name: sum(pd.read_parquet(file(run, seed)) for seed in seeds) / len(seeds)
        for name, run in RUNS.items()
        if all(file(run, seed).exists() for seed in seeds)
    }
    for names in TABLES:
        if names[0] in results:
            print(table({name: results[name] for name in names if name in results}), end="\n\n")


def fit(
    run: Run, train: jaxrec.Interactions, validation: jaxrec.HeldOutUsers, seed: int
) -> jaxrec.Recommender:
    options = dict(run.options)
    if run.shuffled:
        priors, _ = jaxrec.text_priors(train, options["text_features"])
        ids = np.random.default_rng(seed).permutation(list(map(str, priors.ids)))
        options["user_priors"] = priors._replace(ids=ids)
    return jaxrec.fit(
        train, run.model, seed=seed, epochs=_EPOCHS.value, validation=validation, **options
    )


def scores(fitted: jaxrec.Recommender, held: jaxrec.HeldOutUsers) -> pd.DataFrame:
    """Each user's NDCG@100, for each view of their history that the model can use."""

    def ndcg(*histories: jaxrec.Interactions) -> pd.Series:
        each = [fitted.evaluate_by_user(held.targets, 100, history=h) for h in histories]
        return sum(table["ndcg@100"] for table in each) / len(each)

    history, cuts = held.history, [cut(held.history, seed) for seed in range(_CUTS)]
    views = {"Whole history": ndcg(history), "1 or 2 reviews": ndcg(*cuts)}
    if fitted.known.reader:
        # Where nothing is liked, the items are still masked from the list but are not shown.
        unliked = jaxrec.read(
            dataclasses.replace(history, ratings=np.zeros(len(history))), min_rating=1
        )
        views["Text alone"] = ndcg(unliked)
        views["Items alone"] = ndcg(dataclasses.replace(history, texts=None))
        views["1 or 2 items alone"] = ndcg(*(dataclasses.replace(c, texts=None) for c in cuts))
    return pd.DataFrame(views)


def cut(history: jaxrec.Interactions, seed: int) -> jaxrec.Interactions:
    """One or two random pairs of each user."""
    rng = np.random.default_rng(seed)
    places = pd.Series(rng.random(len(history))).groupby(history.users).rank().to_numpy()
    return history.subset(places <= rng.integers(1, 3, history.shape[0])[history.users])


def table(results: dict[str, pd.DataFrame]) -> str:
    """Means, each with its difference from the first row and that difference's 95% interval."""
    base = next(iter(results.values()))
    views = list(max(results.values(), key=lambda result: result.shape[1]))
    rows = [["Run", *views], ["---"] * (1 + len(views))]
    for name, result in results.items():
        rows.append([f"`{name}`"])
        for view in views:
            cell = f"{result[view].mean():.3f}" if view in result else ""
            if cell and result is not base and view != "Text alone":
                gain = result[view] - base["1 or 2 reviews" if "1 or 2" in view else views[0]]
                reach = stats.t.ppf(0.975, len(gain) - 1) * gain.sem()
                cell += f" ({gain.mean():+.3f} ± {reach:.3f})"
            elif cell:
                cell += f" ± {stats.t.ppf(0.975, len(result) - 1) * result[view].sem():.3f}"
            rows[-1].append(cell.replace("0.", "."))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    app.run(main)
