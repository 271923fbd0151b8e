"""One fit of one model in a comparison: how it is scored, and how it is kept for a resumed run."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import pandas as pd

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Model
from jaxrec.base.records import Point
from jaxrec.data.checksums import digest_of
from jaxrec.data.protocols import Split
from jaxrec.data.titles import Titles
from jaxrec.errors import InputError
from jaxrec.evaluation.evaluator import evaluate
from jaxrec.evaluation.tasks import build_task
from jaxrec.io.atomic import replacing
from jaxrec.reporting.lists import ListFacts, Sample
from jaxrec.retrieval.ranker import Ranker
from jaxrec.retrieval.scorer import Scorer, fallback_scores
from jaxrec.side import SideFeatures
from jaxrec.training.fitting import fit_model
from jaxrec.training.run import Run

METRICS = "ndcg", "recall", "map", "mrr", "hit_rate"


class Outcome(NamedTuple):
    by_user: pd.DataFrame
    """Each of `METRICS`, and the number of `likes` in the history, by the text of a user's id."""
    seconds: float
    cold: dict[str, float]
    """The NDCG for `new_users` and among `new_items`, as far as there are any."""
    curve: list[Point]
    lists: ListFacts

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"by_user": self.by_user.to_dict("split")}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        coverage, shares, samples = fields["lists"]
        return cls(
            pd.DataFrame(**fields["by_user"]),
            fields["seconds"],
            fields["cold"],
            list(map(Point._make, fields["curve"])),
            ListFacts(coverage, shares, list(map(Sample._make, samples))),
        )


def outcome_of(
    model: Model, parts: Split, run: Run, k: int, allow_seen: bool, titles: Titles | None
) -> Outcome:
    fit = fit_model(model, parts.train, SideFeatures(), run)
    seconds = run.budget.spent()
    histories = UserHistories.of(parts.train, fit.model, fit.side, run.protocol)
    task, rows = build_task(histories, parts.test, parts.history, allow_seen)
    fallback = fallback_scores(parts.train, run.protocol)
    scorer = Scorer(fit.model, fit.state, jax.random.key(run.seed), fallback)
    ranker, cold = Ranker(scorer, task.queries), {}
    is_new = np.diff(histories.seen.indptr)[task.queries.users] == 0
    if parts.train.user_table and parts.history is None and 0 < is_new.sum() < len(is_new):
        cold["new_users"] = evaluate(ranker, task[np.flatnonzero(is_new)], k).ndcg(k)
        task, rows = task[np.flatnonzero(~is_new)], rows[~is_new]
    # Without their features a model lists new items in any order, and a few fit in any list.
    if fit.side.item_attributes and np.sum(histories.seen.sum(axis=0) == 0) > k:
        with contextlib.suppress(InputError):  # No test like is of a new item.
            among_new, _ = build_task(histories, parts.test, parts.history, new_items=True)
            cold["new_items"] = evaluate(ranker, among_new, k).ndcg(k)
    result, users = evaluate(ranker, task, k), parts.test.user_ids.values[rows].astype(str)
    values = result.by_user(k)
    by_user = pd.DataFrame({name: values[f"{name}@{k}"] for name in METRICS}, users, dtype=float)
    by_user["likes"] = task.queries.history.lengths
    lists = ListFacts.of(result.ranked, task.queries, users, histories, titles)
    return Outcome(by_user, seconds, cold, list(fit.training.curve), lists)


class Store(NamedTuple):
    """A folder of finished work, each piece named after all that it depends on."""

    folder: Path | None
    resume: bool

    def kept(self, depends: object, compute: Callable[[], Any]) -> Any:
        """`compute()`, which must be fit for JSON, unless a run that is resumed has done it."""
        if self.folder is None:
            return compute()
        path = self.folder / f"{digest_of(repr(depends).encode())}.json"
        if not (self.resume and path.exists()):
            text = json.dumps(compute())
            with replacing(path) as partial:
                partial.write_text(text, "utf-8")
        return json.loads(path.read_text("utf-8"))
