"""What the papers' binaries share: tuning, fitting and scoring a table's rows, and resuming.

Every finished tuning and fit is kept under a name made from all that it depends on. A stopped run
therefore carries on, and several processes may share one folder by taking different --rows.
"""

import dataclasses
import hashlib
import json
import logging
import platform
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jax
import pandas as pd
from absl import flags

import jaxrec
from experiments.binary import DATA, OUT, write
from jaxrec.errors import unknown

_ROWS = flags.DEFINE_list("rows", None, "the rows to run; all by default, and none if empty")
SEEDS = flags.DEFINE_integer("seeds", 3, "fits of each model, on the one split", lower_bound=1)
_SLOW = flags.DEFINE_float("slow", 120, "a row whose fit takes more seconds gets one seed")
_QUICK = flags.DEFINE_bool("quick", False, "one trial, one seed and one epoch, as a check")

_log = logging.getLogger("jaxrec.experiments")
_PACKAGES = "jaxrec", "jax", "jaxlib", "flax", "optax", "numpy", "scipy"

PLAIN_TRAINING = {
    "averaging": 0,
    "kl_by_length": False,
    "user_share": 0.5,
    "learning_rate": 0.002,
    "patience": 5,
}
"""Our JoVA without the additions that the models it is set beside also lack."""
PAPER_JOVA = {
    "preset": "paper",
    "popularity_bias": True,  # Without it the model can stall.
    # It peaks within a few hundred slow steps and then overfits.
    "validate_every": 20,
    "patience": 2,
}


class Row(NamedTuple):
    model: str
    options: Mapping[str, Any] = {}
    """These are fixed, and the rest of the model's search space is tuned."""
    tuned: bool = True
    """If not, validation chooses only how long to train."""


class Result(NamedTuple):
    scores: pd.DataFrame
    """A row for each user: their mean over the seeds."""
    records: list[dict[str, Any]]
    """What each seed's JSON file holds."""


@dataclasses.dataclass(frozen=True)
class Experiment:
    split: jaxrec.Split
    score: Callable[[jaxrec.Recommender], pd.DataFrame]
    """Each test user's metrics."""
    budget: float = 0
    """Seconds of tuning for each row."""
    priors: Callable[[str, int], Mapping[str, Any]] = lambda name, seed: {}
    """More arguments for `fit`, for a row's name and a seed."""

    def run(self, rows: Mapping[str, Row]) -> dict[str, Result]:
        """Runs what is asked for and not yet done, and returns every row that is finished."""
        asked = list(rows) if _ROWS.value is None else _ROWS.value
        for name in set(asked) - set(rows):
            raise unknown("row", name, rows)
        Path(OUT.value, "runs").mkdir(parents=True, exist_ok=True)
        checksum, results = self._checksum(), {}
        for name in dict.fromkeys([*asked, *rows]):
            try:
                if result := self._row(name, rows[name], checksum, name in asked):
                    results[name] = result
            except jaxrec.InputError as error:
                _log.warning(f"{name} was left out. {error}")
        if not results:
            raise jaxrec.InputError("No row has a result.")
        everything = {name: results[name].records for name in rows if name in results}
        write("results.json", json.dumps(everything, indent=1))
        return {name: results[name] for name in everything}

    def _row(self, name: str, row: Row, checksum: str, asked: bool) -> Result | None:
        if "sampled_items" in jaxrec.MODELS[row.model].declarations:  # As in both papers.
            row = row._replace(options={"sampled_items": 0, **row.options})
        config = jaxrec.configure(row.model, row.options)
        depends = [repr(config), row.tuned and self.budget, checksum, _QUICK.value]
        stem = f"runs/{name}-{hashlib.sha256(json.dumps(depends).encode()).hexdigest()[:12]}"
        tuning_file, records, scores = Path(OUT.value, f"{stem}.json"), [], []
        if asked and not tuning_file.exists():
            write(f"{stem}.json", json.dumps(self._tune(row), indent=1))
        for seed in range(1 if _QUICK.value or config.deterministic else SEEDS.value):
            file = Path(OUT.value, f"{stem}-{seed}.json")
            if not file.exists():
                if not asked:
                    return None
                fitted, record = self._fit(name, row, json.loads(tuning_file.read_text()), seed)
                by_user = self.score(fitted)
                by_user.to_parquet(file.with_suffix(".parquet"))
                record |= {
                    "data_sha256": checksum,
                    "scores": by_user.mean().astype(float).to_dict(),
                }
                write(f"{stem}-{seed}.json", json.dumps(record, indent=1))
            records.append(json.loads(file.read_text()))
            scores.append(pd.read_parquet(file.with_suffix(".parquet")))
            if records[0]["seconds"] > _SLOW.value:
                break
        return Result(sum(scores) / len(scores), records)

    def _tune(self, row: Row) -> dict[str, Any]:
        if not row.tuned:
            return {"options": dict(row.options), "steps": None, "trials": []}
        started = time.monotonic()
        tuning = jaxrec.tune(
            self.split.train,
            row.model,
            trials=1 if _QUICK.value else 30,
            budget=self.budget,
            epochs=1 if _QUICK.value else None,
            validation=self.split.validation,
            **row.options,
        )
        trials = [t._replace(score=max(t.score, 0))._asdict() for t in tuning.trials]
        return tuning.best._asdict() | {"trials": trials, "seconds": time.monotonic() - started}

    def _fit(
        self, name: str, row: Row, tuning: dict[str, Any], seed: int
    ) -> tuple[jaxrec.Recommender, dict[str, Any]]:
        started = time.monotonic()
        fitted = jaxrec.fit(
            self.split.train,
            row.model,
            seed=seed,
            steps=tuning["steps"],
            epochs=1 if _QUICK.value and not tuning["steps"] else None,
            validation=self.split.validation,
            progress=False,
            **tuning["options"],
            **self.priors(name, seed),
        )
        return fitted, {
            "model": row.model,
            "settings": dataclasses.asdict(fitted.model),
            "steps": fitted.training.steps,
            "seed": seed,
            "seconds": round(time.monotonic() - started, 1),
            "device": jax.devices()[0].device_kind,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
            "data": DATA.value,
            "tuning": tuning,
        }

    def _checksum(self) -> str:
        """Of the split's ids, likes and texts, so that the file's format makes no difference."""
        train, validation, test, history = self.split
        held = validation if isinstance(validation, tuple) else ()
        digest = hashlib.sha256(b"" if held else str(validation).encode())
        for part in (train, *held, test, history):
            if part is not None:
                table = pair_ids(part).assign(liked=part.liked, text=part.texts)
                digest.update(table.to_csv(index=False).encode())
        return digest.hexdigest()


def pair_ids(data: jaxrec.Interactions) -> pd.DataFrame:
    """The `user` and the `item` of each pair, as text."""
    return pd.DataFrame(
        {
            "user": data.user_ids.values.astype(str)[data.users],
            "item": data.item_ids.values.astype(str)[data.items],
        }
    )
