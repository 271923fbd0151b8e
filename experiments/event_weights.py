"""What the weights of views, carts and purchases do for predicting purchases, in a backtest.

python -m experiments.event_weights --data=DATA/retailrocket-events.csv.gz --out=results/weights
"""

import pandas as pd
from absl import flags

import jaxrec
from experiments import binary
from experiments.tables import interval, markdown

_MODELS = flags.DEFINE_list("models", "item_knn,ials", "those to fit with and without weights")
_WINDOWS = flags.DEFINE_integer("windows", 3, "how many tenths of the log to test on")
_PURCHASE = 5


def main() -> None:
    rows = []
    for allow_seen in (False, True):
        splits = jaxrec.backtests(binary.DATA.value, windows=_WINDOWS.value, allow_seen=allow_seen)
        for model in _MODELS.value:
            plain, weighted = (
                purchases_found(model, power, splits, allow_seen) for power in (0, 0.5)
            )
            lists = "All items" if allow_seen else "Unseen items"
            scores = interval(plain, 4), interval(weighted, 4), interval(weighted - plain, 4, "+")
            rows.append([lists, f"`{model}`", len(plain), *scores])
    header = ["Lists", "Model", "Buyers", "Without weights", "With weights", "Paired gain"]
    binary.publish([markdown("NDCG@10 on purchases", header, rows)])


def purchases_found(
    model: str, power: float, splits: list[jaxrec.Split], allow_seen: bool
) -> pd.Series:
    """Each buyer's mean NDCG@10 over the windows."""
    scores = []
    for train, _, test, _ in splits:
        if test.events.weights is None:
            raise jaxrec.InputError("The data has no kinds of event.")
        fitted = jaxrec.fit(train, model, weight_power=power, progress=False)
        purchases = test.with_events(test.events.weights >= _PURCHASE)
        scores.append(fitted.evaluate_by_user(purchases, allow_seen=allow_seen)["ndcg@10"])
    return pd.concat(scores).groupby(level=0).mean()


if __name__ == "__main__":
    binary.start(main)
