"""What both sides share. It needs only NumPy and SciPy, so it runs in the peers' environment."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

VAE = {"hidden": 600, "latent": 300, "batch_size": 500}
EASE_PENALTY = 300
ALS = {"latent": 256, "regularization": 120, "confidence": 20}
LISTED_USERS = 1000
K = 10

Figures = dict[str, Any]
"""Seconds by name. `lists`, `[users, K]` item numbers, is scored by the benchmark."""


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def typical(work: Callable[[int], Any], calls: int = 1000) -> float:
    """The median milliseconds of `work(0)`, `work(1)` and so on."""
    return 1000 * float(np.median([timed(partial(work, n))[0] for n in range(calls)]))


def serve(cases: Mapping[str, Callable[[sparse.csr_matrix, int], Figures]]) -> None:
    """Runs the case that the command line names, and writes its figures as JSON."""
    case, likes, out, epochs = sys.argv[1:]
    figures = cases[case](sparse.csr_matrix(sparse.load_npz(likes)), int(epochs))
    report(figures, out)


def report(figures: Figures, out: str) -> None:
    """Writes the figures, with this process's peak memory."""
    # Not `getrusage`, which would count the memory of the process that started this one.
    status = Path("/proc/self/status").read_text()
    figures["GiB"] = int(status.split("VmHWM:")[1].split()[0]) / 2**20
    Path(out).write_text(json.dumps(figures, default=np.ndarray.tolist))
