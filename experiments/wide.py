"""Times every stage of every model on synthetic logs of several sizes. It needs Linux.

python -m experiments.wide --out=DIR [--sizes=USERSxITEMSxEVENTS,...] [--models=ials,...]
"""

import json
import logging
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, tables
from experiments.timed.harness import Figures, timed
from experiments.timed.jobs import brevity

_SIZES = flags.DEFINE_list(
    "sizes", "1000x1000x20000,10000x10000x200000,100000x100000x2000000", "of the logs"
)
_MODELS = flags.DEFINE_list("models", None, "those to time; all that need no text by default")
_COLD = flags.DEFINE_bool("cold", True, "whether to time the command line too")
_NEED_TEXT = "vae_hprior", "vae_tr", "text_knn"

_log = logging.getLogger("jaxrec.experiments")


def main() -> None:
    binary.publish(report())


def report() -> list[str]:
    """A table of seconds for each size."""
    models = _MODELS.value or [name for name in jaxrec.MODELS if name not in _NEED_TEXT]
    parts = []
    for size in _SIZES.value:
        if len(counts := size.split("x")) != 3 or not all(map(str.isdigit, counts)):
            raise jaxrec.InputError(f"A size is USERSxITEMSxEVENTS, not {size!r}.")
        with tempfile.TemporaryDirectory() as folder:
            _job(folder, "make_log", *counts)
            rows, refusals = {}, []
            for model in models:
                _log.info(f"Timing {model} on {size}.")
                try:
                    rows[model] = _job(folder, "whole_job", model) | _cold(folder, model)
                except jaxrec.InputError as error:
                    refusals.append(f"`{model}` did not run: {error}")
        title = "Seconds for {:,} users, {:,} items and {:,} synthetic events".format(
            *map(int, counts)
        )
        parts += [tables.of_figures(title, pd.DataFrame(rows).T), *refusals]
    return parts


def _job(folder: str, job: str, *arguments: str) -> Figures:
    out = Path(folder, "figures.json")
    _python("experiments.timed.jobs", str(out), job, folder, *arguments)
    return json.loads(out.read_text())


def _cold(folder: str, model: str) -> Figures:
    out = f"{folder}/model"
    commands = {
        "fit": [
            f"{folder}/train.csv",
            f"--model={model}",
            *(f"--{name}={value}" for name, value in brevity(model).items()),
            f"--out={out}",
        ],
        "evaluate": [out, f"{folder}/test.csv"],
        "recommend": [out, "--user=0"],
        "recommend --all": [out, f"--out={folder}/lists.parquet"],
    }
    return {
        f"`jaxrec {name}`": timed(partial(_python, "jaxrec", *name.split(), *arguments))[0]
        for name, arguments in commands.items()
        if _COLD.value
    }


def _python(module: str, *arguments: str) -> None:
    run = subprocess.run([sys.executable, "-m", module, *arguments], capture_output=True, text=True)
    if run.returncode:
        raise jaxrec.InputError(
            run.stderr.strip().rpartition("\n")[2] or f"status {run.returncode}"
        )


if __name__ == "__main__":
    binary.start(main, needs_data=False)
