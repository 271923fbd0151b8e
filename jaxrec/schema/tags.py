"""Cells that hold several values: tags, and paths such as `Home > Lamps`."""

import itertools
import re
import unicodedata

# Accents, and the invisible soft hyphen, joiners and variation selectors.
_IGNORED = re.compile("[\u0300-\u036f\xad\u200c\u200d\ufe00-\ufe0f]")
_BETWEEN_TAGS = re.compile(r"\s*[|;,>]\s*")
_BETWEEN_STEPS = re.compile(r" / |[\u203a»→]|->|>>")
_DEEPEST = 12


def fold(text: str) -> str:
    """The text without case or accents, so that each spelling of a word is the same word."""
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", bare)


def tags(cell: str) -> list[str]:
    """The smallest parts of a cell, without case or accents."""
    return [tag for tag in _BETWEEN_TAGS.split(fold(cell).strip(" .")) if tag]


def term(text: str) -> str:
    """The one spelling of a value, a tag or a path."""
    text = _BETWEEN_STEPS.sub(">", " ".join(fold(text).split()))
    if text.startswith("{") or text.endswith("}"):  # An array from PostgreSQL, or an end of one.
        text = text.strip("{}").replace('"', "")
    return re.sub(r" ?([|;,>]) ?", r"\1", text)


def terms(cell: str) -> set[str]:
    """All that a cell answers to: itself, its tags, and each stretch of its paths.

    >>> sorted(terms("Home > Lamps, Sale"))
    ['home', 'home>lamps', 'home>lamps,sale', 'lamps', 'lamps,sale', 'sale']
    """
    whole = term(cell)
    found = {whole, *tags(cell)}
    # A comma may part two paths, or be part of a step's name.
    for path in {*re.split("[|;]", whole), *re.split("[|;,]", whole)}:
        steps = path.split(">")[:_DEEPEST]
        stretches = itertools.combinations(range(len(steps) + 1), 2)
        found |= {">".join(steps[start:end]) for start, end in stretches}
    return found
