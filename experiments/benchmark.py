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
_EPOCHS = flags.DEFINE_integer("epochs", 10, "for which each VAE trains", lower_bound=1)
_ROUNDS = flags.DEFINE_integer("rounds", 3, "turns that each side takes", lower_bound=1)
_PARTS = flags.DEFINE_multi_enum("parts", ["vae", "ease", "als"], ["vae", "ease", "als"], "to run")

_log = logging.getLogger("jaxrec.experiments")
_TO_MATCH = "to reach the peer's NDCG"
_RACES = {
    "vae": ("`mult_vae`", "Cornac"),
    "ease": ("`ease`", "Cornac"),
    "als": ("`ials`", "implicit"),
}


def main() -> None:
    split = jaxrec.split(binary.DATA.value, test=_TEST.value)
    races = pd.concat([race(case, split) for case in _PARTS.value])
    device = f"Measured on: {jax.devices()[0].device_kind}, with jax {jax.__version__}."
    binary.publish([device, tables.of_figures("Beside the peers", races)])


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
        _add_time_to_match([each[-1] for each in rounds.values()], split)
    table = pd.DataFrame({side: pd.DataFrame(each).median() for side, each in rounds.items()})
    model, peer = _RACES[case]
    if "peer" in table:
        table["peer / jaxrec"] = table["peer"] / table["jaxrec"]
    return table.rename(lambda figure: f"{model} and {peer}: {figure}")


def _add_time_to_match(sides: list[dict[str, Any]], split: jaxrec.Split) -> None:
    """The seconds of our shortest fit that ranks as well as the peer's, with its compilation."""
    ours, peer = sides[0], sides[-1]
    for seconds, lists in ours.pop("shorter fits", ()):
        if quality(np.array(lists), split) >= peer[f"NDCG@{K}"]:
            peer[_TO_MATCH], ours[_TO_MATCH] = peer["epoch"] * _EPOCHS.value, seconds
            return


def measure(case: str, likes: sparse.csr_array, module: str, python: str) -> dict[str, Any]:
    _log.info(f"Timing {case}, {module}.")
    with tempfile.TemporaryDirectory() as folder:
        matrix, out = Path(folder, "likes.npz"), Path(folder, "figures.json")
        sparse.save_npz(matrix, sparse.csr_matrix(likes))
        command = [python, "-m", f"experiments.timed.{module}", case, str(matrix), str(out)]
        command.append(str(_EPOCHS.value))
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


if __name__ == "__main__":
    binary.start(main)
