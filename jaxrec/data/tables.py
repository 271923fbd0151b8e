"""From a table of cells to `Interactions`, with every row accounted for."""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxrec.data.event_weights import EventWeights, parse_weights, weigh, with_looks_settled
from jaxrec.data.events import Events
from jaxrec.data.ids import Ids, clean_ids
from jaxrec.data.interactions import Conventions, Interactions, Remarks, Source
from jaxrec.data.ordering import in_time_order
from jaxrec.data.ratings import (
    CHOSEN,
    COUNTS,
    EVENTS,
    NO_RATINGS,
    LikeRule,
    check_scale,
    infer_rule,
    scale_top,
    without_placeholders,
)
from jaxrec.errors import InputError
from jaxrec.io.cells import as_text_cells, parse_ratings, place, rows_where
from jaxrec.io.columns import Choices
from jaxrec.io.names import Kind, rating_kind
from jaxrec.io.roles import arrange
from jaxrec.io.times import parse_times
from jaxrec.options import checked

_log = logging.getLogger(__name__)


class Rules(NamedTuple):
    """What is a like, as far as the caller or a fitted model says."""

    rule: LikeRule | None = None
    rule_is_given: bool = False
    weights: dict[str, float] | None = None
    weights_are_given: bool = False
    day_first: bool | None = None

    @classmethod
    def of(
        cls, min_rating: float | None, weights: EventWeights | None, model: Conventions | None
    ) -> Self:
        # One star is not a like, even for a model that was fitted without ratings.
        rule = model.rule if model and model.rule not in (NO_RATINGS, EVENTS) else None
        if min_rating is not None:
            rule = LikeRule(CHOSEN, checked("min_rating", min_rating, float))
        parsed = (
            (model.event_weights if model else None) if weights is None else parse_weights(weights)
        )
        return cls(
            rule,
            min_rating is not None,
            parsed,
            weights is not None,
            model.day_first if model else None,
        )


def settled_rule(
    values: np.ndarray,
    kind: Kind,
    rule: LikeRule | None,
    is_given: bool,
    where: Callable[[int], str] = str,
) -> LikeRule:
    """The caller's rule, or else a model's if the values are on its scale, or else their own."""
    if rule is None:
        return infer_rule(values, kind, where)
    if not is_given:
        check_scale(rule, values, kind)
        return rule
    top = scale_top(float(np.nanmax(values)))
    return dataclasses.replace(rule, top=top if kind != "count" and top <= 100 else None)


def from_table(table: pd.DataFrame, header: bool, choices: Choices, rules: Rules) -> Interactions:
    if not len(table):
        raise InputError("No row has both a user and an item.")
    table, roles, time_fault = arrange(table, header, choices)
    users = clean_ids(table[roles["user"]])
    items = clean_ids(table[roles["item"]]) if "item" in roles else users.mask(users.notna())
    texts = table[roles["text"]].astype("string").fillna("") if "text" in roles else None
    complete = (users.notna() & items.notna()).to_numpy()
    # In a history, a user with neither an item nor words is still owed a list.
    loose = users.notna().to_numpy() & ~complete & (choices.history and texts is not None)
    used = complete | loose
    if not used.any():
        raise InputError("No row has both a user and an item.")
    cells = {role: rows_where(table[name], complete) for role, name in roles.items()}
    user_ids, user_of_row = Ids.of(rows_where(users, used))
    item_ids, item_of_row = Ids.of(rows_where(items, complete))
    reviews = None if texts is None else texts[complete].to_numpy(object)
    events, rule = _with_feedback(
        Events(user_of_row[complete[used]], item_of_row, texts=reviews), cells, rules
    )
    dates: dict[str, Any] = {}
    if "time" in cells:
        times = cells["time"]
        if "clock" in cells:
            times = (
                as_text_cells(times) + " " + as_text_cells(cells["clock"]).fillna("0:00")
            ).rename(times.name)
        parsed = parse_times(times, rules.day_first)
        events, time_fault = in_time_order(events, times, parsed)
        dates = {"day_first": parsed.day_first, "has_ambiguous_dates": len(parsed.readings) > 1}
    verdicts = events.ratings if rule == EVENTS else None
    events = with_looks_settled(events) if rule == EVENTS else events
    remarks = None
    if texts is not None and loose.any():
        remarks = Remarks(user_of_row[loose[used]], texts[loose].to_numpy(object))
    picked = {role: roles.get(role, "") for role in choices.given}
    source = Source(len(table), roles, picked, int((~used).sum()), time_fault, rules.weights or {})
    source = dataclasses.replace(source, verdicts=verdicts, **dates)
    data = Interactions(user_ids, item_ids, events, rule, source, remarks)
    _report(data)
    return data


def _with_feedback(
    events: Events, cells: Mapping[str, pd.Series], rules: Rules
) -> tuple[Events, LikeRule]:
    column = cells.get("rating")
    values = None if column is None else parse_ratings(column)
    values = None if values is None or np.isnan(values).all() else values
    kind = rating_kind("" if column is None else str(column.name))
    if "event" in cells:
        if values is not None and kind != "count":
            raise InputError(
                f"Either the events in {cells['event'].name!r} or the ratings in "
                f"{cells['rating'].name!r} could say what is a like. Set event_column or "
                "rating_column to nothing."
            )
        weights, verdicts = weigh(cells["event"], rules.weights or {}, rules.weights_are_given)
        if values is not None:  # A negative quantity is a return.
            weights, verdicts = (
                weights * (np.nan_to_num(values) >= 0),
                np.where(values < 0, 0, verdicts),
            )
        return dataclasses.replace(events, weights=weights, ratings=verdicts), EVENTS
    if column is None or values is None:
        return events, NO_RATINGS
    if kind != "count" and not (rules.rule and rules.rule.reason == CHOSEN):
        values = without_placeholders(values)
    rule = settled_rule(values, kind, rules.rule, rules.rule_is_given, partial(place, column.index))
    if kind == "count" or (kind == "unnamed" and rule == COUNTS):
        return dataclasses.replace(events, weights=values), rule
    counts = parse_ratings(cells["weight"]) if "weight" in cells else None
    return dataclasses.replace(events, weights=counts, ratings=values), rule


def _report(data: Interactions) -> None:
    if repeats := len(data.events) - len(data):
        _log.info(f"Rows that repeat an earlier user and item: {repeats}.")
    if data.source.rows_without_id:
        _log.warning(f"Rows left out for lacking a user or an item: {data.source.rows_without_id}.")
    if data.unrated and data.rule != EVENTS:
        first = np.isnan(np.asarray(data.ratings)).argmax()
        user, item = (
            data.user_ids.values[data.users[first]],
            data.item_ids.values[data.items[first]],
        )
        _log.warning(
            f"Pairs with no rating, which count as seen but not liked: {data.unrated}, such as "
            f"{str(user)!r} and {str(item)!r}."
        )
