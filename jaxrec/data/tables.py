"""From a table of cells to `Interactions`, with every row accounted for."""

import dataclasses
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxrec.data.event_weights import EventWeights, parse_weights
from jaxrec.data.events import Events
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Conventions, Interactions, Remarks, Source
from jaxrec.data.kinds import settled, with_kinds, with_statuses
from jaxrec.data.ordering import Times, in_time_order
from jaxrec.data.ratings import (
    CHOSEN,
    COUNTS,
    EVENTS,
    NO_RATINGS,
    ORDERS,
    OWN_RULES,
    LikeRule,
    check_scale,
    infer_rule,
    scale_top,
)
from jaxrec.data.repeats import repeats
from jaxrec.errors import InputError, NoRows
from jaxrec.io.cells import as_series, place, rows_where
from jaxrec.io.columns import Choices
from jaxrec.io.names import Kind, rating_kind
from jaxrec.options import checked
from jaxrec.schema.events import Hints, infer_events
from jaxrec.schema.schema import Schema

_log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 1 << 20


class Rules(NamedTuple):
    """What is a like, as far as the caller or a fitted model says."""

    rule: LikeRule | None = None
    rule_is_given: bool = False
    weights: dict[str, float] | None = None
    weights_are_given: bool = False

    @classmethod
    def of(
        cls, min_rating: float | None, weights: EventWeights | None, model: Conventions | None
    ) -> Self:
        # One star is not a like, even for a model that was fitted without ratings.
        rule = model.rule if model and model.rule not in OWN_RULES else None
        if min_rating is not None:
            rule = LikeRule(CHOSEN, checked("min_rating", min_rating, float))
        parsed = (
            (model.event_weights if model else None) if weights is None else parse_weights(weights)
        )
        return cls(rule, min_rating is not None, parsed, weights is not None)


def settled_rule(
    values: np.ndarray,
    kind: Kind,
    rule: LikeRule | None,
    is_given: bool,
    where: Callable[[int], str] = lambda row: f"Entry {row + 1}",
) -> LikeRule:
    """The caller's rule, or else a model's if the values are on its scale, or else their own."""
    if rule is None:
        return infer_rule(values, kind, where)
    if np.isnan(values).all():
        return rule
    if not is_given:
        check_scale(rule, values, kind, where)
        return rule
    top = scale_top(float(np.nanmax(values)))
    return dataclasses.replace(rule, top=top if kind != "count" and top <= 100 else None)


def from_table(
    table: pd.DataFrame,
    header: bool,
    choices: Choices,
    hints: Hints,
    rules: Rules,
    files_may_overlap: bool = False,
) -> Interactions:
    """A night's events stay in the order of their rows, to be sorted with the model's own."""
    if not len(table):
        raise NoRows("No row has both a user and an item.")
    schema, table, time_fault = infer_events(table, header, choices, hints)
    rows = _typed_rows(schema, table)
    has_user = rows["user"].notna().to_numpy()
    complete = has_user & (rows["item"].notna().to_numpy() if "item" in rows else False)
    # In a history, a user with neither an item nor words is still owed a list.
    loose = has_user & ~complete & (choices.history and "text" in rows)
    if not (used := complete | loose).any():
        raise NoRows("No row has both a user and an item.")
    whole = rows_where(rows, complete)
    with ThreadPoolExecutor(2) as pool:
        (user_ids, users), (item_ids, items) = pool.map(
            Ids.of,
            [
                rows_where(rows["user"], used).rename(schema.roles["user"]),
                whole.get("item", whole["user"]).rename(schema.roles.get("item")),
            ],
        )
    texts = whole["text"].to_numpy(object) if "text" in rows else None
    events = Events(rows_where(users, complete[used]), items, texts=texts)
    events, rule = _with_feedback(events, whole, schema.roles, rules, choices.night)
    source = Source(
        len(table),
        schema,
        {role: schema.roles.get(role, "") for role in choices.given},
        int((~used).sum()),
        time_fault,
        rules.weights or {},
    )
    if "time" in rows:
        cells = rows_where(table[schema.roles["time"]], complete)
        times = Times.of(schema.columns[schema.roles["time"]], cells, whole)
        events = dataclasses.replace(events, times=times.values)
    if "time" in rows and files_may_overlap and isinstance(whole.index, pd.MultiIndex):
        is_first = ~repeats(events, whole.index.codes[0], rule)
        events, times, whole = events.take(is_first), times.take(is_first), whole[is_first]
    if choices.night:
        source = dataclasses.replace(source, places=whole.index)
    elif "time" in rows:
        events, fault = in_time_order(events, times)
        source = dataclasses.replace(
            source, time_fault=fault, has_ambiguous_dates=times.day_first is not None
        )
    remarks = (
        Remarks(users[loose[used]], rows["text"][loose].to_numpy(object)) if loose.any() else None
    )
    events = events if choices.night else settled(events, rule)
    data = Interactions(user_ids, item_ids, events, rule, source, remarks)
    _report(data)
    return data


def _typed_rows(schema: Schema, table: pd.DataFrame) -> pd.DataFrame:
    """A column for each role, from the schema applied to a batch of rows at a time."""
    used = table[list(schema.roles.values())]
    batches = (
        used.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(used), _ROWS_AT_ONCE)
    )
    with ThreadPoolExecutor(2) as pool:
        parts = list(pool.map(partial(_typed_batch, schema), batches))
    return pd.concat(parts, ignore_index=True).set_axis(table.index)


def _typed_batch(schema: Schema, batch: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for typed in schema.apply(batch).values():
        match role := typed.column.role:
            case "user" | "item":
                columns[role] = typed.ids.array
            case "text":
                columns[role] = typed.cells.astype("string").fillna("").array
            case "rating" | "weight":
                columns[role] = np.where(typed.unrated, np.nan, typed.amounts)
            case "time" | "clock":
                columns[role], columns[f"odd {role}"] = typed.amounts, typed.misfits
            case _ if typed.column.type == "time":  # That at which an order was cancelled.
                columns[role] = (
                    pd.Series("cancelled", range(len(batch))).where(typed.is_filled).array
                )
            case _:
                columns[role] = as_series(typed.texts).array
    return pd.DataFrame(columns, copy=False)


def _with_feedback(
    events: Events, rows: pd.DataFrame, names: dict[str, str], rules: Rules, is_night: bool
) -> tuple[Events, LikeRule]:
    values = rows["rating"].to_numpy() if "rating" in rows else None
    values = None if values is None or (np.isnan(values).all() and not is_night) else values
    kind, weights = rating_kind(names.get("rating", "")), rules.weights or {}
    if "event" in rows:
        if values is not None and kind != "count":
            raise InputError(
                f"Either the events in {names['event']!r} or the ratings in {names['rating']!r} "
                "could say what is a like. Set event_column or rating_column to nothing."
            )
        cells = rows["event"].rename(names["event"])
        return with_kinds(events, cells, values, weights, rules.weights_are_given), EVENTS
    rule = NO_RATINGS
    if values is not None:
        rule = settled_rule(
            values, kind, rules.rule, rules.rule_is_given, partial(place, rows.index)
        )
    if "status" in rows:
        statuses = [rows[role].rename(names[role]) for role in rows if role.startswith("status")]
        events = with_statuses(events, statuses, rows.get("order"), values, weights)
        return events, ORDERS if values is None else rule
    if values is None:
        return events, rule
    if kind == "count" or (kind == "unnamed" and rule == COUNTS):
        return dataclasses.replace(events, weights=values), rule
    counts = rows["weight"].to_numpy() if "weight" in rows else None
    return dataclasses.replace(events, weights=counts, ratings=values), rule


def _report(data: Interactions) -> None:
    if lacking := data.source.rows_without_id:
        users = data.source.schema.of_role("user")
        guests = (
            f" The user {' or '.join(users.missing)} is a guest." if users and users.missing else ""
        )
        _log.warning(f"Rows left out for lacking a user or an item: {lacking}.{guests}")
    if data.source.has_ambiguous_dates and not data.source.time_fault:
        _log.warning(
            "The dates can be read day first or month first, so only their order is used. Give "
            "--day_first or --noday_first."
        )
    values = data.events.weights if data.events.ratings is None else data.events.ratings
    if data.rule != EVENTS and values is not None and np.isnan(values).any() and data.unrated:
        first = np.isnan(np.asarray(data.ratings)).argmax()
        user, item = (
            data.user_ids.values[data.users[first]],
            data.item_ids.values[data.items[first]],
        )
        _log.warning(
            f"Pairs with no rating, which count as seen but not liked: {data.unrated}, such as "
            f"{str(user)!r} and {str(item)!r}."
        )
