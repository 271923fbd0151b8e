"""The wide benchmark's work in Python. Each job runs in a process of its own."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import jaxrec
from experiments.timed.harness import LISTED_USERS, Figures, report, timed

_ITEMS_PER_TASTE, _WITHIN_TASTE = 200, 0.8


def make_log(folder: str, users: str, items: str, events: str) -> Figures:
    """Writes a synthetic log in which every user and item occurs, and the test rows of a few users.

    A user mostly picks from one group of items. Activity and popularity have long tails.
    """
    rng, (height, width, count) = np.random.default_rng(0), map(int, (users, items, events))
    size = min(_ITEMS_PER_TASTE, width)

    def picks(who: np.ndarray) -> np.ndarray:
        near = who % (width // size) * size + size * rng.random(len(who)) ** 2
        return np.where(
            rng.random(len(who)) < _WITHIN_TASTE, near, width * rng.random(len(who)) ** 3
        )

    def write(name: str, who: np.ndarray, what: np.ndarray) -> None:
        pd.DataFrame({"user": who, "item": what.astype(int)}).to_csv(
            Path(folder, name), index=False
        )

    who = (height * rng.random(count) ** 1.5).astype(int)
    who[-height:] = np.arange(height)
    what = picks(who)
    what[:width] = np.arange(width)
    write("train.csv", who, what)
    tested = np.repeat(rng.permutation(height)[:LISTED_USERS], 5)
    write("test.csv", tested, picks(tested))
    return {}


def whole_job(folder: str, model: str) -> Figures:
    """Reads, fits for one epoch, saves, loads, evaluates and recommends."""
    figures, marks, out = dict[str, float](), list[tuple[int, float]](), Path(folder, "model")
    figures["read"], data = timed(lambda: jaxrec.read(Path(folder, "train.csv")))
    figures["fit"], fitted = timed(
        lambda: jaxrec.fit(
            data,
            model,
            epochs=1,
            validation=0,
            progress=False,
            callback=lambda step, _: marks.append((step, time.perf_counter())),
        )
    )
    if len(marks) > 1:  # The first call compiles.
        steps, seconds = np.diff(marks, axis=0).sum(axis=0)
        figures["a step"] = seconds / steps
    figures["save"], _ = timed(lambda: fitted.save(out))
    data = fitted = None
    figures["load"], loaded = timed(lambda: jaxrec.load(out))
    figures["evaluate"], scores = timed(lambda: loaded.evaluate(Path(folder, "test.csv")))
    users = loaded.user_ids.values[:LISTED_USERS]
    figures["1,000 lists"], _ = timed(lambda: loaded.recommend(users))
    figures["one list"] = min(timed(lambda: loaded.recommend(users[0]))[0] for _ in range(5))
    return figures | {"NDCG@10": scores["ndcg@10"]}


if __name__ == "__main__":
    out, job, *arguments = sys.argv[1:]
    report(make_log(*arguments) if job == "make_log" else whole_job(*arguments), out)
