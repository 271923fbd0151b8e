"""From the ids, titles and words that a caller gives to the queries of a model."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from jaxrec.base.query import Queries
from jaxrec.data.interactions import Interactions
from jaxrec.data.reading import Data, read
from jaxrec.errors import InputError, blaming, unknown
from jaxrec.recommender.notes import note
from jaxrec.recommender.storage import Fitted
from jaxrec.schema.tables import infer_table, profile_cells

Names: TypeAlias = Iterable[object] | str | int | None
"""One id or title, or several."""
NEW_USER = "new"


def build_query(
    fitted: Fitted,
    users: Names = None,
    items: Names = None,
    text: Names = None,
    history: "Data | None" = None,
    profile: Mapping[str, Any] | None = None,
    distinct: bool = True,
) -> tuple[pd.Index, Queries]:
    """The label and the query of each user that `recommend`'s arguments describe."""
    histories, one_new_user = (
        fitted.histories,
        any(each is not None for each in (items, text, profile)),
    )
    if one_new_user + (users is not None) + (history is not None) > 1:
        raise InputError("Give only one of: users; any of items, text and profile; history.")
    if one_new_user:
        return pd.Index([NEW_USER]), one_query(fitted, None, items, text, profile)
    if history is not None:
        data = read_history(fitted, history)
        known_items(fitted, data.item_ids.values)
        return data.user_ids.values, histories.history_queries(data).without_idle_histories(
            fitted.rankable
        )
    rows = user_numbers(fitted, users)
    rows = pd.unique(rows) if distinct else rows
    return histories.user_ids.values[rows], histories.everyone[rows]


def one_item(fitted: Fitted, item: object) -> int:
    with blaming("item"):
        return int(known_items(fitted, [item], needed=True)[0])


def read_history(fitted: Fitted, history: Data) -> Interactions:
    data = read(history, conventions=fitted.conventions, history=True)
    if data.remarks and not len(data):
        _require_reader(fitted)
    return fitted.titles.identified(data) if fitted.titles else data


def one_query(
    fitted: Fitted,
    user: Any = None,
    items: Names = None,
    text: Names = None,
    profile: Mapping[str, Any] | None = None,
) -> Queries:
    """That of a known user, or else of the visitor whom the other arguments describe."""
    if user is not None:
        with blaming("user"):
            if any(each is not None for each in (items, text, profile)):
                raise InputError("Give either a user, or any of items, text and profile.")
            if len(rows := user_numbers(fitted, user)) != 1:
                raise InputError("Give one user, or the items of one new user.")
        return fitted.histories.everyone[rows[0] : rows[0] + 1]
    with blaming("text"):
        if texts := [each if isinstance(each, str) else "" for each in as_list(text)]:
            _require_reader(fitted)
    with blaming("items"):
        found = found_items(fitted, as_list(items))
    found = found[found >= 0]
    # Items that nobody has liked, and that no table describes, say nothing of a taste.
    is_idle = not (fitted.histories.is_liked[found].any() or fitted.rankable[found].any())
    query = fitted.histories.visitor(found, texts)
    query = query.showing(np.zeros(len(query.history.items), bool)) if is_idle else query
    if texts and query.profiles and not query.profiles.reviews.any():
        outcome = "comes from the items alone" if len(query.history.items) else "is not personal"
        note(f"The model knows no word of the text, so the list {outcome}.")
    with blaming("profile"):
        return (
            dataclasses.replace(query, attributes=_described(fitted, profile)) if profile else query
        )


def _described(fitted: Fitted, profile: Mapping[str, Any]) -> np.ndarray:
    if "user" not in fitted.encoders:
        raise InputError(
            f"This {fitted.name} model has learned from no user table, so it cannot use a profile. "
            "Fit auto with a user_table."
        )
    if not isinstance(profile, Mapping):
        raise InputError("profile must give a value for each of some columns, as in {'age': 30}.")
    known, encoder = fitted.side_tables["user"].table.schema, fitted.encoders["user"]
    for name in profile:
        if not known.named(str(name)):
            raise unknown("column", name, known.columns, of="the profile")
    cells = profile_cells({str(name): value for name, value in profile.items()})
    return encoder.encode(infer_table(cells, known).apply(cells), 1).dense


def require_rankable(fitted: Fitted, items: np.ndarray) -> None:
    """Refuses items of which the model knows neither a like nor a feature."""
    if len(items) and not (fitted.histories.is_liked[items].any() or fitted.rankable[items].any()):
        raise InputError(
            f"No user likes {str(fitted.histories.item_ids.values[items[0]])!r}, so the model "
            "knows nothing about it. To rank new items, fit auto with an item_table."
        )


def user_numbers(fitted: Fitted, users: Names) -> np.ndarray:
    """The number of each, in order; of every user for None."""
    ids = fitted.histories.user_ids
    if users is None:
        return np.arange(len(ids))
    rows = ids.find(listed := as_list(users))
    if (rows < 0).any():
        error = unknown("user", listed[int(rows.argmin())], ids.listed)
        raise InputError(f"{error} For a new user, give their items or history.")
    return rows


def item_numbers(fitted: Fitted, items: Names) -> np.ndarray:
    """The number of each, in order. An unknown one is an error."""
    columns = (fitted.titles or fitted.histories.item_ids).find(listed := as_list(items))
    if (columns < 0).any():
        one_item(fitted, listed[int(columns.argmin())])
    return columns


def known_items(fitted: Fitted, items: Any, needed: bool = False) -> np.ndarray:
    """The numbers of those that the model knows. If `needed`, knowing none is an error."""
    columns = found_items(fitted, items, needed)
    return np.unique(columns[columns >= 0])


def found_items(fitted: Fitted, items: Any, needed: bool = False) -> np.ndarray:
    ids, titles = fitted.histories.item_ids, fitted.titles
    columns = (titles or ids).find(items)
    if missing := np.sum(columns < 0):
        names = itertools.chain(ids.listed, filter(None, titles.values) if titles else ())
        error = unknown("item", items[int(columns.argmin())], names)
        if needed and missing == len(columns):
            raise error
        note(f"{error} Left out as unknown: {missing} of {len(columns)} items.")
    return columns


def _require_reader(fitted: Fitted) -> None:
    if not fitted.histories.reader:
        raise InputError(
            f"This {fitted.name} model does not read text when it ranks. Give items, or fit auto "
            "or vae_hprior with its defaults on data with reviews."
        )


def as_list(given: Names) -> list[object]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
