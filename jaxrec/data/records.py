"""JSON Lines, and JSON arrays of objects."""

import json

import pandas as pd

from jaxrec.errors import InputError


def parse_json(text: str) -> pd.DataFrame:
    """A row for each object.

    Not `pandas.read_json`, which rounds large integer ids when their column has a gap.
    """
    if text.lstrip().startswith("["):
        try:
            records, unit = dict(enumerate(json.loads(text), 1)), "Row"
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"It is neither one JSON array nor an object on each line: {error}."
            ) from None
    else:
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        records = {number: _parse(line) for number, line in enumerate(lines, 1) if line.strip()}
        unit = "Line"
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(
                f"{unit} {number} is not a JSON object. Write one object on each line, or one "
                "array of them."
            )
    return pd.DataFrame(list(records.values()), pd.Index(records, name=unit), dtype=object)


def _parse(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
