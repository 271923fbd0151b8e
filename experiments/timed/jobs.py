"""The wide benchmark's work in Python. Each job runs in a process of its own."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxrec
from experiments.timed.harness import Figures, report, timed, typical

_ITEMS_PER_TASTE, _WITHIN_TASTE, _DRIFT = 200, 0.8, 0.1
_TESTED_USERS, _BULK_USERS, _YEAR = 5000, 20_000, 365 * 86_400


def make_log(folder: str, users: str, items: str, events: str) -> Figures:
    """Writes a year of synthetic events, and for some users those of the next few weeks.

    A user mostly picks from one group of items. Activity and popularity have long tails, and what
    is popular drifts. Every user and item occurs in the year, which has 95% of the events.
    """
    rng, (height, width, count) = np.random.default_rng(0), map(int, (users, items, events))
    size, when = min(_ITEMS_PER_TASTE, width), np.arange(count) / (0.95 * count)
    who = (height * rng.random(count) ** 1.5).astype(int)
    who[rng.choice(cut := int(0.95 * count), height, replace=False)] = np.arange(height)
    near = who % (width // size) * size + size * ((rng.random(count) ** 2 + _DRIFT * when) % 1)
    anywhere = (width * rng.random(count) ** 3 + _DRIFT * size * when) % width
    what = np.where(rng.random(count) < _WITHIN_TASTE, near, anywhere).astype(int)
    what[rng.choice(cut, width, replace=False)] = np.arange(width)
    # An id says nothing of an item's group or its popularity.
    log = pd.DataFrame({"user": who, "item": rng.permutation(width)[what]})
    log["time"] = 1_700_000_000 + (_YEAR * when).astype(int)
    log[:cut].to_csv(Path(folder, "train.csv"), index=False)
    tested = rng.permutation(np.unique(who[cut:]))[:_TESTED_USERS]
    log[cut:][np.isin(who[cut:], tested)].to_csv(Path(folder, "test.csv"), index=False)
    return {}


def brevity(model: str) -> dict[str, Any]:
    return {} if model == "auto" else {"epochs": 1, "validation": 0}


def whole_job(folder: str, model: str) -> Figures:
    """Reads, fits for one epoch or as `auto` sees fit, saves, loads, evaluates and recommends."""
    figures, marks, out = dict[str, float](), list[tuple[int, float]](), Path(folder, "model")
    figures["read"], data = timed(lambda: jaxrec.read(Path(folder, "train.csv")))
    figures["fit"], fitted = timed(
        lambda: jaxrec.fit(
            data,
            model,
            **brevity(model),
            progress=False,
            callback=lambda step, _: marks.append((step, time.perf_counter())),
        )
    )
    if len(marks) > 1 and model != "auto":  # The first call compiles.
        steps, seconds = np.diff(marks, axis=0).sum(axis=0)
        figures["a step"] = seconds / steps
    figures["save"], _ = timed(lambda: fitted.save(out))
    data = fitted = None
    figures["load"], loaded = timed(lambda: jaxrec.load(out))
    figures["evaluate"], scores = timed(lambda: loaded.evaluate(Path(folder, "test.csv")))
    users = np.random.default_rng(0).permutation(loaded.user_ids.values)[:_BULK_USERS].tolist()
    loaded.recommend(users[:1000])
    figures["lists a second"] = len(users) / timed(lambda: loaded.recommend(users))[0]
    figures["one list, ms"] = typical(lambda n: loaded.recommend_one(users[n % len(users)]), 200)
    figures["NDCG@10"] = scores["ndcg@10"]
    if loaded.index_recall:
        exact = loaded.with_index(1).evaluate(Path(folder, "test.csv"))
        figures["with no index"] = exact["ndcg@10"]
    return figures


if __name__ == "__main__":
    out, job, *arguments = sys.argv[1:]
    report(make_log(*arguments) if job == "make_log" else whole_job(*arguments), out)
