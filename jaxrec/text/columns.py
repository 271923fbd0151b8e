"""One column of a table of users or items as numbers: words, tags, amounts or vectors."""

import contextlib
import datetime
import itertools
import re
from collections import Counter
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from jaxrec.errors import InputError
from jaxrec.io.names import key_of
from jaxrec.io.times import holds_written_dates, parse_times
from jaxrec.text.tokens import fold, tokenize

Kind = Literal["text", "title", "tags", "number", "vector"]

_MOST_TERMS, _KNOTS, _FEWEST_DIMENSIONS = 50_000, 9, 8
_LONGEST_TITLE = 20
# A few cells may be errors or remarks in a column of numbers.
_LEAST_NUMERIC = 0.7
_BETWEEN_TAGS = re.compile(r"\s*[|;,>]\s*")


class Column(NamedTuple):
    """What was learned of a column's cells. A category is a cell that has one tag."""

    names: list[str]
    """One, unless a vector is spread over several columns."""
    kind: Kind
    terms: list[str]
    values: list[float]
    """Each term's inverse document frequency, the quantiles of a number, or the mean vector."""
    weight: float = 1.0
    """Its share of the similarity of two rows."""

    @classmethod
    def fit(cls, cells: pd.DataFrame) -> Self:
        names, kind = list(cells.columns), kind_of(cells)
        if kind == "vector":
            return cls(names, kind, [], np.nan_to_num(np.nanmean(_vectors(cells), 0)).tolist())
        if kind == "number":
            knots = np.nanquantile(numbers(cells[names[0]]), np.linspace(0, 1, _KNOTS))
            return cls(names, kind, [], np.unique(knots).tolist())
        uses = Counter(itertools.chain.from_iterable(map(dict.fromkeys, _terms(cells, kind))))
        # A term of only one row makes no two rows alike.
        shared = {term: count for term, count in uses.most_common(_MOST_TERMS) if count > 1}
        rarities = 1 + np.log((1 + len(cells)) / (1 + np.array(list(shared.values()))))
        return cls(names, kind, list(shared), rarities.round(3).tolist())

    def encode(self, table: pd.DataFrame) -> sparse.csr_array:
        """A row of unit length for each cell, or of zeros if the cell is missing or all unknown."""
        cells = table.rename(columns=key_of) if set(self.names) - set(table) else table
        names = self.names if cells is table else [key_of(name) for name in self.names]
        cells = cells.loc[:, ~cells.columns.duplicated()].reindex(columns=names)
        if not (self.values and cells.notna().any(axis=None)):
            return sparse.csr_array((len(cells), len(self.values)), dtype=np.float32)
        if self.kind == "vector":
            vectors = _vectors(cells)
            if vectors.shape[1] != len(self.values):
                raise InputError(f"{self.names[0]!r} needs vectors of {len(self.values)} numbers.")
            rows = sparse.csr_array(np.nan_to_num(vectors - self.values))
        elif self.kind == "number":
            # An amount is shared between the two quantiles that it lies between.
            amounts, knots = numbers(cells.iloc[:, 0]), np.arange(len(self.values))
            places = np.where(np.isnan(amounts), -1, np.interp(amounts, self.values, knots))
            rows = sparse.csr_array(np.maximum(1 - abs(places[:, None] - knots), 0))
        else:
            rows = self._counts(_terms(cells, self.kind))
            rows.data = (1 + np.log(rows.data)) * np.array(self.values)[rows.indices]
        lengths = np.sqrt(rows.power(2).sum(axis=1))
        return (sparse.diags_array(1 / np.maximum(lengths, 1e-12)) @ rows).astype(np.float32)

    def _counts(self, documents: list[list[str]]) -> sparse.csr_array:
        places = dict(zip(self.terms, itertools.count()))
        known = [[places[term] for term in each if term in places] for each in documents]
        rows = np.repeat(np.arange(len(known)), list(map(len, known)))
        columns = np.fromiter(itertools.chain.from_iterable(known), int)
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(known), len(places)))


def fit_columns(cells: pd.DataFrame) -> list[Column]:
    """Those that tell any rows apart. Columns such as `v0`, `v1` and so on make one vector."""
    groups: dict[str, list[str]] = {}
    for name in cells.columns[cells.notna().any()]:
        is_part = re.search(r"\d$", name) and kind_of(cells[[name]]) == "number"
        groups.setdefault(name.rstrip("0123456789") + "#" if is_part else name, []).append(name)
    parts = (
        [names] if len(names) >= _FEWEST_DIMENSIONS else [[name] for name in names]
        for names in groups.values()
    )
    columns = (Column.fit(cells[names]) for names in itertools.chain.from_iterable(parts))
    return [column for column in columns if len(column.values) > (column.kind == "number")]


def kind_of(cells: pd.DataFrame) -> Kind:
    filled = cells.iloc[:, 0].dropna()
    if cells.shape[1] > 1 or (len(filled) and isinstance(filled.iloc[0], np.ndarray)):
        return "vector"
    sample = filled if holds_written_dates(filled) else filled.iloc[:: len(filled) // 2000 + 1]
    if len(sample) and np.isfinite(numbers(sample)).mean() > _LEAST_NUMERIC:
        is_code = re.search(r"(\b|_)([iI][dD]|[cC]ode)$|[a-z]Id$", str(filled.name))
        return "tags" if is_code else "number"
    # Tags come back whole, again and again. The phrases of a text do not.
    uses = Counter(itertools.chain.from_iterable(map(tags, filled.head(20_000))))
    is_short = np.mean([len(tag.split()) for tag in uses] or [0]) < 1.5
    if is_short or len(uses) < uses.total() / 3:
        return "tags"
    return "title" if filled.head(2000).str.count(" ").median() < _LONGEST_TITLE else "text"


def tags(cell: str) -> list[str]:
    """The parts of a cell, without case or accents."""
    return [tag for tag in _BETWEEN_TAGS.split(fold(cell).strip(" .")) if tag]


def numbers(cells: pd.Series) -> np.ndarray:
    """Amounts such as 1,299.00 or 4,50 €, and dates as seconds. Any other cell is NaN."""
    if holds_written_dates(text := cells.astype("string")):
        first, *others = parse_times(text).readings
        if others:
            raise InputError(
                f"The dates in {cells.name!r} can be read day first or month first. Write them as "
                "YYYY-MM-DD."
            )
        return first
    text = text.str.normalize("NFKC").str.strip("$€£¥% ")
    text = text.str.replace(r"[ '](\d{3})\b", r"\1", regex=True)
    has_decimal_commas = text.str.contains(r",\d{1,2}$").any()
    text = text.str.replace(r"\.(\d{3})" if has_decimal_commas else r",(\d{3})", r"\1", regex=True)
    amounts = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    amounts = amounts.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(amounts), amounts, np.nan)


def amount_of(text: str) -> float:
    """One plain number or ISO date as `numbers` would read it, and else NaN."""
    with contextlib.suppress(ValueError):
        return float(text)
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    return np.nan


def _terms(cells: pd.DataFrame, kind: Kind) -> list[list[str]]:
    split = {"text": tokenize, "title": _title_words}.get(kind, tags)
    return [split(cell) if isinstance(cell, str) else [] for cell in cells.iloc[:, 0].tolist()]


def _title_words(text: str) -> list[str]:
    """A title's first words count once more, as they mostly name its brand or its series."""
    words = tokenize(text)
    return words + [f"^{word}" for word in words[:2]]


def _vectors(cells: pd.DataFrame) -> np.ndarray:
    """`[rows, width]`, with NaN for a missing vector."""
    if cells.shape[1] > 1:
        return np.column_stack([numbers(column) for _, column in cells.items()])
    column = cells.iloc[:, 0]
    filled = column.dropna().tolist()
    if len({np.shape(vector) for vector in filled}) > 1 or isinstance(filled[0], str):
        raise InputError(f"The cells of {column.name!r} must all be vectors of one length.")
    vectors = np.full((len(column), len(filled[0])), np.nan, np.float32)
    vectors[column.notna()] = filled
    return vectors
