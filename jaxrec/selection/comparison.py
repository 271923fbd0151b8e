"""Several models on one split, with paired tests."""

import contextlib
import dataclasses
import itertools
import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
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
from jaxrec.retrieval.scorer import Scorer, fallback_scores
from jaxrec.selection.tuning import limits, tune
from jaxrec.statistics import estimate, holm
from jaxrec.text.side import SideFeatures
from jaxrec.training.fitting import fit_model
from jaxrec.training.run import Budget, Clock, Run
from jaxrec.training.validation import settled_protocol

_log = logging.getLogger(__name__)

_COLD = "new_users", "new_items"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Printing it gives a table."""

    table: pd.DataFrame
    """A row for each model, best first: `ndcg` and its `margin`; its `gap` to the best, with the
    paired `gap_margin` and corrected `p_value`; `recall`, `coverage`, `seconds` and `options`.
    With tables, `new_users` and `new_items` are the NDCG for those that have no training event."""
    k: int
    users: int
    failures: dict[str, str]
    """Why a model has no row."""
    by_window: pd.DataFrame
    """Each model's mean NDCG in each window of a backtest."""

    def __repr__(self) -> str:
        rows = {
            row.Index: {
                f"NDCG@{self.k}": f"{row.ndcg:.4f} ± {row.margin:.4f}",
                "gap to best": f"{row.gap:+.4f} ± {row.gap_margin:.4f}" if place else "",
                "p": ("<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}") if place else "",
                **(
                    self.by_window.loc[row.Index].map("{:.4f}".format)
                    if self.by_window.shape[1] > 1
                    else {}
                ),
                f"recall@{self.k}": f"{row.recall:.4f}",
                **{
                    name.replace("_", " "): f"{getattr(row, name):.4f}"
                    for name in _COLD
                    if name in self.table
                },
                "coverage": f"{row.coverage:.1%}",
                "fit": f"{row.seconds:.1f} s",
            }
            for place, row in enumerate(self.table.itertuples())
        }
        return "\n".join(
            [
                pd.DataFrame(rows).T.to_string(),
                f"\n95% intervals over {self.users} users; one fit of each model to each split.",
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
    data: "Data | Split | list[Split]",
    models: Sequence[ModelLike] | Mapping[str, ModelLike],
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    k: int = 10,
    seed: int = 0,
    epochs: int | None = None,
    trials: int | None = None,
    budget: float | None = None,
    allow_seen: bool = False,
    progress: bool = True,
    clock: Clock = time.monotonic,
    **reading: Any,
) -> Comparison:
    """Fits each model on the same split, and scores it on the test part.

    A model that cannot be fitted to the data is left out, with the reason. A comparison over
    time always includes `popular` and `trending`, and `buy_again` if seen items are allowed.
    With tables it includes `feature_ridge`, and scores new users and new items apart.

    Args:
        data: the result of `jaxrec.split` or of `jaxrec.backtests`, or data to split at random.
        models: names that `jaxrec models` lists, or model objects; in a dict, to label them.
        options: for any of those, options in place of its defaults.
        k: the length of a list.
        seed: as in `fit`.
        epochs: as in `fit`.
        trials: if given, each model is first tuned with this many, as in `tune`.
        budget: likewise, in seconds for each model. For `auto` it is that of its fit.
        allow_seen: whether a user's own items may be listed. Give it to `split` too.
        progress: whether to draw progress bars on stderr.
        clock: as in `fit`.
        **reading: as in `read`.
    """
    k, (_, seconds) = checked("k", k, int, least=1), limits(trials, budget)
    splits = [data] if isinstance(data, Split) else data
    if not (isinstance(splits, list) and splits and isinstance(splits[0], Split)):
        splits = [split(read(data, **reading), allow_seen=allow_seen)]
    runs = [
        Run(seed, epochs, each.validation, progress, budget=Budget(clock=clock)) for each in splits
    ]
    for parts, run in zip(splits, runs, strict=True):
        run.protocol = settled_protocol(parts.train, None, run.validation)
        # Test data that does not match fails before any fit does.
        known = UserHistories.of(parts.train, Auto(), SideFeatures())
        check_ids(known, parts.test, parts.history)
        build_task(known, parts.test, parts.history)
    simple = ["popular", "trending", *["buy_again"] * allow_seen] * (
        runs[0].protocol != "interactions"
    )
    simple += ["feature_ridge"] * bool(splits[0].train.user_table or splits[0].train.item_table)
    tuning = None if trials is None and budget is None else {"trials": trials, "budget": budget}
    results, failures = {}, {}
    for label, (model, chosen) in _labelled(models, options or {}, simple).items():
        _log.info(f"Fitting {label}.")
        try:
            results[label] = [
                _result(
                    *_tuned(model, chosen, parts, run, tuning),
                    parts,
                    run.within(seconds if isinstance(model, Auto) else math.inf),
                    k,
                    allow_seen,
                )
                for parts, run in zip(splits, runs, strict=True)
            ]
        except InputError as error:
            failures[label] = str(error)
    if not results:
        raise InputError(next(iter(failures.values())))
    return _comparison(results, k, failures)


class _Result(NamedTuple):
    ndcg: pd.Series
    """By the text of each user's id."""
    recall: float
    coverage: float
    seconds: float
    options: dict[str, Any]
    cold: dict[str, float]


def _tuned(
    model: Model, chosen: dict[str, Any], parts: Split, run: Run, bounds: dict[str, Any] | None
) -> tuple[Model, dict[str, Any]]:
    if bounds is None or isinstance(model, Auto):
        return model, chosen
    settings: dict[str, Any] = {
        "seed": run.seed,
        "epochs": run.epochs,
        "validation": run.validation,
        "clock": run.budget.clock,
    }
    best = tune(parts.train, model, **settings, **bounds, **chosen).best.options
    return model.replace(**best), best


def _result(
    model: Model, chosen: dict[str, Any], parts: Split, run: Run, k: int, allow_seen: bool
) -> _Result:
    fit = fit_model(model, parts.train, SideFeatures(), run)
    seconds = run.budget.spent()
    histories = UserHistories.of(parts.train, fit.model, fit.side, run.protocol)
    task, rows = build_task(histories, parts.test, parts.history, allow_seen)
    fallback = fallback_scores(parts.train, run.protocol)
    score, cold = Scorer(fit.model, fit.state, jax.random.key(run.seed), fallback), {}
    is_new = np.diff(histories.seen.indptr)[task.queries.users] == 0
    if parts.train.user_table and parts.history is None and 0 < is_new.sum() < len(is_new):
        cold["new_users"] = evaluate(score, task[np.flatnonzero(is_new)], k).ndcg(k)
        task, rows = task[np.flatnonzero(~is_new)], rows[~is_new]
    if parts.train.item_table:
        with contextlib.suppress(InputError):  # No test like is of a new item.
            among_new, _ = build_task(histories, parts.test, parts.history, new_items=True)
            cold["new_items"] = evaluate(score, among_new, k).ndcg(k)
    result = evaluate(score, task, k)
    means, users = result.summary(k), parts.test.user_ids.values[rows].astype(str)
    ndcg = pd.Series(result.ndcg_by_user(k), users)
    return _Result(ndcg, means[f"recall@{k}"], means[f"coverage@{k}"], seconds, chosen, cold)


def _comparison(
    results: Mapping[str, list[_Result]], k: int, failures: dict[str, str]
) -> Comparison:
    # A user who is in several windows is still one observation.
    by_user = pd.DataFrame(
        {
            label: pd.concat([each.ndcg for each in windows]).groupby(level=0).mean()
            for label, windows in results.items()
        }
    )
    rows = {
        label: {
            name: np.mean([getattr(each, name) for each in windows])
            for name in ("recall", "coverage", "seconds")
        }
        | {"options": windows[-1].options}
        | pd.DataFrame([each.cold for each in windows]).mean().to_dict()
        for label, windows in results.items()
    }
    table = _against_best(by_user).join(pd.DataFrame.from_dict(rows, "index"))
    by_window = pd.DataFrame(
        [[each.ndcg.mean() for each in results[label]] for label in table.index], table.index
    )
    return Comparison(
        table, k, len(by_user), failures, by_window.rename(columns=lambda n: f"window {n + 1}")
    )


def _labelled(
    models: Sequence[ModelLike] | Mapping[str, ModelLike],
    options: Mapping[str, Mapping[str, Any]],
    simple: list[str],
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
    models = {**models, **{name: name for name in simple if name not in models}}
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
