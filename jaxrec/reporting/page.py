"""The report: one HTML file that needs no other file, no script and no network."""

import base64
import html
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from jaxrec.io.atomic import replacing
from jaxrec.reporting import figures
from jaxrec.reporting.lists import ListFacts

Part: TypeAlias = str | bytes | pd.DataFrame | None
"""A paragraph, a PNG, a table, or nothing."""
Sections = Mapping[str, list[Part]]

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 1rem }
img { max-width: 100% } div { overflow-x: auto } h2 { margin-top: 2.5rem }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem .7rem; border-bottom: 1px solid #ddd }
td { white-space: nowrap }
</style>"""


def write(path: str | os.PathLike[str], title: str, sections: Sections) -> None:
    """Writes the sections that have anything in them."""
    lines = [_HEAD, f"<title>{html.escape(title)}</title><h1>{html.escape(title)}</h1>"]
    for heading, parts in sections.items():
        if shown := [_markup(part, heading) for part in parts if part is not None]:
            lines += [f"<h2>{html.escape(heading)}</h2>", *shown]
    with replacing(Path(path).expanduser()) as partial:
        partial.write_text("\n".join(lines), "utf-8", "replace")


def about_lists(facts: Mapping[str, ListFacts]) -> Sections:
    """The sections on coverage, popularity bias and samples. All must be of the same users."""
    coverage = {name: f"{each.coverage:.1%}" for name, each in facts.items()}
    samples: list[Part] = []
    for lists in zip(*(each.samples for each in facts.values()), strict=True):
        columns = {n: pd.Series(s.listed, dtype=object) for n, s in zip(facts, lists, strict=True)}
        samples.append(f"The likes of user {lists[0].user} include: {'; '.join(lists[0].likes)}.")
        samples.append(pd.DataFrame(columns).fillna("").rename(lambda place: place + 1))
    return {
        "Coverage and popularity bias": [
            pd.DataFrame({"Items that are in some list": coverage}),
            "The items are cut into five groups that each hold a fifth of the training likes. "
            "Lists that lean on the most liked items are darker than the first bar.",
            figures.of_popularity(facts),
        ],
        "Sample lists": samples,
    }


def _markup(part: str | bytes | pd.DataFrame, heading: str) -> str:
    if isinstance(part, bytes):
        source = f"data:image/png;base64,{base64.b64encode(part).decode()}"
        return f'<img alt="{html.escape(heading)}" src="{source}">'
    if isinstance(part, str):
        return f"<p>{html.escape(part)}</p>"
    with pd.option_context("display.max_colwidth", None):
        return f"<div>{part.to_html(border=0, escape=True, index_names=False)}</div>"
