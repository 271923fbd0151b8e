"""One column of a table of users or items as numbers: words, tags, amounts or vectors."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from pyarrow import compute
from scipy import sparse

from jaxrec.errors import InputError
from jaxrec.io.names import key_of
from jaxrec.schema.column import Typed
from jaxrec.schema.tags import tags
from jaxrec.text.tokens import tokenize

Kind = Literal["text", "title", "keywords", "tags", "number", "vector"]

_MOST_TERMS, _KNOTS, _FEWEST_DIMENSIONS = 50_000, 9, 8
_LONGEST_TITLE = 20
# Text in which this share of the words are compounds, as `machine-learning` is, is a list of them.
_COMPOUND, _FEWEST_COMPOUNDS = r"\pL[\pL\pN]*[-_]\pL\S*", 0.2
_PART, _WEIGHT_OF_A_PART = "~", 0.4


class ColumnFeatures(NamedTuple):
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
    def fit(cls, columns: Mapping[str, Typed]) -> Self:
        names, first = list(columns), next(iter(columns.values()))
        kind = "vector" if len(names) > 1 else _kind_of(first)
        if kind == "vector":
            mean = np.nanmean(_vectors(list(columns.values())), 0)
            return cls(names, kind, [], np.nan_to_num(mean).tolist())
        if kind == "number":
            if first.column.type == "time" and first.ambiguous.any():
                raise InputError(f"A date in {names[0]!r} {first.fault(first.ambiguous.argmax())}.")
            amounts = first.amounts[~np.isnan(first.amounts)]
            knots = np.quantile(amounts, np.linspace(0, 1, _KNOTS)) if len(amounts) else amounts
            return cls(names, kind, [], np.unique(knots).tolist())
        uses = Counter(itertools.chain.from_iterable(map(dict.fromkeys, _terms(first, kind))))
        # A term of only one row makes no two rows alike.
        shared = {term: count for term, count in uses.most_common(_MOST_TERMS) if count > 1}
        rarities = 1 + np.log((1 + len(first.cells)) / (1 + np.array(list(shared.values()))))
        if kind == "keywords":
            rarities[[term.startswith(_PART) for term in shared]] *= _WEIGHT_OF_A_PART
        return cls(names, kind, list(shared), rarities.round(3).tolist())

    def encode(self, table: Mapping[str, Typed], height: int) -> sparse.csr_array:
        """A row of unit length for each cell, or of zeros if the cell is missing or all unknown."""
        by_key = {key_of(name): column for name, column in reversed(list(table.items()))}
        columns = [table.get(name) or by_key.get(key_of(name)) for name in self.names]
        first = next((column for column in columns if column and column.is_filled.any()), None)
        if not (self.values and first):
            return sparse.csr_array((height, len(self.values)), dtype=np.float32)
        if self.kind == "vector":
            vectors = _vectors(columns)
            if vectors.shape[1] != len(self.values):
                raise InputError(f"{self.names[0]!r} needs vectors of {len(self.values)} numbers.")
            rows = sparse.csr_array(np.nan_to_num(vectors - self.values))
        elif self.kind == "number":
            # An amount is shared between the two quantiles that it lies between.
            amounts, knots = first.amounts, np.arange(len(self.values))
            places = np.where(np.isnan(amounts), -1, np.interp(amounts, self.values, knots))
            rows = sparse.csr_array(np.maximum(1 - abs(places[:, None] - knots), 0))
        else:
            rows = self._counts(_terms(first, self.kind))
            rows.data = (1 + np.log(rows.data)) * np.array(self.values)[rows.indices]
        lengths = np.sqrt(rows.power(2).sum(axis=1))
        return (sparse.diags_array(1 / np.maximum(lengths, 1e-12)) @ rows).astype(np.float32)

    def _counts(self, documents: list[list[str]]) -> sparse.csr_array:
        places = dict(zip(self.terms, itertools.count()))
        known = [[places[term] for term in each if term in places] for each in documents]
        rows = np.repeat(np.arange(len(known)), list(map(len, known)))
        columns = np.fromiter(itertools.chain.from_iterable(known), int)
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(known), len(places)))


def fit_columns(table: Mapping[str, Typed]) -> list[ColumnFeatures]:
    """Those that tell any rows apart. Columns such as `v0`, `v1` and so on make one vector."""
    groups: dict[str, list[str]] = {}
    for name, column in table.items():
        if column.is_filled.any():
            is_part = re.search(r"\d$", name) and column.column.type == "number"
            groups.setdefault(name.rstrip("0123456789") + "#" if is_part else name, []).append(name)
    parts = (
        [names] if len(names) >= _FEWEST_DIMENSIONS else [[name] for name in names]
        for names in groups.values()
    )
    columns = (
        ColumnFeatures.fit({name: table[name] for name in names})
        for names in itertools.chain.from_iterable(parts)
    )
    return [column for column in columns if len(column.values) > (column.kind == "number")]


def _kind_of(typed: Typed) -> Kind:
    match typed.column.type:
        case "vector":
            return "vector"
        case "number" | "time":
            return "number"
        case "text":
            some = typed.texts.drop_null()[:2000]
            spaces = compute.count_substring(some, " ")
            compounds = np.mean(compute.count_substring_regex(some, _COMPOUND).to_numpy())
            if compounds > _FEWEST_COMPOUNDS * (np.mean(spaces.to_numpy()) + 1):
                return "keywords"
            return "title" if np.median(spaces) < _LONGEST_TITLE else "text"
        case _:
            return "tags"


def _terms(typed: Typed, kind: Kind) -> list[list[str]]:
    split = {"text": tokenize, "title": _title_words, "keywords": _keywords}.get(kind, tags)
    codes, distinct = typed.distinct
    terms = [*map(split, distinct.to_pylist()), []]
    return [terms[code] for code in codes]


def _keywords(text: str) -> list[str]:
    """Each as a whole, and then its words, by which different keywords are a little alike."""
    words = [tokenize(keyword) for keyword in text.split()]
    parts = (_PART + word for each in words for word in each)
    return [*("-".join(each) for each in words if each), *parts]


def _title_words(text: str) -> list[str]:
    """A title's first words count once more, as they mostly name its brand or its series."""
    words = tokenize(text)
    return words + [f"^{word}" for word in words[:2]]


def _vectors(columns: Sequence[Typed | None]) -> np.ndarray:
    """`[rows, width]`, with NaN for a missing vector."""
    cells = next(filter(None, columns)).cells
    if len(columns) > 1:
        lacking = np.full(len(cells), np.nan)
        return np.column_stack([each.amounts if each else lacking for each in columns])
    filled = cells.dropna().tolist()
    if len({np.shape(vector) for vector in filled}) > 1 or isinstance(filled[0], str):
        raise InputError(f"The cells of {cells.name!r} must all be vectors of one length.")
    vectors = np.full((len(cells), len(filled[0])), np.nan, np.float32)
    vectors[cells.notna()] = filled
    return vectors
