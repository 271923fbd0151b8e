"""Telling ids that are new from known ones in another form, which would all join in silence."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError
from jaxrec.io.cells import spaced_rows

# So many ids of a strange pattern, with no known one among them, are not just newcomers.
_FEWEST_STRANGE, _ENOUGH_STRANGE, _JUDGED_IDS = 5, 20, 5000
_ENOUGH_UNKNOWN_ITEMS = 50
_MOST_EXTRA_DIGITS = 4


def check_respelled(ours: Ids, theirs: Ids, role: str, where: Callable[[int], str]) -> None:
    """Refuses known ids that have lost or gained leading zeros, or mostly have another case.

    `where` names the row of one of `theirs`, from its number.
    """
    if not (is_new := ours.find(theirs) < 0).any():
        return
    known, given = (ids.values.astype(str) for ids in (ours, theirs))
    for plain, fewest in {_without_zeros: 1, _without_case: int(np.sum(~is_new)) + 1}.items():
        if (plain_known := plain(known)).is_unique:  # Or the model tells such ids apart itself.
            twins = np.where(is_new, plain_known.get_indexer(plain(given)), -1)
            if np.sum(twins >= 0) >= fewest:
                first = int((twins >= 0).argmax())
                raise InputError(
                    f"{where(first)} has the {role} {given[first]!r}, which looks like the "
                    f"model's {known[twins[first]]!r} written another way. Export the ids as for "
                    "the fit; or, if they do differ, fit again on all the events."
                )


def check_new_ids(ours: Ids, theirs: Ids, role: str, where: Callable[[int], str]) -> None:
    """`check_respelled`, and refuses many ids that are all unknown and of another pattern."""
    check_respelled(ours, theirs, role, where)
    enough = np.clip(len(ours) // 2, _FEWEST_STRANGE, _ENOUGH_STRANGE)
    if len(theirs) < enough or (ours.find(theirs) >= 0).any():
        return
    if np.mean(_are_alike(_some(ours), _some(theirs))) < 0.5:
        raise InputError(
            f"{where(0)} has the {role} {str(theirs.values[0])!r}, and the model has ids like "
            f"{str(ours.values[0])!r} and knows none of the new ones. Export the ids as for the "
            "fit, or fit again."
        )


def check_not_swapped(data: Interactions, night: Interactions, where: Callable[[int], str]) -> None:
    """Refuses events of which the model knows no id, unless users and items change places."""
    users, items = night.events.users, night.events.items

    def known(user_ids: Ids, item_ids: Ids) -> tuple[np.ndarray, np.ndarray]:
        return (user_ids.find(night.user_ids) >= 0)[users], (item_ids.find(night.item_ids) >= 0)[
            items
        ]

    as_given, swapped = known(data.user_ids, data.item_ids), known(data.item_ids, data.user_ids)
    user, item = str(night.user_ids.values[users[0]]), str(night.item_ids.values[items[0]])
    if np.mean(swapped[0] & swapped[1]) > 0.8 and np.mean(as_given[0] & as_given[1]) < 0.2:
        cause = "The users and the items seem to be swapped."
    elif len(night.item_ids) > _ENOUGH_UNKNOWN_ITEMS and not np.any(as_given):
        cause = "The model knows no user and no item of the new events."
    else:
        return
    raise InputError(
        f"{cause} {where(0)} has the user {user!r} and the item {item!r}, and the model has users "
        f"like {str(data.user_ids.values[0])!r} and items like {str(data.item_ids.values[0])!r}."
    )


def _without_zeros(ids: pd.Index) -> pd.Index:
    return ids.str.replace(r"^0+(\d+)$", r"\1", regex=True)


def _without_case(ids: pd.Index) -> pd.Index:
    return ids.str.lower()


def _some(ids: Ids) -> pd.Series:
    return spaced_rows(pd.Series(ids.values.astype(str), dtype=object), _JUDGED_IDS)


def _are_alike(known: pd.Series, given: pd.Series) -> pd.Series:
    """Which of the given ids have a known pattern and, as a barcode is no sku, a likely length."""
    digits = known[known.str.isdigit()].str.len()
    is_likely = given.str.len().between(
        digits.min() - _MOST_EXTRA_DIGITS, digits.max() + _MOST_EXTRA_DIGITS
    )
    return _patterns(given).isin(_patterns(known)) & (is_likely | ~given.str.isdigit())


def _patterns(texts: pd.Series) -> pd.Series:
    """Whether each has letters, whether it has digits, and which marks it has."""
    return texts.map(
        lambda text: frozenset("a" if c.isalpha() else "9" if c.isdigit() else c for c in text)
    )
