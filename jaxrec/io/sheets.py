"""Excel and OpenDocument workbooks. A sheet is read as the CSV that it would be saved as."""

import io

import pandas as pd

from jaxrec.errors import InputError, NoRows, unknown
from jaxrec.io.columns import Choices
from jaxrec.io.delimited import find_header, parse_delimited


def parse_workbook(
    content: bytes, choices: Choices, sheet: str | None
) -> tuple[pd.DataFrame, bool]:
    """The named sheet; or else the only one with anything in it, or with the columns needed."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=str, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"It cannot be read as a workbook: {error}.") from None
    texts = {
        name: cells.to_csv(sep="\t", header=False, index=False).encode()
        for name, cells in sheets.items()
        if not cells.empty
    }
    if not texts:
        raise NoRows("It is empty.")
    if sheet is not None and sheet not in texts:
        raise unknown("sheet", sheet, texts)
    names = (
        [sheet] if sheet else [n for n in texts if find_header(texts[n], choices)] or list(texts)
    )
    if len(names) > 1:
        raise InputError(f"It has the sheets {names}. Name the one to read with --sheet.")
    return parse_delimited(texts[names[0]], choices, spreadsheet=True)
