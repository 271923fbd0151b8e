"""`compare`: several models on one split."""

import dataclasses
import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Model
from jaxrec.base.registry import ModelLike, name_of
from jaxrec.data.checksums import checksum_of
from jaxrec.data.interactions import Interactions
from jaxrec.data.protocols import Split, split
from jaxrec.data.reading import Data, read
from jaxrec.data.titles import Titles, TitleSource
from jaxrec.ensemble.auto import Auto
from jaxrec.errors import InputError
from jaxrec.evaluation.tasks import about_targets, build_task, check_ids, check_listable
from jaxrec.options import checked
from jaxrec.selection.labels import labelled
from jaxrec.selection.outcomes import Outcome, Store, outcome_of
from jaxrec.selection.results import FILES, Comparison
from jaxrec.selection.tuning import limits, tune
from jaxrec.side import SideFeatures
from jaxrec.training.run import Budget, Clock, Run
from jaxrec.training.validation import settled_protocol

_log = logging.getLogger(__name__)

_RUNS = "runs"


def compare(
    data: "Data | Split | list[Split]",
    models: Sequence[ModelLike] | Mapping[str, ModelLike],
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    k: int = 10,
    seed: int = 0,
    seeds: int = 1,
    preset: str | None = None,
    epochs: int | None = None,
    trials: int | None = None,
    budget: float | None = None,
    allow_seen: bool = False,
    titles: "TitleSource | None" = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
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
        models: names that `jaxrec models` lists, or model objects; in a dict, to label them. A name
            may carry options, as in `jova_hinge(hinge_weight=10)`.
        options: for any of those, options in place of its defaults.
        k: the length of a list.
        seed: as in `fit`.
        seeds: how many times each model is fitted, with seeds from `seed` up.
        preset: `paper` gives each model that has a paper preset as its paper states it.
        epochs: as in `fit`.
        trials: if given, each model is first tuned with this many, as in `tune`.
        budget: likewise, in seconds for each model. For `auto` it is that of its fit.
        allow_seen: whether a user's own items may be listed. Give it to `split` too.
        titles: the items' names, for the report's sample lists.
        out: a folder for `Comparison.save`, which also keeps each finished fit's scores.
        resume: whether to use those, and fit only what is lacking.
        progress: whether to draw progress bars on stderr.
        clock: as in `fit`.
        **reading: as in `read`.
    """
    k, (_, seconds) = checked("k", k, int, least=1), limits(trials, budget)
    seeds, store = checked("seeds", seeds, int, least=1), _store(out, resume)
    splits = _splits(data, allow_seen, reading)
    runs = [Run(seed, epochs, s.validation, progress, budget=Budget(clock=clock)) for s in splits]
    seen_targets = 0
    for parts, run in zip(splits, runs, strict=True):
        run.protocol = settled_protocol(parts.train, None, run.validation)
        # Test data that does not match fails before any fit does.
        known = UserHistories.of(parts.train, Auto(), SideFeatures())
        check_ids(known, parts.test, parts.history)
        task, _ = build_task(known, parts.test, parts.history, allow_seen)
        check_listable(task)
        seen_targets += task.counts()["seen_targets"]
    simple = []
    if runs[0].aim.is_ordered:
        simple += ["popular", "trending", "buy_again"] if allow_seen else ["popular", "trending"]
    if splits[0].train.user_table or splits[0].train.item_table:
        simple.append("feature_ridge")
    bounds = None if trials is None and budget is None else {"trials": trials, "budget": budget}

    def fits(
        model: Model, fixed: dict[str, Any], parts: Split, run: Run
    ) -> tuple[list[Outcome], Any]:
        job = name_of(model), model, fixed, out and _checksums(parts), run.seed, epochs, bounds
        chosen = store.kept(job, lambda: _tuned(model, fixed, parts, run, bounds))
        model, train = model.replace(**chosen) if chosen != fixed else model, parts.train
        names = Titles.in_table(train.item_table, train.item_ids)
        names = names if titles is None else Titles.of(titles, train.item_ids)

        def one(number: int) -> Any:
            own = dataclasses.replace(run, seed=run.seed + number)
            own = own.within(seconds if isinstance(model, Auto) else math.inf)
            return outcome_of(model, parts, own, k, allow_seen, names).to_json()

        numbers = range(1 if model.deterministic else seeds)
        kept = (store.kept((job, n, k, allow_seen), partial(one, n)) for n in numbers)
        return list(map(Outcome.from_json, kept)), chosen

    outcomes, settings, failures = {}, {}, {}
    for label, (model, fixed) in labelled(models, options or {}, simple, preset).items():
        _log.info(f"Fitting {label}.")
        try:
            windows = [fits(model, fixed, *each) for each in zip(splits, runs, strict=True)]
            outcomes[label], settings[label] = [each for each, _ in windows], windows[-1][1]
        except InputError as error:
            failures[label] = str(error)
    if not outcomes:
        raise InputError(next(iter(failures.values())))
    targets = about_targets(seen_targets, allow_seen)
    comparison = Comparison.of(outcomes, settings, k, seeds, failures, targets)
    if out is not None:
        comparison.save(out)
    return comparison


def _splits(data: Any, allow_seen: bool, reading: dict[str, Any]) -> list[Split]:
    splits = [data] if isinstance(data, Split) else data
    if not (isinstance(splits, list) and splits and isinstance(splits[0], Split)):
        return [split(read(data, **reading), allow_seen=allow_seen)]
    tables = {name: reading[name] for name in ("item_table", "user_table") if name in reading}
    return [each._replace(train=read(each.train, **tables)) for each in splits]


def _store(out: str | os.PathLike[str] | None, resume: bool) -> Store:
    if out is None:
        if resume:
            raise InputError("resume needs out, the folder of the stopped comparison.")
        return Store(None, False)
    folder = Path(out).expanduser()
    if not (folder / _RUNS).is_dir() and any((folder / name).exists() for name in FILES):
        raise InputError(f"{out} has files that a comparison would replace. Name another folder.")
    (folder / _RUNS).mkdir(parents=True, exist_ok=True)
    return Store(folder / _RUNS, resume)


def _checksums(parts: Split) -> list[Any]:
    train, validation, test, history = parts
    held = validation if isinstance(validation, tuple) else [validation]
    pieces = train, *held, test, history
    return [train.protocol, *(checksum_of(p) if isinstance(p, Interactions) else p for p in pieces)]


def _tuned(
    model: Model, fixed: dict[str, Any], parts: Split, run: Run, bounds: dict[str, Any] | None
) -> dict[str, Any]:
    """The options to fit with."""
    if bounds is None or isinstance(model, Auto):
        return fixed
    settings: dict[str, Any] = {
        name: getattr(run, name) for name in ("seed", "epochs", "validation")
    }
    return tune(
        parts.train, model, clock=run.budget.clock, **settings, **bounds, **fixed
    ).best.options
