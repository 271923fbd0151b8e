"""The values that stand for "nothing here"."""

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxrec.io.cells import are_among, spaced_rows, texts_of

NULLS = "NULL", "\\N", "[NULL]", "(null)", "#N/A", "<NA>", "(not set)", "(none)", "undefined"
"""Only a program writes these, so they are missing in any column."""
NO_TEXT = *NULLS, "null", "N/A", "n/a", "NaN", "nan", "NaT", "[]"
"""Among tags or titles, where NA is a region and none an answer."""
NO_AMOUNT = *(text.lower() for text in NO_TEXT), "na", "none", "nil"
"""Among numbers, times or flags, in any case."""
NO_DATE = "0", "-1", "0000-00-00", "0000-00-00 00:00:00"
_NO_ITEM = "NA", "N/A", "n/a", "null", "Null", "NaN", "nan", "None"
_NOBODY = "none", "na", "nil", "-", "guest", "anonymous", "anon", "unknown"
DOUBTFUL_IDS = {
    "item": _NO_ITEM,
    "user": tuple(
        dict.fromkeys(
            [*_NO_ITEM, *(case(w) for case in (str, str.title, str.upper) for w in _NOBODY)]
        )
    ),
}
"""Each could be somebody's name, or could mean that there is no id."""
_NUMBERS_FOR_GUESTS = "0", "0.0", "-1", "-1.0", "00000000-0000-0000-0000-000000000000"
_CODES_FOR_UNRATED = -1, -99, -999
_JUDGED_ROWS, _ENOUGH_IDS, _ENOUGH_RATINGS = 250_000, 10, 20


def doubtful_ids(cells: pd.Series, role: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Of the column's ids that may stand for none, those that do, and those that are real."""
    words = pa.array([])
    if not pd.api.types.is_numeric_dtype(cells):
        words = (texts := texts_of(cells)).filter(are_among(texts, DOUBTFUL_IDS[role])).unique()
    if not (len(words) or placeholders(rows_of_each(spaced_rows(cells, _JUDGED_ROWS)), role)):
        return (), ()
    missing = placeholders(rows_of_each(cells), role)
    return missing, tuple(sorted(set(words.to_pylist()) - set(missing)))


def placeholders(counts: pd.Series, role: str) -> tuple[str, ...]:
    """From the rows that each id has, by its text, the ids that are too odd to be anyone's."""
    words = counts[counts.index.isin(DOUBTFUL_IDS[role])]
    numbers = counts[counts.index.isin(_NUMBERS_FOR_GUESTS if role == "user" else [])]
    others = counts[~counts.index.isin([*words.index, *numbers.index, *NULLS])]
    if not len(others) or not len(words) + len(numbers):
        return ()
    if len(words) and not (len(others) >= _ENOUGH_IDS and others.index.str.isdigit().all()):
        words = words[words >= max(4, 1.5 * others.quantile(0.99))]
    # 0 is an ordinary id, and the busiest one where ids are numbered by their activity.
    is_ranked = others.get("1", 0) == others.max() > others.get("2", 0) >= others.quantile(0.9)
    numbers = numbers[(numbers >= max(10, 2 * others.max())) & ~np.bool_(is_ranked)]
    return tuple(sorted([*words.index, *numbers.index]))


def unrated_codes(ratings: np.ndarray, rows: np.ndarray | None = None) -> tuple[str, ...]:
    """The values of a column of ratings that mean "not rated". Each stands for so many `rows`."""
    values, counts = tally(ratings) if rows is None else (ratings, rows)
    if not 4 <= np.fmax.reduce(values, initial=0) <= 100:
        return ()
    if not np.isin(values[values < 0], _CODES_FOR_UNRATED).all():
        return ()
    # A real lowest mark is not many times as common as the next two together.
    low = counts[(values > 0) & (values <= 2)].sum()
    is_zero_a_code = counts[values == 0].sum() > max(2 * low, _ENOUGH_RATINGS)
    return tuple(map(str, (0, *_CODES_FOR_UNRATED) if is_zero_a_code else _CODES_FOR_UNRATED))


def tally(ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and how often each comes. Hashing is quicker than sorting."""
    counts = pd.Series(ratings, copy=False).value_counts().sort_index()
    return counts.index.to_numpy(), counts.to_numpy()


def rows_of_each(cells: pd.Series) -> pd.Series:
    """How many of the cells have each text."""
    found = texts_of(cells).drop_null().value_counts()
    return pd.Series(found.field("counts").to_numpy(), found.field("values").to_pandas())
