"""Telling a cell that holds line breaks from a stray quote that has swallowed some rows."""

import io
import itertools
import re

from jaxrec.errors import InputError


def quotes_are_text(utf8: bytes, delimiter: str, start: int) -> bool:
    """For a table in which a quote runs over a line's end, whether that quote is only a letter.

    Writers of tab-separated text often quote nothing, so there it is if every line is a whole row.
    In CSV such a quote is an error.
    """
    if b'"' not in utf8:
        return False
    mark = b"::" if delimiter == "\x1f" else delimiter.encode()
    lines = itertools.islice(io.BytesIO(utf8), start, None)
    counts = (line.count(mark) for line in lines if not line.isspace())
    first = next(counts, 0)
    whole_rows = b"\n" in utf8 and all(count == first for count in counts)
    if whole_rows and delimiter not in ",;":
        return True
    if (stray := _stray_quote(utf8, mark)) is None and whole_rows:
        stray = next((m.start() for m in re.finditer(rb'"[^"]*"', utf8) if b"\n" in m[0]), None)
    if stray is None:
        return False
    line = utf8.count(b"\n", 0, stray) + 1
    raise InputError(
        f"A quote on line {line} is not closed there, and would swallow the rows after it. Put "
        "that cell in double quotes, and write each quote inside it twice."
    )


def _stray_quote(utf8: bytes, mark: bytes) -> int | None:
    """Where the first cell starts whose quotes span lines but do not close at the cell's end."""
    end = re.escape(mark[:1]) + rb"\r\n"
    quoted = rb'"(?:[^"]++|"")*+" *(?=[%s]|\Z)' % end
    on_one_line = rb'(?:"[^"\r\n]*+"|(?!"))[^%s]*+' % end
    cells = re.match(rb"(?: *+(?:%s|%s)(?:[%s]|\Z))*+" % (quoted, on_one_line, end), utf8)
    return cells.end() if cells and cells.end() < len(utf8) else None
