"""New items: ranking only items that have no event, and what a table does to ordinary lists.

python -m experiments.cold_start --data=DATA --out=results/cold_start

A row that has been measured is kept in --out, so a stopped run carries on.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, logs
from experiments.tables import interval, markdown

Parts = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]
"""The training events, the test events and the item table."""


def citeulike(folder: Path) -> Parts:
    train, test, items = (
        pd.read_parquet(folder / "citeulike-t" / f"{name}.parquet")
        for name in ("train", "test", "items")
    )
    return train, test, items


def beauty(folder: Path) -> Parts:
    events = logs.beauty(folder)[["user", "item"]]
    return events[events.item % 5 > 0], events[events.item % 5 == 0], logs.beauty_titles(folder)


def noise(data: jaxrec.Interactions) -> pd.DataFrame:
    """A table of random words, categories and prices."""
    rng, items = np.random.default_rng(0), data.item_ids.values
    words = [" ".join(f"w{n}" for n in rng.integers(500, size=6)) for _ in items]
    categories, prices = rng.choice(list("abcdefghij"), len(items)), rng.random(len(items))
    return pd.DataFrame({"item": items, "text": words, "category": categories, "price": prices})


NEW_ITEMS: dict[str, Callable[[Path], Parts]] = {"citeulike-t": citeulike, "beauty": beauty}
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "plain ridge": ("feature_ridge", {"spread": 0, "evenness": 0}),
    "feature_ridge": ("feature_ridge", {}),
    "vae_hprior": ("vae_hprior", {}),
    "jova_hinge": ("jova_hinge", {}),
    "auto": ("auto", {}),
}
BY_TIME = {"beauty-titles": logs.beauty, "imdb-noise": logs.imdb, "retail-noise": logs.retail}
_CASES = flags.DEFINE_list("cases", [*NEW_ITEMS, *BY_TIME], "those to run")
_MODELS = flags.DEFINE_list("models", list(MODELS), "those that rank new items")


def main() -> None:
    alone, mixed = [], []
    for case in _CASES.value:
        if case in NEW_ITEMS:
            rows = [binary.kept(f"{case}-{m}", partial(new_items, case, m)) for m in _MODELS.value]
            alone.append([case, *(interval(pd.Series(row["ndcg"]), 4) for row in rows)])
        else:
            given, plain = (
                pd.Series(binary.kept(f"{case}-{table}", partial(by_time, case, table))["ndcg"])
                for table in (True, False)
            )
            mixed.append(
                [case, interval(plain, 4), interval(given, 4), interval(given - plain, 4, "+")]
            )
    binary.publish(
        [
            markdown("NDCG@10 among new items", ["Data", *_MODELS.value], alone),
            markdown(
                "NDCG@10 of auto by time", ["Data", "No table", "Table", "Paired gain"], mixed
            ),
        ]
    )


def new_items(case: str, label: str) -> dict[str, Any]:
    (train, test, items), (model, options) = NEW_ITEMS[case](Path(binary.DATA.value)), MODELS[label]
    started = time.monotonic()
    fitted = jaxrec.fit(train, model, item_table=items, progress=False, **options)
    seconds = time.monotonic() - started
    ndcg = fitted.evaluate_by_user(test, new_items=True)["ndcg@10"]
    return {"seconds": seconds, "ndcg": ndcg.tolist()}


def by_time(case: str, with_table: bool) -> dict[str, Any]:
    data = jaxrec.read(BY_TIME[case](folder := Path(binary.DATA.value)))
    table = logs.beauty_titles(folder) if case == "beauty-titles" else noise(data)
    train, _, test, _ = jaxrec.split(data, "time")
    fitted = jaxrec.fit(train, item_table=table if with_table else None, progress=False)
    return {"ndcg": fitted.evaluate_by_user(test)["ndcg@10"].tolist()}


if __name__ == "__main__":
    binary.start(main)
