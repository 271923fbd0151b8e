"""A table of text in the forms that papers and pages need. Its cells always stay text."""

import re

import pandas as pd

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, it would be read as an argument of the line break.
    "±": r"$\pm$",
    "\n": " ",
}


def markdown(table: pd.DataFrame) -> str:
    header, *rows = (
        [re.sub(r"[\\`*|<>\[\]&]|\b_|_\b", r"\\\g<0>", cell).replace("\n", " ") for cell in line]
        for line in _lines(table)
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows])


def latex(table: pd.DataFrame) -> str:
    """A `tabular` that needs the package `booktabs`."""
    header, *rows = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in line) + r" \\"
        for line in _lines(table)
    )
    start = rf"\begin{{tabular}}{{l{'r' * table.shape[1]}}}"
    return "\n".join(
        [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    )


def _lines(table: pd.DataFrame) -> list[list[str]]:
    lines = [(table.index.name or "", *table.columns), *table.itertuples()]
    return [[str(cell) for cell in line] for line in lines]
