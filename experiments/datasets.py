"""The public data sets that the experiments run on, split into training and test parts."""

from pathlib import Path

import jaxrec

_WITH_TEST_FILE = "jova-yelp", "jova-ml1m"
_SINGLE_FILE = {
    "ml-latest-small": "ml-latest-small.zip",
    "filmtrust": "filmtrust-ratings.txt",
    "lastfm": "lastfm-user_artists.dat",
    "imdb": "imdb-reviews.parquet",
}
NAMES = [*_WITH_TEST_FILE, *_SINGLE_FILE]


def train_and_test(folder: Path, name: str) -> tuple[jaxrec.Interactions, jaxrec.Interactions]:
    """JoVA's released split, or else a fixed fifth of each user's likes as the test part."""
    if name in _WITH_TEST_FILE:
        return jaxrec.read(folder / name / "train.csv"), jaxrec.read(folder / name / "test.csv")
    return jaxrec.hold_out(jaxrec.read(folder / _SINGLE_FILE[name]), 0.2)
