"""Times `jaxrec.read` on a large CSV file, beside pyarrow reading it and numbering its ids.

python -m experiments.reading --out=DIR [--events=20000000]
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from absl import flags
from pyarrow import compute, csv

import jaxrec
from experiments import binary, tables
from experiments.timed.harness import timed

_EVENTS = flags.DEFINE_integer("events", 20_000_000, "of each synthetic log")
_REPEATS = flags.DEFINE_integer("repeats", 3, "of each timing, of which the least counts")
_EVENTS_PER_ID, _START, _YEAR = 20, 1_700_000_000, 31_536_000


def main() -> None:
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, log in _logs(_EVENTS.value).items():
            with path.open("wb") as file:  # Arrow would quote the header.
                file.write(f"{','.join(log)}\n".encode())
                csv.write_csv(
                    pa.table(log),
                    file,
                    csv.WriteOptions(include_header=False, quoting_style="none"),
                )
            ways = partial(_with_pyarrow, path), partial(jaxrec.read, path)
            theirs, ours = np.min([[timed(w)[0] for w in ways] for _ in range(_REPEATS.value)], 0)
            rows[name] = {"pyarrow": theirs, "jaxrec": ours, "ratio": ours / theirs}
    title = f"Seconds to read {_EVENTS.value:,} synthetic rows"
    binary.publish([tables.of_figures(title, pd.DataFrame(rows).T)])


def _with_pyarrow(path: Path) -> list[pa.ChunkedArray]:
    table = csv.read_csv(path)
    return [table[name].dictionary_encode() for name in ("user", "item")]


def _logs(rows: int) -> dict[str, dict[str, pa.Array]]:
    rng, ids = np.random.default_rng(0), rows // _EVENTS_PER_ID
    numbers = {
        name: pa.array((ids * rng.random(rows) ** skew).astype(int))
        for name, skew in [("user", 1.5), ("item", 3)]
    }
    texts = {
        name: compute.binary_join_element_wise(name[0], column.cast(pa.string()), "")
        for name, column in numbers.items()
    }
    seconds, stars = _START + rng.integers(_YEAR, size=rows), rng.integers(1, 6, rows)
    return {
        "Integer ids": numbers,
        "Text ids": texts,
        "Integer ids, stars, shuffled seconds": numbers | {"rating": stars, "timestamp": seconds},
        "Text ids, dates in order": texts | {"date": np.sort(seconds).astype("M8[s]")},
    }


if __name__ == "__main__":
    binary.start(main, needs_data=False)
