"""Users' text, made safe for a terminal and for a spreadsheet."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A leading minus is let through in a plain id such as Yelp's, which has to join back to its data.
_FORMULA = re.compile(r"[=+@]|-(?![\w.-]*\Z)")


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def inert(text: str) -> str:
    """The text, safe for a terminal, and marked as text if a spreadsheet would run it."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text
