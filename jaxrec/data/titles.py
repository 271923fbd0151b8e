"""Items' titles, and lists of items, from files; and finding an item by its title."""

import dataclasses
import logging
import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions
from jaxrec.data.side_tables import SideTable
from jaxrec.data.table_reading import TableHint, id_column, raw_table, with_variants_described
from jaxrec.errors import InputError
from jaxrec.io.cells import as_series, cell_text
from jaxrec.io.names import OWN_TITLE, title_rank
from jaxrec.schema.column import Column
from jaxrec.schema.ids import clean_ids
from jaxrec.schema.lists import one_item_a_row

_log = logging.getLogger(__name__)

TitleSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pd.Series | Mapping[Any, str]"


def read_titles(
    source: TitleSource, encoding: str = "utf-8", items: Ids | None = None
) -> pd.Series:
    """Titles, indexed by the text of their ids. An id that has several rows gets its first title.

    Args:
        source: a mapping from id to title, or a file or a DataFrame with an item column and one
            named like `title`, `name` or `description`. Without a header they are the first two.
            An export of orders will do.
        encoding: that of a text file.
        items: a model's `item_ids`, by which to choose among several columns of ids.
    """
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).rename_axis("item").reset_index(name="title")
    hint = TableHint(items or Ids([]))
    table, header, _ = raw_table(source, "item", hint, encoding)
    names = list(table.columns)
    title = _title_column(names) if header and names[:1] != ["0"] else "".join(names[1:2])
    if len(names) < 2 or not title:
        raise InputError(f"Titles need an id column and a `title` column, not {names[:30]}.")
    ids = id_column(table.drop(columns=title), "item", hint)
    table = one_item_a_row(with_variants_described(table, ids)[[ids, title]], ids, "")
    pairs = pd.DataFrame(
        {
            "id": clean_ids(table[ids]).astype("string").array,
            "title": as_series(Column("text").read(table[title]).texts).array,
        }
    )
    return pairs.dropna().drop_duplicates("id").set_index("id")["title"]


def _title_column(names: Iterable[str]) -> str:
    ranks = {name: rank for name in names if (rank := title_rank(name)) is not None}
    return min(ranks, key=ranks.__getitem__, default="")


@dataclasses.dataclass(frozen=True, eq=False)
class Titles:
    """A title for each of a model's items, empty where there is none."""

    ids: Ids
    values: np.ndarray

    @classmethod
    def of(cls, source: TitleSource, ids: Ids) -> Self:
        titles = read_titles(source, items=ids)
        values = cls.found(titles, ids).values
        if (untitled := np.sum(values == "")) == len(ids):
            raise InputError(
                f"No id among the titles is an item. They have ids like {titles.index[:2].tolist()}"
                f", and the items {ids.values[:2].tolist()}."
            )
        if untitled:
            _log.warning(f"Items with no title: {untitled} of {len(ids)}.")
        return cls(ids, values)

    @classmethod
    def in_table(cls, table: SideTable | None, ids: Ids) -> Self | None:
        """Those in an item table's `title` or `name` column, but not in one like `brand_name`."""
        name = _title_column(table.cells if table else [])
        if not (table and name and title_rank(name) in OWN_TITLE):
            return None
        return cls.first_of(
            ids, cls.found(as_series(table.columns[name].texts, table.ids.values), ids)
        )

    @classmethod
    def found(cls, titles: pd.Series, ids: Ids) -> Self:
        """From titles by id, of which any or none may be those of `ids`."""
        values, titles = np.full(len(ids), "", object), titles.dropna()
        rows = ids.find(Ids(titles.index))
        values[rows[rows >= 0]] = titles.to_numpy(object)[rows >= 0]
        return cls(ids, values)

    @classmethod
    def first_of(cls, ids: Ids, *choices: Self | None) -> Self | None:
        """For each item, its title in the first of the choices that has one."""
        values = np.full(len(ids), "", object)
        for each in filter(None, choices):
            own = values[: len(each.values)]
            own[own == ""] = each.values[own == ""]
        return cls(ids, values) if (values != "").any() else None

    def unlike(self, others: Self | None) -> Self:
        """Only the titles that `others` do not have too."""
        is_same = others is not None and self.values == others.values
        return type(self)(self.ids, np.where(is_same, "", self.values))

    def find(self, names: Iterable[object]) -> np.ndarray:
        """The position of each id or title, or -1. Case and a missing year do not matter."""
        texts = [cell_text(name) for name in names]
        found = self.ids.find(texts)
        for place in np.flatnonzero(found < 0):
            found[place] = self._find_title(texts[place])
        return found

    def identified(self, data: Interactions) -> Interactions:
        """The data with ids in place of any items that it names by title."""
        given = data.item_ids.values.astype(str)
        found = self.find(given)
        names = given.where(found < 0, self.ids.values.astype(str)[found])
        if names.has_duplicates:
            raise InputError(f"The item {names[names.duplicated()][0]!r} is named in two ways.")
        return dataclasses.replace(data, item_ids=Ids(names))

    def _find_title(self, name: str) -> int:
        if name.isdigit():  # An unknown id, though there is a film called "1408".
            return -1
        exact, plain = self._by_form
        matches = exact.get(name) or plain.get(_plain(name)) or [-1]
        if len(matches) > 1:
            choices = "; ".join(f"{self.ids.values[m]} for {self.values[m]!r}" for m in matches[:8])
            raise InputError(f"The title {name!r} fits several items. Give an id: {choices}.")
        return matches[0]

    @cached_property
    def _by_form(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact: dict[str, list[int]] = {}
        plain: dict[str, list[int]] = {}
        for position in np.flatnonzero(self.values != "").tolist():
            title = self.values[position]
            exact.setdefault(title, []).append(position)
            for form in {_plain(title), _plain(re.sub(r"\s*\(\d{4}\)$", "", title))}:
                plain.setdefault(form, []).append(position)
        return exact, plain


def _plain(title: str) -> str:
    """MovieLens writes "Matrix, The (1999)"."""
    return re.sub(r"^(.*?), (the|an?)( \(.*)?$", r"\2 \1\3", " ".join(title.casefold().split()))
