"""The Yelp open data set, prepared as in Karamanolakis et al. (2018)."""

import array
import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxrec.data.splits import core_pairs
from jaxrec.errors import InputError

# A language guessed from fewer characters is often wrong: "Best tacos ever" is not Portuguese.
_SHORTEST_JUDGED = 80


def yelp_restaurants(
    reviews: str | os.PathLike[str],
    businesses: str | os.PathLike[str],
    *,
    min_rating: float = 4,
    user_likes: int = 5,
    item_likes: int = 30,
) -> pd.DataFrame:
    """The liked, English reviews of restaurants, among the users and restaurants with enough.

    The review file is streamed twice, so only the text that is kept is ever in memory.

    Args:
        reviews: Yelp's review file, JSON Lines, gzipped or not.
        businesses: its business file.
        min_rating: the fewest stars that are a like. A user's latest review of a place counts.
        user_likes: the fewest likes that a user may be left with.
        item_likes: likewise for a restaurant.

    Returns:
        The columns `user_id`, `business_id`, `stars`, `date` and `text`.
    """
    try:
        import py3langid
    except ImportError:
        raise InputError("Telling English apart needs `pip install py3langid`.") from None
    restaurants = {
        business["business_id"]: number
        for number, business in _records(businesses, "business_id", "categories")
        if "Restaurants" in _categories(business["categories"])
    }
    if not restaurants:
        raise InputError(f"{businesses}: no business has the category Restaurants.")

    columns = "user_id", "business_id", "stars", "date", "text"
    user_numbers: dict[str, int] = {}
    facts, dates = array.array("q"), []
    for line, review in _records(reviews, *columns):
        if (item := restaurants.get(review["business_id"])) is None:
            continue
        text = review["text"] or ""
        try:
            stars = float(review["stars"] or 0)
        except (TypeError, ValueError):
            raise InputError(f"{reviews}: line {line} has stars that are not a number.") from None
        liked = stars >= min_rating and (
            len(text) < _SHORTEST_JUDGED or py3langid.classify(text)[0] == "en"
        )
        user = user_numbers.setdefault(review["user_id"], len(user_numbers))
        facts.extend([line, user, item, liked])
        dates.append(str(review["date"]))
    if not dates:
        raise InputError(f"{reviews}: no review is of a restaurant in {businesses}.")
    table = pd.DataFrame(np.reshape(facts, (-1, 4)), columns=["line", "user", "item", "liked"])
    table = table.assign(date=dates).sort_values(["date", "line"])
    likes = table.drop_duplicates(["user", "item"], keep="last").query("liked == 1")
    kept = core_pairs(likes.user.to_numpy(), likes.item.to_numpy(), user_likes, item_likes)
    lines = set(likes.line.iloc[kept])
    rows = [review for line, review in _records(reviews, *columns) if line in lines]
    return pd.DataFrame(rows, columns=columns)


def _categories(cell: str | list[str] | None) -> list[str]:
    """Yelp has given them both as an array and as one string."""
    return [name.strip() for name in (cell.split(",") if isinstance(cell, str) else cell or [])]


def _records(path: str | os.PathLike[str], *keys: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The number of each line, and the values of `keys` in its object."""
    opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(Path(path).expanduser(), "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield number, _record(line, keys, f"{path}: line {number}")
    except (OSError, EOFError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 JSON Lines: {error}.") from None


def _record(line: str, keys: tuple[str, ...], place: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
        return {key: record[key] for key in keys}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{place} is not a JSON object with {', '.join(keys)}.") from None
