"""Several models on one split, with paired tests."""

import dataclasses
import itertools
import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Model
from jaxrec.base.registry import ModelLike, configure, name_of
from jaxrec.data.protocols import Split, split
from jaxrec.data.reading import Data, read
from jaxrec.ensemble.auto import Auto
from jaxrec.ensemble.plan import member
from jaxrec.errors import InputError, unknown
from jaxrec.evaluation.evaluator import evaluate
from jaxrec.evaluation.tasks import build_task, check_ids
from jaxrec.io.atomic import replacing
from jaxrec.options import checked
from jaxrec.retrieval.scorer import Scorer, popularity
from jaxrec.selection.tuning import limits, tune
from jaxrec.statistics import estimate, holm
from jaxrec.text.side import SideFeatures
from jaxrec.training.fitting import fit_model
from jaxrec.training.run import Budget, Clock, Run

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Printing it gives a table."""

    table: pd.DataFrame
    """A row for each model, best first: `ndcg` and its `margin`; its `gap` to the best, with the
    paired `gap_margin` and corrected `p_value`; `recall`, `coverage`, `seconds` and `options`."""
    k: int
    users: int
    failures: dict[str, str]
    """Why a model has no row."""

    def __repr__(self) -> str:
        rows = {
            row.Index: {
                f"NDCG@{self.k}": f"{row.ndcg:.4f} ± {row.margin:.4f}",
                "gap to best": f"{row.gap:+.4f} ± {row.gap_margin:.4f}" if place else "",
                "p": ("<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}") if place else "",
                f"recall@{self.k}": f"{row.recall:.4f}",
                "coverage": f"{row.coverage:.1%}",
                "fit": f"{row.seconds:.1f} s",
            }
            for place, row in enumerate(self.table.itertuples())
        }
        return "\n".join(
            [
                pd.DataFrame(rows).T.to_string(),
                f"\n95% intervals over {self.users} users; one fit of each model.",
                "p: paired t-test against the best, with Holm's correction for all pairs.",
                *(f"{model} was left out. {why}" for model, why in self.failures.items()),
            ]
        )

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draws accuracy, coverage and fit time, in the format that the path's ending names."""
        from matplotlib.figure import Figure

        table = self.table[::-1]
        figure = Figure((9, 1.2 + 0.35 * len(table)), dpi=150, layout="constrained")
        accuracy, coverage, seconds = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
        accuracy.barh(table.index, table.ndcg, xerr=table.margin.clip(upper=1), capsize=3)
        accuracy.set(xlabel=f"NDCG@{self.k}, with its 95% interval", xlim=0)
        coverage.barh(table.index, 100 * table.coverage, color="grey")
        coverage.set(xlabel="Items in some list (%)", xlim=0)
        seconds.barh(table.index, table.seconds, color="grey")
        seconds.set(xlabel="Fit time (s)")
        path = Path(path).expanduser()
        path = path if path.suffix else path.with_suffix(".png")
        with replacing(path) as partial:
            figure.savefig(partial, format=path.suffix[1:].lower())


def compare(
    data: "Data | Split",
    models: Sequence[ModelLike] | Mapping[str, ModelLike],
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    k: int = 10,
    seed: int = 0,
    epochs: int | None = None,
    trials: int | None = None,
    budget: float | None = None,
    progress: bool = True,
    clock: Clock = time.monotonic,
    **reading: Any,
) -> Comparison:
    """Fits each model on the same split, and scores it on the test part.

    A model that cannot be fitted to the data is left out, with the reason.

    Args:
        data: the result of `jaxrec.split`, or data for its default protocol.
        models: names that `jaxrec models` lists, or model objects; in a dict, to label them.
        options: for any of those, options in place of its defaults.
        k: the length of a list.
        seed: as in `fit`.
        epochs: as in `fit`.
        trials: if given, each model is first tuned with this many, as in `tune`.
        budget: likewise, in seconds for each model. For `auto` it is that of its fit.
        progress: whether to draw progress bars on stderr.
        clock: as in `fit`.
        **reading: as in `read`.
    """
    k = checked("k", k, int, least=1)
    _, seconds = limits(trials, budget)
    given = _labelled(models, options or {})
    parts = data if isinstance(data, Split) else split(read(data, **reading))
    run = Run(seed, epochs, parts.validation, progress, budget=Budget(clock=clock))
    # Test data that does not match fails before any fit does.
    known = UserHistories.of(parts.train, Auto(), SideFeatures())
    check_ids(known, parts.test, parts.history)
    build_task(known, parts.test, parts.history)
    rows, scores, failures = {}, {}, {}
    for model, (config, chosen) in given.items():
        _log.info(f"Fitting {model}.")
        tunes_itself = isinstance(config, Auto)
        try:
            if not tunes_itself and (trials is not None or budget is not None):
                settings: dict[str, Any] = {"trials": trials, "budget": budget, "epochs": epochs}
                settings |= {"seed": seed, "validation": parts.validation, "clock": clock}
                chosen = tune(parts.train, config, **settings, **chosen).best.options
                config = config.replace(**chosen)
            its_run = run.within(seconds if tunes_itself else math.inf)
            fit = fit_model(config, parts.train, SideFeatures(), its_run)
        except InputError as error:
            failures[model] = str(error)
            continue
        spent = its_run.budget.spent()
        histories = UserHistories.of(parts.train, fit.model, fit.side)
        scorer = Scorer(fit.model, fit.state, jax.random.key(run.seed), popularity(parts.train))
        result = evaluate(scorer, build_task(histories, parts.test, parts.history)[0], k)
        scores[model], summary = result.by_user(k)[f"ndcg@{k}"], result.summary(k)
        means = {name: summary[f"{name}@{k}"] for name in ("recall", "coverage")}
        rows[model] = means | {"seconds": spent, "options": chosen}
    if not rows:
        raise InputError(next(iter(failures.values())))
    by_user = pd.DataFrame(scores)
    table = _against_best(by_user).join(pd.DataFrame.from_dict(rows, "index"))
    return Comparison(table, k, len(by_user), failures)


def _labelled(
    models: Sequence[ModelLike] | Mapping[str, ModelLike], options: Mapping[str, Mapping[str, Any]]
) -> dict[str, tuple[Model, dict[str, Any]]]:
    """Each distinct model and the options chosen for it, once all are known to be valid."""
    if not isinstance(models, Mapping):
        listed = list(dict.fromkeys(models.split(",") if isinstance(models, str) else models))
        names = [name_of(model) for model in listed]
        labels = [
            name if names.count(name) == 1 else member(model).text()
            for name, model in zip(names, listed, strict=True)
        ]
        models = dict(zip(labels, listed, strict=True))
    if not models:
        raise InputError("Name at least one model to compare.")
    for label in options.keys() - models.keys():
        raise unknown("model", label, models, of="this comparison")
    given = {}
    for label, model in models.items():
        chosen = dict(options.get(label, {}))
        config = configure(model, chosen)
        given[label] = config, config.changed_options | chosen
    return given


def _against_best(scores: pd.DataFrame) -> pd.DataFrame:
    """From each user's NDCG under each model, a row for each model."""
    ranked = list(scores.mean().sort_values(ascending=False, kind="stable").index)
    # The best is known only after looking, so the correction covers every pair, not just its own.
    pairs = list(itertools.combinations(ranked, 2))
    corrected = holm([estimate(scores[a] - scores[b]).p_value for a, b in pairs])
    rows = [
        (*estimate(scores[model])[:2], *estimate(scores[model] - scores[ranked[0]])[:2], p_value)
        for model, p_value in zip(ranked, [1.0, *corrected], strict=False)
    ]
    columns = ["ndcg", "margin", "gap", "gap_margin", "p_value"]
    return pd.DataFrame(rows, pd.Index(ranked, name="model"), columns)
