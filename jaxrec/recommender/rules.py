"""From the rules that a caller gives, in ids and columns, to the `Rules` of a list.

A new rule is a field of `RuleArguments`, and a function in `_RULES` that applies its value.
"""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np
import pandas as pd

from jaxrec.base.query import Queries
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import binary_matrix
from jaxrec.data.item_files import filter_of
from jaxrec.data.item_sets import ItemSets
from jaxrec.errors import InputError, blaming, unknown
from jaxrec.io.frames import as_frame, number_rows
from jaxrec.recommender.notes import note
from jaxrec.recommender.queries import Names, as_list, found_items, known_items, require_rankable
from jaxrec.recommender.storage import Fitted
from jaxrec.retrieval.rules import Rules


class FilterArguments(TypedDict, total=False):
    """Which items a list may hold."""

    only: Names
    """The items to choose from, if not all; or a dict from some users to their own."""
    exclude: Names
    """Items never to list; or a dict from some users to their own."""
    where: Mapping[str, Any] | None
    """Conditions on the item table, as in `{"category": "Toys", "price": {"<": 20}}`."""


class RuleArguments(FilterArguments, total=False):
    """The rules of a user's list."""

    max_per: Mapping[str, Any] | None
    """The most items in a list that share a value, as in `{"brand": 2}`."""
    allow_seen: bool
    """Whether a user's own items may be listed, but for those that they rejected."""


class Request(NamedTuple):
    fitted: Fitted
    queries: Queries
    labels: Sequence[object] | pd.Index | None
    """The id of each query's user; None if the lists are not for users."""
    rules: Rules = Rules()

    def under(self, arguments: Mapping[str, Any], known: type = RuleArguments) -> "Request":
        """With those rules applied."""
        if strangers := arguments.keys() - known.__annotations__.keys():
            raise TypeError(f"There is no argument {min(strangers)!r}.")
        request: Request = self
        for name, apply in _RULES.items():
            if arguments.get(name) is not None:
                with blaming(name):
                    request = apply(request, arguments[name])
        return request

    def changing(self, **rules: Any) -> Self:
        return self._replace(rules=dataclasses.replace(self.rules, **rules))

    def allowing(self, items: np.ndarray) -> Self:
        allowed = self.rules.allowed
        return self.changing(allowed=items if allowed is None else allowed & items)


def _allow_seen(request: Request, is_allowed: bool) -> Request:
    return request._replace(queries=request.queries.allowing_seen()) if is_allowed else request


def _only(request: Request, given: Any) -> Request:
    if isinstance(given := _as_filter(given, "only"), Mapping):
        return request.changing(own=_own_items(request, given))
    fitted = request.fitted
    items = known_items(fitted, as_list(given), needed=True)
    if fitted.has_item_table and fitted.model.personal:
        require_rankable(fitted, items)
    allowed = np.zeros(len(fitted.histories.item_ids), bool)
    allowed[items] = True
    return request.allowing(allowed)


def _exclude(request: Request, given: Any) -> Request:
    if isinstance(given := _as_filter(given, "exclude"), Mapping):
        banned = request.queries.exclude.matrix + _own_items(request, given).matrix[:, :-1]
        queries = dataclasses.replace(request.queries, exclude=ItemSets.of(banned))
        return request._replace(queries=queries)
    allowed = np.ones(len(request.fitted.histories.item_ids), bool)
    allowed[known_items(request.fitted, as_list(given))] = False
    return request.allowing(allowed)


def _where(request: Request, conditions: Mapping[str, Any]) -> Request:
    if not conditions:
        return request
    met = request.fitted.item_columns.where(conditions)
    for message in met.notes:
        note(message)
    return request.allowing(met.items)


def _max_per(request: Request, limits: Mapping[str, Any]) -> Request:
    if not limits:
        return request
    return request.changing(
        steps=(*request.rules.steps, request.fitted.item_columns.max_per(limits))
    )


_RULES: dict[str, Callable[[Request, Any], Request]] = {
    "allow_seen": _allow_seen,
    "only": _only,
    "exclude": _exclude,
    "where": _where,
    "max_per": _max_per,
}
"""In the order in which they apply."""


def _as_filter(given: Any, kind: str) -> Any:
    """A list of items, or a dict of each user's, from those or from a table of either."""
    is_table = hasattr(given, "columns") and (table := as_frame(given)) is not None
    return filter_of(number_rows(table), kind) if is_table else given


def _own_items(request: Request, given: Mapping[object, Names]) -> ItemSets:
    """Laid out as `Rules.own` is. It is an error if none of the users is known."""
    fitted, labels, users = request.fitted, request.labels, list(given)
    if labels is None:
        raise InputError("only and exclude must be lists of items here.")
    rows, catalogue = Ids(pd.Index(labels)).find(users), len(fitted.histories.item_ids)
    if (strangers := (rows < 0) & (fitted.histories.user_ids.find(users) < 0)).any():
        error = unknown("user", users[int(strangers.argmax())], labels, of="a filter")
        if strangers.all():
            raise error
        note(f"{error} Left out as unknown: {strangers.sum()} of {len(users)} users.")
    lists = [as_list(given[user]) for user in itertools.compress(users, rows >= 0)]
    rows, columns = rows[rows >= 0], found_items(fitted, list(itertools.chain(*lists)))
    owners = np.repeat(rows, list(map(len, lists)))[columns >= 0]
    marks = np.append(columns[columns >= 0], np.full(len(rows), catalogue))
    return ItemSets.of(binary_matrix(np.append(owners, rows), marks, (len(labels), catalogue + 1)))
