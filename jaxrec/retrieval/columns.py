"""A shop's rules, in the terms of its item table: `where` and `max_per`.

A rule that some item's cell leaves undecided is refused, and never guessed at.
"""

import operator
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxrec.data.ids import Ids
from jaxrec.data.interactions import binary_matrix
from jaxrec.data.item_sets import ItemSets
from jaxrec.data.side_tables import SideTable
from jaxrec.errors import InputError, unknown
from jaxrec.io.cells import LISTS, as_series, cell_text, texts_of
from jaxrec.io.names import key_of
from jaxrec.options import checked
from jaxrec.retrieval.rules import MaxPer
from jaxrec.schema.column import Typed

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_VALUES = 1000
_KEPT_ANSWERS = 32


class Met(NamedTuple):
    items: np.ndarray
    """`[items]`, those that meet some conditions."""
    notes: tuple[str, ...] = ()
    """One for each column in which no item has a value that was named."""


class ItemColumns:
    """The columns of some item tables, for a catalogue. Of two alike, the later one stands."""

    def __init__(self, tables: Sequence[SideTable], ids: Ids) -> None:
        self._columns: dict[str, _Column] = {}
        for table in tables:
            rows = table.ids.find(ids)
            kept = {n: c for n, c in self._columns.items() if not table.schema.named(n)}
            self._columns = kept | {n: _Column(c, rows, ids) for n, c in table.columns.items()}
        self._by_key = {key_of(name): column for name, column in self._columns.items()}

    def where(self, conditions: Mapping[str, Any]) -> Met:
        """A condition is a value, a list of which any will do, or a dict from `=`, `!=`, `<`, `<=`,
        `>` or `>=` to values. An empty cell meets only `!=`.
        """
        answers = [
            self._column(name).meets(test, _texts(name, value, several=test not in _ORDERS))
            for name, condition in _pairs(conditions, "where", '{"category": "Toys"}')
            for test, value in _tests(condition)
        ]
        notes = dict.fromkeys(note for each in answers for note in each.notes)
        return Met(np.logical_and.reduce([each.items for each in answers]), tuple(notes))

    def max_per(self, limits: Mapping[str, Any]) -> MaxPer:
        return MaxPer(
            tuple(
                (self._column(name).groups, checked(f"max_per's {name}", most, int, least=1))
                for name, most in _pairs(limits, "max_per", '{"brand": 2}')
            )
        )

    def prepare(self) -> None:
        """Does now what the first rule on each column would have to."""
        for column in self._columns.values():
            if column.type != "vector":
                column.meets("=", ("",))

    def _column(self, name: str) -> "_Column":
        if not (column := self._columns.get(name) or self._by_key.get(key_of(str(name)))):
            raise unknown("column", name, self._columns, of="the item table")
        if column.type == "vector":
            raise InputError(f"{name} holds vectors, which a rule cannot use.")
        return column


class _Column:
    """A cell may hold several values, and its item meets a condition if any of them does."""

    def __init__(self, typed: Typed, rows: np.ndarray, ids: Ids) -> None:
        self._whole, self._rows, self._ids = typed, rows, ids
        self._name, self.type = typed.cells.name, typed.column.type
        self.meets = lru_cache(_KEPT_ANSWERS)(self._meets)  # A shop asks the same again and again.

    @cached_property
    def groups(self) -> ItemSets:
        """Each item's, with a group for each value."""
        items, values = self._cells.parts
        codes, distinct = values.distinct
        keys = pd.Series([values.spelling(text) for text in distinct.to_pylist()], dtype=object)[
            codes
        ]
        if self.type in ("number", "time", "flag"):  # 5 is 5.00, and yes is true.
            keys = keys.where(np.isnan(values.amounts), values.amounts)
        groups, names = pd.factorize(keys)
        return ItemSets.of(binary_matrix(items, groups, (len(self._rows), len(names))))

    def _meets(self, test: str, values: tuple[str, ...]) -> Met:
        operands = self._cells.column.read_values(list(values))
        if test in _ORDERS:
            return Met(self._ordered(test, operands))
        found, lacking = self._equal(operands)
        if not lacking:
            return Met(~found if test == "!=" else found)
        example = next(iter(self._cells.distinct[1][:1].to_pylist()), None)
        others = f" Others have values like {example[:40]!r}." if example else ""
        note = f"No item has {self._name}={lacking[0][:40]}.{others}"
        return Met(~found if test == "!=" else found, (note,))

    def _ordered(self, test: str, operands: Typed) -> np.ndarray:
        values, (bound,) = self._cells.parts[1], operands.amounts
        rule = f"{self._name} {test} {operands.cells.iloc[0][:40]}"
        if not len(values.cells) or (
            self.type in ("tags", "text") and np.isnan(values.amounts).all()
        ):
            raise InputError(f"{rule} needs numbers or dates on both sides.{self._example(values)}")
        if np.isnan(bound):
            wanted = "a date such as 2024-01-31" if self.type == "time" else "a plain number"
            raise InputError(f"{rule} needs {wanted}, as the column holds.{self._example(values)}")
        self._refuse(rule, np.isnan(values.amounts))
        return self._items(_ORDERS[test](values.amounts, bound))

    def _equal(self, operands: Typed) -> tuple[np.ndarray, list[str]]:
        """The items that have any of the values, and the values that none has."""
        values, texts = self._cells.parts[1], operands.cells.tolist()
        cells = [self._by_term.get(operands.spelling(text), []) for text in texts]
        is_had, is_cell = (
            np.array(list(map(bool, cells)), bool),
            np.zeros(len(self._cells.terms) + 1, bool),
        )
        is_cell[[cell for some in cells for cell in some]] = True
        found, rule = is_cell[self._cells.distinct[0]], f"{self._name} = {''.join(texts[:1])[:40]}"
        for position, text in enumerate(texts):
            if (blanks := self._by_word_for_missing.get(text.lower())) is not None:
                found[blanks] = is_had[position] = True
        if self.type in ("number", "time"):
            amounts = np.where(operands.are_codes, np.nan, operands.amounts)
            if not np.isnan(amounts).all():
                self._refuse(rule, values.ambiguous)
            found |= self._items(np.isin(values.amounts, amounts))
            is_had |= np.isin(amounts, values.amounts)
        # True fits yes, and any stock above 0. Among other tags, no may well be Norway.
        is_answer = operands.are_plain_answers & (~is_had | (self.type in ("flag", "number")))
        if self.type == "flag":
            is_answer |= np.isin(operands.flags, (0, 1)) & (operands.cells.str.len() == 1).to_numpy(
                bool
            )
        if is_answer.any():
            self._refuse(
                rule, np.isnan(values.flags), "is neither yes nor no. Name the values to keep"
            )
            found |= self._items(np.isin(values.flags, operands.flags[is_answer]))
            is_had |= is_answer
        return found, [text for text, had in zip(texts, is_had, strict=True) if not had]

    def _items(self, is_wanted: np.ndarray) -> np.ndarray:
        """Those that have any of the wanted values."""
        found = np.zeros(len(self._rows), bool)
        found[self._cells.parts[0][is_wanted]] = True
        return found

    def _refuse(self, rule: str, is_undecided: np.ndarray, fault: str = "") -> None:
        if is_undecided.any():
            (items, values), first = self._cells.parts, is_undecided.argmax()
            item, cell = self._ids.values[items[first]], self._cells.cells.iloc[items[first]]
            raise InputError(
                f"{rule} cannot be decided: the item {str(item)!r} has {cell[:40]!r}, which "
                f"{fault or values.fault(first)}."
            )

    def _example(self, values: Typed) -> str:
        if not len(values.cells):
            return " The column is empty."
        item = self._ids.values[self._cells.parts[0][0]]
        return f" The item {str(item)!r} has {values.cells.iloc[0][:40]!r}."

    @cached_property
    def _cells(self) -> Typed:
        """One for each item."""
        cells = self._whole.cells.array.take(self._rows, allow_fill=True)
        return self._whole.column.read(pd.Series(cells, name=self._name))

    @cached_property
    def _by_term(self) -> dict[str, list[int]]:
        """The distinct cells that answer to each spelling."""
        cells: dict[str, list[int]] = {}
        for number, terms in enumerate(self._cells.terms):
            for term in terms:
                cells.setdefault(term, []).append(number)
        return cells

    @cached_property
    def _by_word_for_missing(self) -> dict[str, np.ndarray]:
        """The items whose cell is a word such as N/A, which a rule may name like any value."""
        words = as_series(texts_of(self._cells.cells))[~self._cells.is_filled].dropna().str.lower()
        return {word: items.to_numpy() for word, items in words.groupby(words).groups.items()}


def _pairs(rule: Any, name: str, example: str) -> list[tuple[str, Any]]:
    if not isinstance(rule, Mapping):
        raise InputError(f"{name} must give a value for each of some columns, as in {example}.")
    return list(rule.items())


def _tests(condition: Any) -> list[tuple[str, Any]]:
    tests = dict(condition) if isinstance(condition, Mapping) and condition else {"=": condition}
    if strangers := [test for test in tests if test not in ("=", "!=", *_ORDERS)]:
        raise unknown("comparison", strangers[0], ["=", "!=", *_ORDERS])
    return list(tests.items())


def _texts(name: str, value: Any, several: bool) -> tuple[str, ...]:
    values = list(value) if several and isinstance(value, LISTS) else [value]
    if len(values) > _MOST_VALUES:
        raise InputError(f"A condition may have at most {_MOST_VALUES} values. Use only.")
    for each in values:
        if each is None or isinstance(each, (Mapping, *LISTS)):
            raise InputError(f"{name} cannot be compared with {each!r}.")
    return tuple(dict.fromkeys(map(cell_text, values)))
