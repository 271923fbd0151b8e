"""How near an update comes to a whole fit, and in what share of its time.

python -m experiments.updates --data=DATA --out=results/updates

The training rows are those of the split by time. A model is fitted without the latest --share of
them and is given those in one update, and again in ten. Each is set beside a fit to all the rows.
"""

import time
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, logs
from experiments.tables import interval, markdown

LOGS = {"imdb": logs.imdb, "retail": logs.retail, "beauty": logs.beauty}
_CASES = flags.DEFINE_list("cases", list(LOGS), "those to run")
_SHARE = flags.DEFINE_float("share", 0.05, "the share of the training rows that come later")
_NIGHTS = 10


def main() -> None:
    rows = []
    for case in _CASES.value:
        train, _, test, _ = jaxrec.split(LOGS[case](Path(binary.DATA.value)), "time")
        whole = binary.kept(f"{case}-refit", partial(refitted, train, test))
        result = binary.kept(f"{case}-{_SHARE.value}", partial(updated, case, train, test))
        best = pd.Series(whole["ndcg"])
        shares = (
            f"{np.mean(result[name]) / best.mean():.1%}" for name in ("stale", "once", "nightly")
        )
        seconds = f"{result['seconds']:.1f} s of {whole['seconds']:.0f} s"
        rows.append([case, interval(best, 4), *shares, seconds])
    header = ["Log", "Refit", "No update", "One update", "Ten updates", "Time of one"]
    binary.publish([markdown("NDCG@10, and shares of the refit's", header, rows)])


def refitted(train: jaxrec.Interactions, test: jaxrec.Interactions) -> dict[str, Any]:
    started = time.monotonic()
    fitted = jaxrec.fit(train, progress=False)
    seconds = time.monotonic() - started
    return {"seconds": seconds, "ndcg": _ndcg(fitted, train, test)}


def updated(case: str, train: jaxrec.Interactions, test: jaxrec.Interactions) -> dict[str, Any]:
    earlier, later = jaxrec.hold_out_latest(train, _SHARE.value, allow_seen=True)
    if not (folder := Path(binary.OUT.value, f"{case}-{_SHARE.value}-model")).exists():
        jaxrec.fit(earlier.compact(), progress=False).save(folder)
    stale = nightly = jaxrec.load(folder)
    jax.clear_caches()  # As in a new process.
    started = time.monotonic()
    once = stale.update(later.compact())
    seconds = time.monotonic() - started
    times = np.asarray(later.events.times)
    nights = np.searchsorted(np.quantile(times, np.arange(1, _NIGHTS) / _NIGHTS), times)
    for night in np.unique(nights):
        nightly = nightly.update(later.with_events(nights == night).compact())
    models = {"stale": stale, "once": once, "nightly": nightly}
    return {"seconds": seconds} | {name: _ndcg(m, train, test) for name, m in models.items()}


def _ndcg(
    fitted: jaxrec.Recommender, train: jaxrec.Interactions, test: jaxrec.Interactions
) -> list[float]:
    """For the same users whatever the model. One whom it does not know gets a stranger's list."""
    if len(fitted.user_ids) < len(train.user_ids):
        fitted = fitted.update(user_table=pd.DataFrame({"user": train.user_ids.values, "met": 1}))
    return fitted.evaluate_by_user(test)["ndcg@10"].tolist()


if __name__ == "__main__":
    binary.start(main)
