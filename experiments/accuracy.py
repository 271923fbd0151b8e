"""Fits models on public data sets and prints a line of JSON for each fit.

    python -m experiments.accuracy --data=DIR --datasets=imdb --models=jova_hinge,popular

Settings are compared by `validation_ndcg@100`. The test part is read only under `--test`.
"""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import app, flags

import jaxrec
from experiments import datasets

_DATA = flags.DEFINE_string("data", None, "the folder of data sets", required=True)
_DATASETS = flags.DEFINE_list("datasets", datasets.NAMES, "the data sets to run on")
_MODELS = flags.DEFINE_list("models", list(jaxrec.MODELS), "the models to fit")
_SET = flags.DEFINE_multi_string("set", [], "OPTION=VALUE for every model")
_SEED = flags.DEFINE_integer("seed", 0, "the seed of each fit")
_TEST = flags.DEFINE_bool("test", False, "score on the test part too")


def main(_: Sequence[str]) -> None:
    options: dict[str, Any] = dict(setting.split("=", 1) for setting in _SET.value)
    for name in _DATASETS.value:
        train, test = datasets.train_and_test(Path(_DATA.value), name)
        for model in _MODELS.value:
            started = time.monotonic()
            fitted = jaxrec.fit(train, model, seed=_SEED.value, progress=False, **options)
            scores = [point.score for point in fitted.training.curve]
            result = {
                "data": name,
                "model": model,
                "options": options,
                "seed": _SEED.value,
                "steps": fitted.training.steps,
                "seconds": round(time.monotonic() - started),
                "validation_ndcg@100": max(scores, default=None),
            }
            print(json.dumps(result | (fitted.evaluate(test) if _TEST.value else {})), flush=True)


if __name__ == "__main__":
    app.run(main)
