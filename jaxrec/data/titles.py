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

from jaxrec.data.ids import Ids, clean_ids, id_text
from jaxrec.data.interactions import Interactions
from jaxrec.data.side_tables import SideTable
from jaxrec.errors import InputError
from jaxrec.io.columns import Choices
from jaxrec.io.files import Reading, number_rows, read_table
from jaxrec.io.names import id_rank, key_of

_log = logging.getLogger(__name__)

TitleSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pd.Series | Mapping[Any, str]"
_ITEMS = Choices({}, {}, about="item")


def read_titles(source: TitleSource, encoding: str = "utf-8") -> pd.Series:
    """Titles, indexed by the text of their ids.

    Args:
        source: a mapping from id to title, or a file or a DataFrame with an item column and one
            named like `title` or `name`. Without a header they are the first two.
        encoding: that of a text file.
    """
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).rename_axis("item").reset_index(name="title")
    if isinstance(source, pd.DataFrame):
        table, header = number_rows(source), not isinstance(source.columns, pd.RangeIndex)
    else:
        table, header = read_table(source, Reading(_ITEMS, encoding))
    names = list(table.columns)
    titled = _title_columns(names)
    others = [name for name in names if name not in titled[:1]]
    if len(names) < 2 or (header and not titled):
        raise InputError(f"Titles need an id column and a `title` column, not {names[:30]}.")
    ids = _ITEMS.match(others).get("item", others[0])
    title = titled[0] if titled else names[1]
    pairs = pd.DataFrame(
        {
            "id": clean_ids(table[ids]).astype("string"),
            "title": table[title].astype("string").str.strip(),
        }
    )
    pairs = pairs.replace({"title": {"": pd.NA}}).dropna().drop_duplicates()
    if (twice := pairs["id"].duplicated()).any():
        raise InputError(f"The item {pairs['id'][twice].iloc[0]!r} has two titles. Keep one.")
    return pairs.set_index("id")["title"]


def _title_columns(names: list[str]) -> list[str]:
    return [name for end in ("title", "name") for name in names if key_of(name).endswith(end)]


@dataclasses.dataclass(frozen=True, eq=False)
class Titles:
    """A title for each of a model's items, empty where there is none."""

    ids: Ids
    values: np.ndarray

    @classmethod
    def of(cls, source: TitleSource, ids: Ids) -> Self:
        titles = read_titles(source)
        values = titles.reindex(ids.values.astype(str)).fillna("").to_numpy(object)
        if (untitled := np.sum(values == "")) == len(ids):
            raise InputError(
                f"No id among the titles is an item. They have ids like {titles.index[:2].tolist()}"
                f", and the items {ids.values[:2].tolist()}."
            )
        if untitled:
            _log.warning(f"Items with no title: {untitled} of {len(ids)}.")
        return cls(ids, values)

    @classmethod
    def in_table(
        cls, table: SideTable | None, ids: Ids, earlier: Self | None = None
    ) -> Self | None:
        """Those in an item table's `title` or `name` column, and else any `earlier` ones."""
        values = np.full(len(ids), "", object)
        if earlier:
            values[: len(earlier.values)] = earlier.values
        # A column such as `brand_name` names something else.
        names = (n for n in _title_columns(list(table.cells) if table else []) if _is_own_name(n))
        if table and (name := next(names, None)):
            rows, titled = ids.find(table.ids), table.cells[name].notna().to_numpy()
            values[rows[titled & (rows >= 0)]] = table.cells[name][titled & (rows >= 0)]
        return cls(ids, values) if (values != "").any() else None

    def find(self, names: Iterable[object]) -> np.ndarray:
        """The position of each id or title, or -1. Case and a missing year do not matter."""
        texts = [id_text(name) for name in names]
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


def _is_own_name(name: str) -> bool:
    return key_of(name) in ("title", "name") or id_rank(name, "item") is not None


def _plain(title: str) -> str:
    """MovieLens writes "Matrix, The (1999)"."""
    return re.sub(r"^(.*?), (the|an?)( \(.*)?$", r"\2 \1\3", " ".join(title.casefold().split()))
