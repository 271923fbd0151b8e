"""From text to yes or no."""

from typing import Literal

import numpy as np
import pyarrow as pa

from jaxrec.io.names import key_of

Topic = Literal["", "opinion", "stock"]
"""What the question is about. With none, only true, false, yes and no are answers."""

_PLAIN = "true yes", "false no"
_WORDS = {
    "": ("", ""),
    "opinion": (
        "y t wahr vrai ja oui up positive recommended",
        "n f falsch faux nein non down negative notrecommended",
    ),
    "stock": (
        "y t wahr vrai ja oui on instock available lowstock limitedavailability active enabled",
        "n f falsch faux nein non off outofstock soldout nostock notinstock unavailable "
        "notavailable discontinued inactive disabled",
    ),
}
_ANSWERS = {
    topic: {word: answer for answer, side in [(1, 0), (0, 1)] for word in words[side].split()}
    | {word: answer for answer, side in [(1, 0), (0, 1)] for word in _PLAIN[side].split()}
    for topic, words in _WORDS.items()
}


def to_flags(texts: pa.Array, topic: Topic) -> np.ndarray:
    """1 for yes, 0 for no, and NaN for anything else.

    >>> to_flags(pa.array(["t", "Sold out", "https://schema.org/InStock", "soon"]), "stock")
    array([ 1.,  0.,  1., nan])
    """
    keys = (key_of((text or "").rpartition("schema.org/")[2]) for text in texts.to_pylist())
    return np.array([_ANSWERS[topic].get(key, np.nan) for key in keys], float)
