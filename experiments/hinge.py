"""Whether JoVA's hinge helps, over a wide range of weights, and how much of the gradient it is.

python -m experiments.hinge --data=jova-ml1m --test=jova-ml1m-test --out=results/hinge-ml1m

The paper's network is run at the scale of its authors' released code, and scored on the test part.
Our default network is scored on validation alone, as its weight is chosen from these runs.
"""

from functools import partial
from typing import Any

import jax
import numpy as np
import optax
import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, runner
from experiments.tables import interval, markdown, number

_TEST = flags.DEFINE_string("test", None, "a test file or name; else a tenth is held out")
_RELEASED = flags.DEFINE_list("released", "0,0.001,0.01,0.1,1", "weights for the paper's network")
_OURS = flags.DEFINE_list("ours", "0,0.1,1,10,100", "weights for our default network")
_EPOCHS = flags.DEFINE_integer("epochs", None, "the most passes over the data")


def main() -> None:
    split, tables = jaxrec.split(binary.DATA.value, test=_TEST.value), []
    for title, name, weights, measure in [
        ("The paper's network at the released code's scale", "released", _RELEASED.value, released),
        ("Our default network", "ours", _OURS.value, ours),
    ]:
        runs = {
            weight: [
                binary.kept(f"{name}-{weight}-{seed}", partial(measure, split, float(weight), seed))
                for seed in range(runner.SEEDS.value)
            ]
            for weight in weights
        }
        tables += [table(title, runs)] if runs else []
    binary.publish(tables)


def configured(weight: float, options: dict[str, Any]) -> Any:
    hinge = {"hinge_weight": weight} if weight else {}
    return jaxrec.configure("jova_hinge" if weight else "jova", options | hinge)


def released(split: jaxrec.Split, weight: float, seed: int) -> dict[str, Any]:
    model = configured(weight, runner.PAPER_JOVA | {"loss_scale": "released"})
    fitted = jaxrec.fit(split.train, model, seed=seed, epochs=_EPOCHS.value, progress=False)
    return {
        "validation": max(point.score for point in fitted.training.curve),
        "shares": [hinge_share(model, split, seed), hinge_share(model, split, seed, fitted.state)],
        "ndcg": fitted.evaluate_by_user(split.test)["ndcg@10"].tolist(),
    }


def ours(split: jaxrec.Split, weight: float, seed: int) -> dict[str, Any]:
    model = configured(weight, {})
    best = jaxrec.tune(split.train, model, trials=1, seed=seed, epochs=_EPOCHS.value).best
    return {"validation": best.score, "shares": [hinge_share(model, split, seed)]}


def hinge_share(model: Any, split: jaxrec.Split, seed: int, state: Any = None) -> float:
    """The length of the hinge's gradient on one batch, over that plus the other terms'."""
    data, key = jaxrec.TrainingData(split.train), jax.random.key(seed)
    model = model.sized(data).replace(sampled_items=0)
    params = model.init(key, data) if state is None else model.restore(state)
    batch = next(model.batches(data, np.random.default_rng(seed)))
    hinge, others = _gradient_lengths(model, params, batch, key)
    return float(hinge / (hinge + others))


@jax.jit
def _gradient_lengths(model: Any, params: Any, batch: Any, key: jax.Array) -> list[jax.Array]:
    def total(params: Any, of_hinge: bool) -> Any:
        terms = model.loss(params, batch, key, 0)
        return sum((term for name, term in terms.items() if (name == "hinge") == of_hinge), 0.0)

    return [optax.tree.norm(jax.grad(total)(params, each)) for each in (True, False)]


def table(title: str, runs: dict[str, list[dict[str, Any]]]) -> str:
    """The first weight is the one that the others are set against."""
    by_user = {
        w: pd.DataFrame([r.get("ndcg", []) for r in each]).mean() for w, each in runs.items()
    }
    base, rows = next(iter(by_user.values())), []
    for weight, each in runs.items():
        shares = np.mean([run["shares"] for run in each], axis=0)
        row = [weight, ", then ".join(f"{share:.1%}" for share in shares)]
        row.append(" ".join(number(run["validation"], 4) for run in each))
        if len(ndcg := by_user[weight]):
            row += [interval(ndcg, 4), "" if ndcg is base else interval(ndcg - base, 4, "+")]
        rows.append(row)
    header = [
        "Weight",
        "Share of the gradient",
        "Validation NDCG@100 by seed",
        "Test NDCG@10",
        "Paired gain",
    ]
    return markdown(title, header[: len(rows[0])], rows)


if __name__ == "__main__":
    binary.start(main)
