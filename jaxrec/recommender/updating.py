"""`update`: new events, users and items go into a fitted model, without a whole fit."""

import dataclasses
import logging
from typing import Any, TypeVar

import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import BeforeUpdate, TrainingData, side_features, takes_item_priors
from jaxrec.data.events import Events
from jaxrec.data.interactions import Interactions
from jaxrec.data.nights import Joined, joined
from jaxrec.data.reading import Data, read
from jaxrec.data.side_tables import SideTable, StoredTable
from jaxrec.data.table_reading import TableHint, TableSource, read_side_table
from jaxrec.data.titles import Titles, TitleSource, read_titles
from jaxrec.errors import InputError, NoRows
from jaxrec.recommender.storage import STOCK, Fitted, input_digests, stored_tables
from jaxrec.retrieval.scorer import fallback_scores
from jaxrec.side import SideFeatures
from jaxrec.text.profiles import Profiles
from jaxrec.training.fitting import require_finite
from jaxrec.training.run import Run
from jaxrec.training.warm_start import lost_priors

_log = logging.getLogger(__name__)

_F = TypeVar("_F", bound=Fitted)


def updated(
    fitted: _F,
    events: "Data | None",
    tables: "dict[str, TableSource | None]",
    titles: "TitleSource | None",
    replace: bool,
    reading: dict[str, Any],
) -> _F:
    if not (log := fitted.log):
        raise InputError(
            "This model was saved without its events, by an earlier jaxrec. Fit it once more, and "
            "it can be updated from then on."
        )
    if all(given is None for given in (events, titles, *tables.values())):
        raise InputError("Give new events, an item_table or a user_table.")
    before, encoding = fitted.histories, reading.get("encoding", "utf-8")
    data = log.interactions(before.user_ids, before.item_ids, fitted.conventions)
    night = None if events is None else _night(events, fitted, reading)
    data, added, removed = (
        joined(data, night, replace) if night else Joined(data, log.events.take(np.zeros(0, int)))
    )
    if night and (repeats := len(night.events) - len(added)):
        _log.info(f"Events that the model already had, which count once: {repeats}.")
    given = {
        role: _table(
            fitted,
            data,
            role,
            getattr(night, f"{role}_table", None) if source is None else source,
            encoding,
        )
        for role, source in tables.items()
    }
    data = data.with_tables(
        *(_merged(fitted.table(role), given[role]) for role in ("user", "item"))
    )
    stored = stored_tables(data, fitted.encoders)
    is_same = not (len(added) or removed) and data.shape == before.likes.shape
    is_same = is_same and all(_is_unchanged(fitted, role, table) for role, table in stored.items())
    inputs = *fitted.inputs, *input_digests(night.source if night else None, *given.values())
    changes: dict[str, Any] = {
        "conventions": data.conventions,
        "titles": _titles(fitted, data, titles, encoding),
        "inputs": tuple(dict.fromkeys(inputs)),
        "log": log.after_update(data),
        "side_tables": stored | _stock(fitted, given["item"]),
    }
    if is_same:
        _log.info("There is nothing new to learn from.")
        return dataclasses.replace(fitted, **changes)

    run = Run(fitted.training.seed, validation=0, protocol=log.protocol)
    training = TrainingData(
        data, _side(fitted, data, added), log.protocol, len(added) / len(data.events)
    )
    earlier = BeforeUpdate(fitted.state, before.likes.shape)
    state = fitted.model.update(earlier, training, run.for_steps(fitted.training.steps))
    require_finite(state)
    new_users, new_items = np.subtract(data.shape, earlier.shape)
    _log.info(f"Added {len(added)} events, {new_users} users and {new_items} items.")
    return dataclasses.replace(
        fitted,
        state=run.layout(data.shape).for_scoring(state),
        histories=UserHistories.of(data, fitted.model, training.side, log.protocol),
        fallback=fallback_scores(data, log.protocol),
        index=None,
        **changes,
    )


def _night(events: Data, fitted: Fitted, reading: dict[str, Any]) -> Interactions | None:
    conventions, log = fitted.conventions, fitted.log
    if log and log.events.times is None and not log.has_ambiguous_dates:
        conventions = dataclasses.replace(conventions, choices=conventions.choices | {"time": ""})
    try:
        return read(events, conventions=conventions, night=True, **reading)
    except NoRows as error:
        _log.warning(f"There are no new events. {error}")
        return None


def _table(
    fitted: Fitted, data: Interactions, role: str, source: "TableSource | None", encoding: str
) -> SideTable | None:
    """The new rows, read by the schema of the model's table."""
    if source is None:
        return None
    kept = fitted.table(role)
    hint = TableHint.of(data, role, kept.schema if kept else None)
    try:
        new = read_side_table(source, role, hint, encoding, "update")
    except NoRows as error:
        _log.warning(f"There are no new {role}s. {error}")
        return None
    if role not in fitted.encoders:
        _log.warning(
            f"The model has learned from no {role} table. Fit it with one to use features."
        )
    return new


def _merged(kept: SideTable | None, new: SideTable | None) -> SideTable | None:
    return kept.updated(new) if kept and new else kept or new


def _is_unchanged(fitted: Fitted, role: str, table: StoredTable) -> bool:
    """Whether the features that the model learns from are."""
    return role not in fitted.encoders or np.array_equal(
        table.parquet, fitted.side_tables[role].parquet
    )


def _stock(fitted: Fitted, new: SideTable | None) -> dict[str, StoredTable]:
    """The columns that `with_item_table` gave, with any newer cells of theirs."""
    if not (stock := fitted.table(STOCK)):
        return {}
    newer = [name for name in new.cells if stock.schema.named(name)] if new else []
    if not (new and newer):
        return {STOCK: fitted.side_tables[STOCK]}
    return {STOCK: StoredTable(stock.updated(new.only(newer)).to_bytes())}


def _titles(
    fitted: Fitted, data: Interactions, given: "TitleSource | None", encoding: str
) -> Titles | None:
    """Titles that were given apart from the item table are not changed by one."""
    ids, old = data.item_ids, fitted.titles
    return Titles.first_of(
        ids,
        None if given is None else Titles.found(read_titles(given, encoding, ids), ids),
        old and old.unlike(Titles.in_table(fitted.table("item"), old.ids)),
        Titles.in_table(data.item_table, ids),
        old,
    )


def _side(fitted: Fitted, data: Interactions, added: Events) -> SideFeatures:
    """The features of everyone and everything, in the terms that the model was fitted in."""
    before, model = fitted.histories, fitted.model
    if before.profiles and not takes_item_priors(model):
        users = data.shape[0]
        padding = (0, users - len(before.user_ids))
        profiles = Profiles(*(np.pad(p, [padding, (0, 0)][: p.ndim]) for p in before.profiles))
        if before.reader and added.texts is not None and len(added):
            profiles = profiles.joined(before.reader.read(added.texts.tolist(), added.users, users))
        side = SideFeatures(profiles, reader=before.reader)
    else:
        try:
            side = side_features(model, data, SideFeatures())
        except InputError:
            raise lost_priors() from None
    attributes = {
        f"{role}_attributes": encoder.aligned(
            getattr(data, f"{role}_table"), getattr(data, f"{role}_ids")
        )
        for role, encoder in fitted.encoders.items()
    }
    return dataclasses.replace(side, **attributes)  # type: ignore[arg-type]
