"""Predicting later events: the default model beside the simple lists, on five public logs.

python -m experiments.future --data=DATA --out=results/future

A row that has been measured is kept in --out, so a stopped run carries on.
"""

import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from absl import flags

import jaxrec
from experiments import binary
from experiments.logs import beauty, imdb, movielens, retail
from experiments.tables import interval, markdown
from jaxrec.errors import unknown

_log = logging.getLogger("jaxrec.experiments")


class Case(NamedTuple):
    events: Callable[[Path], pd.DataFrame]
    protocol: Literal["time", "last"] = "time"
    has_repeats: bool = False


CASES = {
    "imdb": Case(imdb),
    "retail": Case(retail, has_repeats=True),
    "beauty": Case(beauty),
    "ml1m": Case(movielens),
    "beauty-last": Case(beauty, "last"),
    "ml1m-last": Case(movielens, "last"),
}
_CASES = flags.DEFINE_list("cases", list(CASES), "those to run")
_MODELS = flags.DEFINE_list(
    "models", "popular,trending,buy_again,ease,sequence_vae,auto", "those to fit"
)


def main() -> None:
    if strangers := set(_CASES.value) - set(CASES):
        raise unknown("case", min(strangers), CASES)
    rows: dict[str, dict[str, str]] = {}
    for name in _CASES.value:
        for model in _MODELS.value:
            if model == "buy_again" and not CASES[name].has_repeats:
                continue
            result = binary.kept(f"{name}-{model}", partial(measured, name, model))
            for suffix, ndcg in result["ndcg"].items():
                row = rows.setdefault(name + suffix, {"Users": str(len(ndcg))})
                row[f"`{model}`"] = interval(pd.Series(ndcg), 4)
                row |= {"`auto`'s fit": f"{result['seconds']:.0f} s"} if model == "auto" else {}
    header = ["Users", *(f"`{model}`" for model in _MODELS.value)]
    if "auto" in _MODELS.value:
        header.append("`auto`'s fit")
    lines = [[name, *(row.get(column, "") for column in header)] for name, row in rows.items()]
    binary.publish([markdown("NDCG@10 on later events", ["Case", *header], lines)])


def measured(name: str, model: str) -> dict[str, Any]:
    """Each test user's NDCG@10, without and perhaps with repeats, from one fit."""
    case = CASES[name]
    data = jaxrec.read(case.events(Path(binary.DATA.value)))
    train = jaxrec.split(data, case.protocol).train
    started = time.monotonic()
    fitted = jaxrec.fit(train, model, progress=False, **tuned(train, model))
    result: dict[str, Any] = {"seconds": time.monotonic() - started, "ndcg": {}}
    for suffix, allow_seen in [("", False), (", with repeats", True)][: 1 + case.has_repeats]:
        test = jaxrec.split(data, case.protocol, allow_seen=allow_seen).test
        scores = fitted.evaluate_by_user(test, allow_seen=allow_seen)["ndcg@10"]
        result["ndcg"][suffix] = scores.tolist()
        _log.info(f"{name}{suffix}: {model} scores {scores.mean():.4f}.")
    return result


def tuned(train: jaxrec.Interactions, model: str) -> dict[str, Any]:
    """`ease` has its penalty searched. The simple lists and `auto` tune themselves."""
    return jaxrec.tune(train, model, trials=4).best.options if model == "ease" else {}


if __name__ == "__main__":
    binary.start(main)
