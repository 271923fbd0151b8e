"""Product feeds in XML, as RSS or as Atom, such as Google's Merchant Center takes."""

from typing import IO
from xml.etree import ElementTree

import pandas as pd

from jaxrec.errors import InputError
from jaxrec.io.cells import TEXT


def parse_feed(file: IO[bytes]) -> pd.DataFrame:
    """A row for each `item` or `entry`. A field that comes several times is a cell of tags."""
    rows = []
    try:
        for _, element in ElementTree.iterparse(file):
            if _name(element) in ("item", "entry"):
                fields: dict[str, list[str]] = {}
                for field in element:
                    fields.setdefault(_name(field), []).append((field.text or "").strip())
                rows.append({name: "|".join(filter(None, each)) for name, each in fields.items()})
                element.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"It cannot be read as XML: {error}.") from None
    if not rows:
        raise InputError("It has no item or entry elements, as an RSS or an Atom feed would.")
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="Entry"), dtype=TEXT)


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
