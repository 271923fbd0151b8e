"""`update`: new events, users and items go into a fitted model, without a whole fit."""

import dataclasses
import logging
from typing import Any, TypeVar

import numpy as np

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Earlier, TrainingData
from jaxrec.data.event_log import EventLog, with_later_events
from jaxrec.data.events import Events
from jaxrec.data.interactions import Interactions
from jaxrec.data.reading import Data, read
from jaxrec.data.side_tables import SideTable, TableSource, read_side_table
from jaxrec.data.titles import Titles
from jaxrec.errors import InputError
from jaxrec.io.columns import ROLES
from jaxrec.recommender.storage import Fitted, input_digests, stored_tables
from jaxrec.retrieval.scorer import fallback_scores
from jaxrec.text.profiles import Profiles
from jaxrec.text.side import SideFeatures
from jaxrec.training.fitting import require_finite
from jaxrec.training.run import Run
from jaxrec.training.warm_start import lost_priors

_log = logging.getLogger(__name__)

_ENOUGH_TO_JUDGE = 50
_F = TypeVar("_F", bound=Fitted)


def updated(
    fitted: _F,
    events: "Data | None",
    tables: "dict[str, TableSource | None]",
    reading: dict[str, Any],
) -> _F:
    if not (log := fitted.log):
        raise InputError(
            "This model was saved without its events, by an earlier jaxrec. Fit it once more, and "
            "it can be updated from then on."
        )
    if events is None and all(table is None for table in tables.values()):
        raise InputError("Give new events, an item_table or a user_table.")
    before = fitted.histories
    data = log.interactions(before.user_ids, before.item_ids, fitted.conventions)
    later, added = None, log.events.take(np.zeros(0, int))
    if events is not None:
        # One night's rows are too few to tell a column's meaning by, so the fit's columns stand.
        found = {role: name for role, name in log.columns.items() if role in ROLES}
        conventions = dataclasses.replace(
            fitted.conventions, choices=found | fitted.conventions.choices
        )
        later = read(events, conventions=conventions, **reading)
        _check_ids(before, later)
        data, added = with_later_events(data, later)
        if repeats := len(later.events) - len(added):
            _log.info(f"Events that the model already had, which count once: {repeats}.")
    users, items = (
        _table(fitted, data, role, tables[role], later, reading) for role in ("user", "item")
    )
    data = data.with_tables(users, items)
    if not len(added) and all(_is_unchanged(fitted, data, role) for role in tables):
        return fitted

    run = Run(fitted.training.seed, validation=0, protocol=log.protocol)
    training = TrainingData(
        data, _side(fitted, data, added), log.protocol, len(added) / len(data.events)
    )
    earlier = Earlier(fitted.state, before.likes.shape)
    state = fitted.model.update(earlier, training, run.for_steps(fitted.training.steps))
    require_finite(state)
    new_users, new_items = np.subtract(data.shape, earlier.shape)
    _log.info(f"Added {len(added)} events, {new_users} users and {new_items} items.")
    inputs = *fitted.inputs, *input_digests(later.source if later else None, users, items)
    return dataclasses.replace(
        fitted,
        state=run.layout(data.shape).for_scoring(state),
        histories=UserHistories.of(data, fitted.model, training.side, log.protocol),
        titles=Titles.in_table(items, data.item_ids, fitted.titles),
        fallback=fallback_scores(data, log.protocol),
        inputs=tuple(dict.fromkeys(inputs)),
        log=EventLog.of(data, log.protocol, log.fitted),
        tables=stored_tables(data),
    )


def _check_ids(before: UserHistories, later: Interactions) -> None:
    """Ids in another form would all join as new ones, in silence."""
    if len(later.item_ids) > _ENOUGH_TO_JUDGE and all(
        (ours.find(theirs) < 0).all()
        for ours, theirs in [(before.item_ids, later.item_ids), (before.user_ids, later.user_ids)]
    ):
        raise InputError(
            "The model knows no user and no item of the new events. They have items like "
            f"{later.item_ids.values[:2].tolist()}, and it has "
            f"{before.item_ids.values[:2].tolist()}."
        )


def _table(
    fitted: Fitted,
    data: Interactions,
    role: str,
    source: "TableSource | None",
    later: Interactions | None,
    reading: dict[str, Any],
) -> SideTable | None:
    """The model's table, with the rows of any new one."""
    kept = fitted.tables[role].table if role in fitted.tables else None
    source = getattr(later, f"{role}_table", None) if source is None else source
    if source is None:
        return kept
    encoding = reading.get("encoding", "utf-8")
    new = read_side_table(source, role, data.id_hint(role), encoding, all_new=True)
    if role not in fitted.encoders:
        _log.warning(
            f"The model has learned from no {role} table. Fit it with one to use features."
        )
    return kept.updated(new) if kept else new


def _is_unchanged(fitted: Fitted, data: Interactions, role: str) -> bool:
    table, kept = getattr(data, f"{role}_table"), fitted.tables.get(role)
    return table is None or bool(kept and np.array_equal(table.to_bytes(), kept.parquet))


def _side(fitted: Fitted, data: Interactions, added: Events) -> SideFeatures:
    """The features of everyone and everything, in the terms that the model was fitted in."""
    before, model = fitted.histories, fitted.model
    if before.profiles and not model.takes_item_priors:
        users = data.shape[0]
        padding = (0, users - len(before.user_ids))
        profiles = Profiles(*(np.pad(p, [padding, (0, 0)][: p.ndim]) for p in before.profiles))
        if before.reader and added.texts is not None and len(added):
            profiles = profiles.joined(before.reader.read(added.texts.tolist(), added.users, users))
        side = SideFeatures(profiles, reader=before.reader)
    else:
        try:
            side = model.side_features(data, SideFeatures())
        except InputError:
            raise lost_priors() from None
    attributes = {
        f"{role}_attributes": encoder.aligned(
            getattr(data, f"{role}_table"), getattr(data, f"{role}_ids")
        )
        for role, encoder in fitted.encoders.items()
    }
    return dataclasses.replace(side, **attributes)  # type: ignore[arg-type]
