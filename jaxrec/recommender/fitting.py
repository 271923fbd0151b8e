"""`fit`: from data in any form to a `Recommender`."""

import dataclasses
import logging
import os
import time
from pathlib import Path
from typing import Any

import jax
import optax

from jaxrec.attributes.encoder import TableEncoder
from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Model
from jaxrec.base.registry import DEFAULT_MODEL, ModelLike, configure, name_of
from jaxrec.data.checksums import checksum_of, digest_of
from jaxrec.data.event_log import EventLog
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions
from jaxrec.data.reading import Data, read, reading_options
from jaxrec.data.splits import Validation
from jaxrec.data.titles import Titles, TitleSource
from jaxrec.ensemble.auto import Auto
from jaxrec.errors import InputError, OutOfMemory
from jaxrec.io import folders
from jaxrec.options import as_text, checked
from jaxrec.recommender.recommender import Recommender, indexed_if_large
from jaxrec.recommender.storage import input_digests, stored_tables
from jaxrec.retrieval.scorer import fallback_scores
from jaxrec.side import SideFeatures
from jaxrec.text.profiles import Priors, Profiles
from jaxrec.training.checkpoints import Checkpoints
from jaxrec.training.devices import require_own_process
from jaxrec.training.fitting import fit_model
from jaxrec.training.run import Budget, Callback, Clock, Run
from jaxrec.training.validation import settled_protocol

_log = logging.getLogger(__name__)


def fit(
    data: Data,
    model: ModelLike = DEFAULT_MODEL,
    *,
    seed: int = 0,
    budget: float | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    validation: Validation = 0.1,
    protocol: str | None = None,
    user_priors: Priors | None = None,
    item_priors: Priors | None = None,
    titles: "TitleSource | None" = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    checkpoint_seconds: float = 60,
    devices: int | None = None,
    split_layers: bool = False,
    progress: bool = True,
    callback: Callback | None = None,
    optimizer: optax.GradientTransformation | None = None,
    clock: Clock = time.monotonic,
    started: float | None = None,
    **options: Any,
) -> Recommender:
    """Trains a model.

    Args:
        data: the result of `read`, or anything that it takes.
        model: a name that `jaxrec models` lists, or a model object.
        seed: fixes the result on a given machine, unless the budget decides something.
        budget: seconds. `auto` plans for them, by default 600 or more on a huge log. Other
            training stops at them.
        epochs: the most passes over the data; with `validation=0`, the exact number.
        steps: the exact number of steps, with no validation, such as `tune` has found.
        validation: the share of likes held out for early stopping, after which the model
            is trained afresh on all rows; or such a split of `data`, as from `hold_out_latest`.
            Or users from `hold_out_users`, and it is trained once.
        protocol: what to aim at and validate by: `time` for what users will like next, `last` for
            each user's very next item, or `interactions` for likes missing at random. By default
            it is `time` if the data has real times, and else `interactions`.
        user_priors: your own side information on users, in place of their text.
        item_priors: likewise for items.
        titles: the items' names, in any form that `read_titles` takes.
        out: a folder to save the model in. Until then it holds checkpoints.
        resume: whether to carry on from those, which needs the same data and settings.
        checkpoint_seconds: the time between checkpoints. Ctrl-C and SIGTERM make one too.
        devices: how many of JAX's devices to split each batch among; all by default.
        split_layers: whether to split the item-wide and user-wide weights among them too.
        progress: whether to draw a progress bar on stderr.
        callback: is called as `callback(step, metrics)` every few steps of gradient descent, with
            the loss, each of its terms, and the validation score when there is a new one.
        optimizer: any Optax optimiser, in place of Adam at the model's `learning_rate`.
        clock: gives the time in seconds, by which the budget is kept.
        started: the clock's time from which the budget counts, if not now.
        **options: the model's own, such as `latent=64`, `preset="paper"`, or `plan` for
            `auto`; and any of `read`'s, such as `item_table` and `user_table`.
    """
    require_own_process()
    limit = Budget.start(budget, clock, started)
    reading = reading_options(options)
    config, name = configure(model, options), name_of(model)
    run = Run(seed, epochs, validation, progress, steps, devices, split_layers, limit)
    run = dataclasses.replace(run, callback=callback, optimizer=optimizer)
    reads_tables = config.reads_tables
    if out is not None:
        folders.check_destination(out)
    elif resume:
        raise InputError("resume needs out, the folder of the unfinished fit.")
    with folders.claimed_by_a_fit(out):
        data = read(data, **reading)
        names = Titles.in_table(data.item_table, data.item_ids)
        names = names if titles is None else Titles.of(titles, data.item_ids)
        priors = SideFeatures(
            _arranged(user_priors, data.user_ids, "user"),
            _arranged(item_priors, data.item_ids, "item"),
        )
        run.protocol = settled_protocol(data, protocol, run.validation)
        where = run.layout(data.shape)
        if out is not None:
            seconds = checked("checkpoint_seconds", checkpoint_seconds, float, least=0)
            job = _job(name, config, data, priors, run)
            run.checkpoints = Checkpoints.open(Path(out).expanduser(), job, resume, seconds)
        _log.info(f"Fitting {name} on {data.summary()}. It runs on {where}.")
        if run.validation and (config.stops_early or isinstance(config, Auto)):
            _log.info(run.aim.validating)
        try:
            config, state, training, side = fit_model(config, data, priors, run)
        except InputError as error:
            # Resuming would only meet the same error, unless memory has been freed.
            if run.checkpoints and not resume and not isinstance(error, OutOfMemory):
                run.checkpoints.remove()
            raise
        histories, fallback = (
            UserHistories.of(data, config, side, run.protocol),
            fallback_scores(data, run.protocol),
        )
        inputs = input_digests(data.source, data.user_table, data.item_table)
        attributes = {"user": side.user_attributes, "item": side.item_attributes}
        encoders = {role: each.encoder for role, each in attributes.items() if each}
        _say_how_tables_are_used(data, name, reads_tables, encoders)
        fitted = Recommender(
            name,
            config,
            state,
            training,
            data.conventions,
            histories,
            names,
            fallback,
            inputs,
            EventLog.of(data, run.protocol),
            stored_tables(data, encoders),
            encoders,
        )
        fitted = indexed_if_large(fitted)
        if out is not None and run.checkpoints:
            fitted.save(out)
            run.checkpoints.remove()
        if verdict := training.verdict:
            _log.info(verdict)
        return fitted


def _say_how_tables_are_used(
    data: Interactions, name: str, reads_tables: bool, encoders: dict[str, TableEncoder]
) -> None:
    for role in (role for role in ("user", "item") if getattr(data, f"{role}_table")):
        lack = f"so the model knows nothing of {role}s that have no event"
        if role in encoders:
            columns = (f"{c.names[0]} ({c.kind})" for c in encoders[role].columns)
            _log.info(f"Learned from these columns of the {role} table: {', '.join(columns)}.")
        elif reads_tables:
            _log.warning(f"No column of the {role} table says anything about taste, {lack}.")
        elif name == "auto":
            _log.warning(
                f"No member of the plan learns from the {role} table, {lack}. Add "
                "'+ feature_ridge' to the plan, or leave the plan out."
            )
        else:
            _log.warning(f"{name} does not learn from the {role} table, {lack}. Try auto.")


def _job(
    name: str, model: Model, data: Interactions, priors: SideFeatures, run: Run
) -> dict[str, Any]:
    """All that a fit's result depends on."""
    held = run.validation if isinstance(run.validation, tuple) else ()
    return {
        "model": name,
        **{option: as_text(value) for option, value in model.options.items()},
        **{setting: getattr(run, setting) for setting in ("seed", "epochs", "steps", "protocol")},
        "budget": as_text(run.budget.seconds),
        "optimizer": "your own" if run.optimizer else "Adam",
        "data with the checksum": checksum_of(data),
        "validation": " ".join(map(checksum_of, held)) or run.validation,
        "priors": digest_of(*jax.tree.leaves((priors.users, priors.items))),
    }


def _arranged(priors: Priors | None, ids: Ids, role: str) -> Profiles | None:
    if priors is not None and not isinstance(priors, Priors):
        raise InputError(f"{role}_priors must be jaxrec.Priors(ids, mean, variance).")
    return priors and priors.arranged(ids, role)
