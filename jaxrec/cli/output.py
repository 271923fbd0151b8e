"""Printing and writing results so that the user's text stays text."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxrec.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

_ENDINGS = ".csv", ".parquet", ".jsonl", ".ndjson", ".json"
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A leading minus is let through in a plain id such as Yelp's, which has to join back to its data.
_FORMULA = re.compile(r"[=+@\t\r]|-(?![\w.-]*\Z)")


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def print_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    """Prints names and values, for a program or for a person."""
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        if isinstance(value, Mapping):
            value = ", ".join(f"{key}={part}" for key, part in value.items())
        shown = f"{value:.4f}" if isinstance(value, float) else str(value)
        print(f"{name:{max(map(len, facts))}}  {printable(shown)}")


def check_output(out: str, flag: str = "--out", endings: Sequence[str] = _ENDINGS) -> None:
    """Refuses a file that could not be written."""
    path = Path(out).expanduser()
    if path.suffix and path.suffix.lower() not in endings:
        raise unknown("ending", path.suffix, endings, of=flag)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{flag} must name a file in a folder that exists, not {out}.")


def write_lists(lists: "pd.DataFrame", out: str | None) -> None:
    """Writes to the file `out`, or else to stdout: a table on a terminal and CSV in a pipe."""
    if out is None and sys.stdout.isatty():
        shown = lists.assign(**{c: lists[c].map(str).map(printable) for c in ("user", "item")})
        print(shown.to_string(index=False, float_format="{:.4g}".format))
    elif out is None:
        _spreadsheet_safe(lists).to_csv(sys.stdout.buffer, index=False)
    else:
        from jaxrec.storage import replacing

        path = Path(out).expanduser()
        with replacing(path) as partial:
            if path.suffix.lower() == ".parquet":
                lists.to_parquet(partial, index=False)
            elif "json" in path.suffix.lower():
                lists.to_json(partial, orient="records", lines=True, double_precision=15)
            else:
                _spreadsheet_safe(lists).to_csv(partial, index=False)


def _spreadsheet_safe(lists: "pd.DataFrame") -> "pd.DataFrame":
    def safe(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    return lists.assign(user=lists["user"].map(safe), item=lists["item"].map(safe))
