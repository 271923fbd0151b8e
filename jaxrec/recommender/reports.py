"""What the report of one fitted model says."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrec.base.records import VALIDATION_K
from jaxrec.base.registry import configure
from jaxrec.evaluation.evaluator import evaluate
from jaxrec.evaluation.tasks import Task, about_targets
from jaxrec.recommender.storage import Fitted
from jaxrec.reporting import figures, page
from jaxrec.reporting.lists import ListFacts
from jaxrec.retrieval.ranker import Ranker
from jaxrec.retrieval.scorer import Scorer
from jaxrec.statistics import estimate

_MOST_USERS = 5000


def sections(fitted: Fitted, ranker: Ranker, task: Task | None, k: int) -> page.Sections:
    histories, training = fitted.histories, fitted.training
    rankers = {fitted.name: ranker} | {n: s for n, s in _simple(fitted).items() if n != fitted.name}
    rows = np.sort(np.random.default_rng(0).permutation(len(histories.user_ids))[:_MOST_USERS])
    queries, users = histories.everyone[rows], histories.user_ids.values[rows]
    facts = {
        name: ListFacts.of(each.lists(queries, k).items, queries, users, histories, fitted.titles)
        for name, each in rankers.items()
    }
    counts = f"{len(histories.user_ids):,} users, {len(histories.item_ids):,} items"
    options = ", ".join(f"{name}={value}" for name, value in fitted.model.options.items())
    return {
        "The model": [
            f"It knows {counts} and {histories.likes.nnz:,} likes. Coverage and popularity bias "
            f"are measured on the top {k} for {len(rows):,} of the users.",
            f"Its options are: {options}." if options else None,
        ],
        "Learning curves": [figures.of_fit(fitted.name, training)],
        "Scores against the simple lists": [
            *(_on_test(rankers, task, k) if task else []),
            *(_on_validation(fitted) if training.bands else []),
        ]
        or ["This fit held out no likes. Give a test file to see scores."],
        **page.about_lists(facts),
    }


def _simple(fitted: Fitted) -> dict[str, Ranker]:
    lists: dict[str, Any] = {"popular": fitted.histories.like_counts.astype(np.float32)}
    if fitted.fallback is not None and not np.array_equal(fitted.fallback, lists["popular"]):
        lists["trending"] = fitted.fallback
    model, key = configure("popular", {}), jax.random.key(0)
    return {
        name: Ranker(
            Scorer(model, {"likes": jax.device_put(scores)}, key), fitted.histories.everyone
        )
        for name, scores in lists.items()
    }


def _on_test(rankers: Mapping[str, Ranker], task: Task, k: int) -> list[page.Part]:
    by_user = {
        name: pd.DataFrame(evaluate(each, task, k).by_user(k)) for name, each in rankers.items()
    }
    cells = {
        metric: {name: estimate(table[metric]).text for name, table in by_user.items()}
        for metric in (f"{name}@{k}" for name in ("ndcg", "recall", "map", "mrr", "hit_rate"))
    }
    return [
        f"On the test file, with 95% intervals over {len(task.queries):,} users:",
        pd.DataFrame(cells),
        about_targets(task.counts()["seen_targets"], allow_seen=False),
    ]


def _on_validation(fitted: Fitted) -> list[page.Part]:
    rows = {
        f"{band.shortest} to {band.longest} likes": (band.users, band.model, band.popular)
        for band in fitted.training.bands
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["users", fitted.name, "popular"])
    words = f"NDCG@{VALIDATION_K} on the validation likes, which also chose the model's settings:"
    return [words, table.round(4)]
