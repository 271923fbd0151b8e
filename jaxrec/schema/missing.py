"""The values that stand for "nothing here"."""

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxrec.io.cells import are_among, matching, spaced_rows, texts_of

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
# Shops make up many more, so they are known by their form. Each counts only if it is also busy.
_WORDS_FOR_GUESTS = (
    r"(?i)~*((guest|anon(ymous)?|unknown|walk~?in|null|none|n~?a|undefined|missing|no|"
    r"not~?(set|logged~?in)|logged~?out|unregistered|deleted)"
    r"(~?(user|customer|visitor|checkout|account|id|e?mail|reply))*(@.*)?)?~*"
).replace("~", "[[:punct:] \u2013\u2014]")
_NUMBERS_FOR_GUESTS = r"0[-0]*(\.0)?|-1(\.0)?|(-9+|9{5,})(\.0)?"
_CODES_FOR_UNRATED = -1, -99, -999
_JUDGED_ROWS, _ENOUGH_IDS, _ENOUGH_RATINGS, _BUSY = 250_000, 10, 20, 10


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
    phrases = numbers = counts.iloc[:0]
    if role == "user":
        busy = counts[counts >= _BUSY].drop([*words.index, *NULLS], errors="ignore")
        texts = pa.array(busy.index, pa.large_string())
        phrases = busy[matching(texts, _WORDS_FOR_GUESTS)]
        numbers = busy[matching(texts, _NUMBERS_FOR_GUESTS)]
    if not (doubted := [*words.index, *phrases.index, *numbers.index]):
        return ()
    if not len(others := counts[~counts.index.isin([*doubted, *NULLS])]):
        return ()
    fewest = max(4, 1.5 * others.quantile(0.99))
    if not (len(others) >= _ENOUGH_IDS and others.index.str.isdigit().all()):
        words = words[words >= fewest]
    numbers = numbers[(numbers >= 2 * others.max()) & (not _are_ranked(others))]
    return tuple(sorted([*words.index, *phrases[phrases >= fewest].index, *numbers.index]))


def _are_ranked(counts: pd.Series) -> bool:
    """Whether the ids seem to be numbered by their activity, so that 0 is only the busiest."""
    first, second = (counts[counts.index.str.fullmatch(f"0*{n}")].sum() for n in (1, 2))
    return bool(first == counts.max() > second >= counts.quantile(0.9))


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
