"""Lists as tables, in the user's own ids: of recommendations, of neighbours and of reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jaxrec.base.query import Queries
from jaxrec.recommender.engine import Engine
from jaxrec.recommender.notes import note
from jaxrec.recommender.storage import Fitted
from jaxrec.retrieval.reasons import effects
from jaxrec.retrieval.rules import Rules

_ROWS_PER_PART = 1 << 18


def recommendations(
    fitted: Fitted,
    engine: Engine,
    labels: pd.Index,
    queries: Queries,
    k: int,
    rules: Rules,
    explain: bool,
) -> Iterator[pd.DataFrame]:
    """For some of the users at a time."""
    blank = queries.blank
    _note_fallbacks(fitted, labels[blank])

    def part(rows: slice) -> pd.DataFrame:
        ranked, scores = lists = engine.ranker.lists(some := queries[rows], k, rules[rows])
        _note_fallbacks(fitted, labels[rows][engine.are_popular(lists) & ~blank[rows]])
        table = lines(fitted, ranked, scores, ("user", labels[rows]))
        if explain:
            table["because"] = _main_causes(fitted, engine, some, ranked)
        return table

    size = max(256, _ROWS_PER_PART // k // 256 * 256)
    return (part(slice(start, start + size)) for start in range(0, len(queries) or 1, size))


def lines(
    fitted: Fitted,
    ranked: np.ndarray,
    scores: np.ndarray,
    owners: tuple[str, pd.Index] | None = None,
) -> pd.DataFrame:
    """A row for each filled place of some lists. `owners` is a column that says whose each is."""
    lists, places = np.nonzero(ranked >= 0)
    items = ranked[lists, places]
    columns = {owners[0]: owners[1][lists]} if owners else {}
    columns |= {"rank": places + 1, "item": fitted.histories.item_ids.values[items]}
    columns["score"] = scores[lists, places]
    if fitted.titles:
        columns["title"] = pd.array(fitted.titles.values[items], dtype=str)
    return pd.DataFrame(columns)


def _note_fallbacks(fitted: Fitted, users: pd.Index) -> None:
    if len(users):
        which = "impersonal" if fitted.fallback is None else "popular"
        note(
            f"Users with no usable history, who get {which} items: {len(users)}, such as "
            f"{str(users[0])!r}."
        )


def _main_causes(fitted: Fitted, engine: Engine, queries: Queries, ranked: np.ndarray) -> Any:
    """For each line, the title or else the id of its main cause; empty if no like helps."""
    causes, histories = [], fitted.histories
    for row, listed in enumerate(ranked):
        query, listed = queries[row : row + 1], listed[listed >= 0]
        likes, falls = effects(engine.scorer, histories, query, listed)
        # A last row of zeros wins where no like raises the score.
        strongest = np.vstack([falls, np.zeros(len(listed))]).argmax(axis=0)
        causes += np.append(likes, np.int32(-1))[strongest].tolist()
    names = ("" if cause < 0 else histories.item_name(cause, fitted.titles) for cause in causes)
    return pd.array(list(names), dtype=str)
