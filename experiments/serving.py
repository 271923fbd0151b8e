"""How fast a saved model answers: in Python, through an index, over HTTP and from a cold command.

python -m experiments.serving --model=DIR --out=results/serving

It starts its own server on the loopback, with a copy of the folder, and sends a bounded number of
requests. It needs Linux and the extra `serve`.
"""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from absl import flags

import jaxrec
from experiments import binary, tables
from experiments.timed.harness import timed, typical

_MODEL = flags.DEFINE_string("model", None, "a model folder", required=True)
_PARTS = flags.DEFINE_list("parts", "python,http,cold", "of python, index, http and cold")
_REQUESTS = flags.DEFINE_integer("requests", 10_000, "in the long run over HTTP", 20, 100_000)
_CLIENTS, _PATIENCE = 16, 120
_JAXREC = sys.executable, "-m", "jaxrec"


class Server(NamedTuple):
    port: int
    process: int
    log: Path

    def memory(self) -> float:
        status = Path(f"/proc/{self.process}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def compilations(self) -> int:
        return self.log.read_text().count("Finished XLA compilation")

    def ask(self, bodies: list[dict[str, Any]]) -> tuple[np.ndarray, int]:
        """One client's milliseconds for each request, and how many failed."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=_PATIENCE)
        times, failures = [], 0
        for body in bodies:
            started, headers = time.perf_counter(), {"Content-Type": "application/json"}
            connection.request("POST", "/recommend", json.dumps(body).encode(), headers)
            (answer := connection.getresponse()).read()
            times.append(1000 * (time.perf_counter() - started))
            failures += answer.status != 200
        return np.array(times), failures


def main() -> None:
    model, parts = (
        jaxrec.load(_MODEL.value),
        {"python": in_python, "index": indexed, "http": over_http, "cold": cold},
    )
    figures = {name: value for part in _PARTS.value for name, value in parts[part](model).items()}
    binary.publish([tables.of_figures(repr(model)[1:-1], pd.DataFrame({"Measured": figures}))])


def in_python(model: jaxrec.Recommender) -> dict[str, float]:
    users, items = model.user_ids.listed, model.item_ids.listed
    return {
        "A known user's list, ms": typical(lambda n: model.recommend_one(users[n % len(users)])),
        "A visitor's with 8 likes, ms": typical(
            lambda n: model.recommend_one(items=items[n : n + 8])
        ),
        "Every item's neighbours, s": timed(model.similar)[0],
    }


def indexed(model: jaxrec.Recommender) -> dict[str, float]:
    (seconds, quick), model = timed(model.with_index), model.with_index(1)
    users = np.random.default_rng(1).choice(model.user_ids.values, 300).tolist()
    exact, found = ([dict(each.recommend_one(user)) for user in users] for each in (model, quick))
    return {
        "Building the index, s": seconds,
        "Its own measure of recall": quick.index_recall or 0,
        "Recall for other users": float(
            np.mean([len(a.keys() & b) / len(a) for a, b in zip(exact, found, strict=True)])
        ),
        "An exact list, ms": typical(lambda n: model.recommend_one(users[n]), len(users)),
        "An indexed list, ms": typical(lambda n: quick.recommend_one(users[n]), len(users)),
    }


def cold(model: jaxrec.Recommender) -> dict[str, float]:
    command = [*_JAXREC, "recommend", _MODEL.value, f"--user={model.user_ids.listed[0]}"]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"XDG_CACHE_HOME": cache}
        run = partial(subprocess.run, command, env=env, check=True, capture_output=True)
        first, *later = (timed(run)[0] for _ in range(4))
    return {"The first cold command, s": first, "Later ones, s": float(np.median(later))}


def over_http(model: jaxrec.Recommender) -> dict[str, float]:
    bodies = varied_requests(model, count := _REQUESTS.value)
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(folder := shutil.copytree(_MODEL.value, Path(scratch, "model"))) as server,
    ):
        compiled = server.compilations()
        server.ask(bodies[: count // 10])
        memory = server.memory()
        times, failures = server.ask(bodies)
        figures = {
            "One client's median, ms": float(np.median(times)),
            "Its 99th percentile, ms": float(np.quantile(times, 0.99)),
            "Growth in memory, MiB": server.memory() - memory,
            "Compilations after the warm-up": server.compilations() - compiled,
        }
        with ThreadPoolExecutor(_CLIENTS) as pool:
            shares = [bodies[n : count // 2 : _CLIENTS] for n in range(_CLIENTS)]
            seconds, results = timed(lambda: list(pool.map(server.ask, shares)))
        figures[f"Requests a second from {_CLIENTS} clients"] = count // 2 / seconds
        failures += sum(failed for _, failed in results)
        model.save(folder)
        during, deadline = list[float](), time.monotonic() + _PATIENCE
        while "Now serving" not in server.log.read_text():
            if time.monotonic() > deadline:
                raise jaxrec.InputError("The server never took up the new model.")
            times, failed = server.ask(bodies[:20])
            during, failures = [*during, *times], failures + failed
        return figures | {
            "The slowest during a swap, ms": max(during),
            "Failed requests": failures + server.ask(bodies[:20])[1],
        }


def varied_requests(model: jaxrec.Recommender, count: int) -> list[dict[str, Any]]:
    """Known users, and visitors with up to 200 likes, with several lengths of list and filters."""
    rng, users, items = np.random.default_rng(0), model.user_ids.listed, model.item_ids.listed

    def some_items(most: int) -> list[Any]:
        return [items[n] for n in rng.integers(len(items), size=int(most ** rng.random()))]

    return [
        ({"user": users[rng.integers(len(users))]} if n % 2 else {"items": some_items(200)})
        | {"k": int(rng.integers(1, 50))}
        | ({"exclude": some_items(20)} if n % 3 == 0 else {})
        for n in range(count)
    ]


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[Server]:
    log, env = folder.with_name("log"), os.environ | {"JAX_LOG_COMPILES": "1"}
    env.pop("JAXREC_TOKEN", None)
    command, deadline = [*_JAXREC, "serve", str(folder), "--port=0"], time.monotonic() + _PATIENCE
    with log.open("w") as file, subprocess.Popen(command, stderr=file, env=env) as process:
        try:
            while not (address := re.search(r"http://127.0.0.1:(\d+)/", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise jaxrec.InputError(f"The server did not start: {log.read_text()[-500:]}")
                time.sleep(0.1)
            yield Server(int(address[1]), process.pid, log)
        finally:
            process.terminate()


if __name__ == "__main__":
    binary.start(main, needs_data=False)
