"""Our speed and memory beside Cornac's and implicit's, in one run. It needs Linux.

python -m experiments.benchmark --data=jova-yelp --test=jova-yelp-test --peers=PYTHON --out=DIR
"""

import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from absl import flags
from scipy import sparse

import jaxrec
from experiments import binary, tables
from experiments.timed.harness import K
from jaxrec.metrics import ndcg

_TEST = flags.DEFINE_string("test", None, "a test file or name; else a tenth is held out")
_PEERS = flags.DEFINE_string("peers", None, "a Python that has experiments/timed/peers.txt")
_LARGE = flags.DEFINE_string("large", None, "more data, on which to measure the VAEs' memory")
_ROUNDS = flags.DEFINE_integer("rounds", 3, "turns that each side takes", lower_bound=1)
_PARTS = flags.DEFINE_multi_enum(
    "parts",
    ["vae", "ease", "als", "jova", "users"],
    ["vae", "ease", "als", "jova", "users"],
    "to run",
)

_log = logging.getLogger("jaxrec.experiments")
_RACES = {
    "vae": ("`mult_vae`", "Cornac"),
    "ease": ("`ease`", "Cornac"),
    "als": ("`ials`", "implicit"),
}


def main() -> None:
    split = jaxrec.split(binary.DATA.value, test=_TEST.value)
    likes, parts = split.train.likes, _PARTS.value
    report = [f"Measured on: {jax.devices()[0].device_kind}, with jax {jax.__version__}."]
    if races := [race(case, split) for case in _RACES if case in parts]:
        report.append(_markdown("Beside the peers", pd.concat(races)))
    if "jova" in parts:
        cases = {"Defaults": "jova", "Dense blocks of 1,500 x 1,500": "plain jova"}
        table = pd.DataFrame({name: measure(case, likes) for name, case in cases.items()}).T
        table["ratio"] = table.seconds / table.seconds.iloc[-1]
        report.append(_markdown("`jova_hinge`, to its best validation score", table))
    if "users" in parts:
        sizes = {f"{n * likes.shape[0]:,} users": sparse.vstack([likes] * n) for n in (1, 10)}
        table = pd.DataFrame({name: measure("epoch", rows) for name, rows in sizes.items()}).T
        table["ratio"] = table.epoch / table.epoch.iloc[0]
        report.append(_markdown("`mult_vae`, with each user copied", table))
    if _LARGE.value:
        large = jaxrec.read(_LARGE.value).likes
        table = pd.DataFrame({name: measure(name, large) for name in ("mult_vae", "jova_hinge")}).T
        report.append(_markdown("A whole fit of one epoch, on the large data", table))
    binary.publish(report)


def race(case: str, split: jaxrec.Split) -> pd.DataFrame:
    """The medians of each side's figures. They take turns, so both meet the same machine."""
    sides = {"jaxrec": ("ours", sys.executable)} | (
        {"peer": ("peers", _PEERS.value)} if _PEERS.value else {}
    )
    rounds: dict[str, list[dict[str, Any]]] = {side: [] for side in sides}
    for _ in range(_ROUNDS.value):
        for side, contestant in sides.items():
            figures = measure(case, split.train.likes, *contestant)
            if lists := figures.pop("lists", None):
                figures[f"NDCG@{K}"] = quality(np.array(lists), split)
            rounds[side].append(figures)
    table = pd.DataFrame({side: pd.DataFrame(each).median() for side, each in rounds.items()})
    model, peer = _RACES[case]
    if "peer" in table:
        table["peer / jaxrec"] = table["peer"] / table["jaxrec"]
    return table.rename(lambda figure: f"{model} and {peer}: {figure}")


def measure(
    case: str, likes: sparse.csr_array, module: str = "ours", python: str = sys.executable
) -> dict[str, Any]:
    _log.info(f"Timing {case}, {module}.")
    with tempfile.TemporaryDirectory() as folder:
        matrix, out = Path(folder, "likes.npz"), Path(folder, "figures.json")
        sparse.save_npz(matrix, sparse.csr_matrix(likes))
        command = [python, "-m", f"experiments.timed.{module}", case, str(matrix), str(out)]
        if (run := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise jaxrec.InputError(f"{case} failed in {python}: {run.stderr[-1000:]}")
        return json.loads(out.read_text())


def quality(lists: np.ndarray, split: jaxrec.Split) -> float:
    """The NDCG of either side's lists, by one rule."""
    train, test = split.train, split.test
    users = train.user_ids.find(test.user_ids.values)
    scored = np.flatnonzero((users >= 0) & (np.diff(test.likes.indptr) > 0))
    items = np.append(test.item_ids.find(train.item_ids.values), -1)[lists[users[scored]]]
    hits = (test.likes[scored[:, None], items].toarray() != 0) & (items >= 0)
    return float(ndcg(hits, np.diff(test.likes.indptr)[scored], K).mean())


def _markdown(title: str, table: pd.DataFrame) -> str:
    cells = table.map(lambda value: "" if np.isnan(value) else f"{value:.4g}")
    return tables.markdown(title, ["", *table.columns], cells.itertuples())


if __name__ == "__main__":
    binary.start(main)
