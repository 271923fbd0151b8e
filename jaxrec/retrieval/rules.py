"""A shop's rules, in the terms of its item table: `where` and `max_per`."""

import operator
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxrec.data.ids import Ids, id_text
from jaxrec.data.side_tables import SideTable
from jaxrec.errors import InputError, unknown
from jaxrec.io.cells import NO_WORDS, YES_WORDS
from jaxrec.io.names import key_of
from jaxrec.options import checked
from jaxrec.retrieval.one_list import Cap
from jaxrec.text.columns import amount_of, numbers, tags
from jaxrec.text.tokens import fold

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_VALUES = 1000
_SWITCHES = dict.fromkeys(YES_WORDS, True) | dict.fromkeys(NO_WORDS, False)


class ItemColumns:
    """An item table's columns for a catalogue. Each is prepared when a rule first names it."""

    def __init__(self, table: SideTable, ids: Ids) -> None:
        rows = table.ids.find(ids)
        self._columns = {name: _Column(cells, rows) for name, cells in table.cells.items()}
        self._by_key = {key_of(name): column for name, column in self._columns.items()}

    def where(self, conditions: Mapping[str, Any]) -> np.ndarray:
        """`[items]`, those that meet every condition.

        A condition is a value, a list of which any will do, or a dict from `=`, `!=`, `<`, `<=`,
        `>` or `>=` to values. An empty cell meets only `!=`.
        """
        masks = [
            self._column(name).meets(test, value)
            for name, condition in _pairs(conditions, "where", '{"category": "Toys"}')
            for test, value in _tests(condition)
        ]
        return np.logical_and.reduce(masks)

    def caps(self, limits: Mapping[str, Any]) -> tuple[Cap, ...]:
        return tuple(
            Cap(self._column(name).codes, checked(f"max_per's {name}", most, int, least=1))
            for name, most in _pairs(limits, "max_per", '{"brand": 2}')
        )

    def _column(self, name: str) -> "_Column":
        if not (column := self._columns.get(name) or self._by_key.get(key_of(str(name)))):
            raise unknown("column", name, self._columns, of="the item table")
        return column


class _Column:
    """Its distinct cells, and which of them each item has."""

    def __init__(self, cells: pd.Series, rows: np.ndarray) -> None:
        self._cells, self._rows, self._name = cells, rows, cells.name

    @property
    def codes(self) -> np.ndarray:
        return self._factorised[0]

    def meets(self, test: str, value: Any) -> np.ndarray:
        found = np.zeros(len(self._factorised[1]) + 1, bool)  # The last is for an empty cell.
        if test in _ORDERS:
            if np.isnan(bound := amount_of(id_text(value))) or np.isnan(self._amounts).all():
                raise InputError(
                    f"{self._name} {test} {value!r} needs numbers or dates on both sides."
                )
            found[:-1] = _ORDERS[test](self._amounts, bound)
        else:
            values = value if isinstance(value, list | tuple | set | np.ndarray) else [value]
            if len(values) > _MOST_VALUES:
                raise InputError(f"A condition may have at most {_MOST_VALUES} values. Use only.")
            for each in values:
                found[self._equal_to(each)] = True
        return (~found if test == "!=" else found)[self.codes]

    def _equal_to(self, value: Any) -> list[int]:
        """The distinct cells that are the value, or have it as a tag."""
        if isinstance(value, Mapping) or value is None:
            raise InputError(f"{self._name} cannot be compared with {value!r}.")
        text = fold(id_text(value))
        places = self._by_text.get(text, [])
        if text in _SWITCHES:  # True fits yes, and any stock above 0.
            words = (
                (*YES_WORDS, "y", "in stock")
                if _SWITCHES[text]
                else (*NO_WORDS, "n", "out of stock")
            )
            is_said = self._amounts > 0 if _SWITCHES[text] else self._amounts <= 0
            places = [p for word in words for p in self._by_text.get(word, [])]
            return places + np.flatnonzero(is_said).tolist()
        # 5 fits 5.00, but the code 007 is not 7.
        is_code = text.isdigit() and text[0] == "0" and len(text) > 1
        return (
            places
            if is_code
            else places + np.flatnonzero(self._amounts == amount_of(text)).tolist()
        )

    @cached_property
    def _factorised(self) -> tuple[np.ndarray, list[str]]:
        if self._cells.dtype == object:
            raise InputError(f"{self._name} holds vectors, which a rule cannot use.")
        codes, distinct = pd.factorize(self._cells.map(fold, "ignore"))
        return np.append(codes, -1)[self._rows], list(distinct)

    @cached_property
    def _amounts(self) -> np.ndarray:
        return numbers(pd.Series(self._factorised[1], dtype="string", name=self._name).str.upper())

    @cached_property
    def _by_text(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, cell in enumerate(self._factorised[1]):
            for text in {cell, *(tags(cell) if np.isnan(self._amounts[place]) else ())}:
                places.setdefault(text, []).append(place)
        return places


def _pairs(rule: Any, name: str, example: str) -> list[tuple[str, Any]]:
    if not isinstance(rule, Mapping):
        raise InputError(f"{name} must give a value for each of some columns, as in {example}.")
    return list(rule.items())


def _tests(condition: Any) -> list[tuple[str, Any]]:
    tests = dict(condition) if isinstance(condition, Mapping) and condition else {"=": condition}
    for test in tests.keys() - {"=", "!=", *_ORDERS}:
        raise unknown("comparison", test, ["=", "!=", *_ORDERS])
    return list(tests.items())
