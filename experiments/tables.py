"""Markdown for the experiments' results."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

import jaxrec
from experiments.runner import Result, pair_ids
from jaxrec.options import as_text
from jaxrec.statistics import estimate, holm


def markdown(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def number(value: float, digits: int, sign: str = "") -> str:
    """Without the zero before the point, as both papers print them."""
    return re.sub(r"\b0\.", ".", f"{value:{sign}.{digits}f}")


def interval(values: pd.Series, digits: int, sign: str = "") -> str:
    mean, margin, _ = estimate(values)
    return f"{number(mean, digits, sign)} ± {number(margin, digits)}"


def beside(values: pd.Series, published: float | None, digits: int) -> str:
    """Our mean and its interval, then the published value in brackets."""
    return interval(values, digits) + (f" [{number(published, digits)}]" if published else "")


def counts(*parts: jaxrec.Interactions) -> tuple[int, ...]:
    """The users, the items and the pairs. A pair that is in several parts counts once."""
    pairs = pd.concat(map(pair_ids, parts)).drop_duplicates()
    return *pairs.nunique(), len(pairs)


def statistics(counted: Mapping[str, Sequence[int] | None]) -> str:
    """Each paper's Table 1, from the `counts` that there are."""
    rows = [
        [name, *(f"{number:,}" for number in row), f"{row[2] / row[0] / row[1]:.3%}"]
        for name, row in counted.items()
        if row
    ]
    return markdown("Table 1: the data", ["", "Users", "Items", "Pairs", "Density"], rows)


def claims(gains: Mapping[str, pd.Series], digits: int) -> str:
    """A verdict on each claim, from each user's gain where the claim promises one."""
    gains = {claim: gain for claim, gain in gains.items() if len(gain)}
    corrected = holm([estimate(gain).p_value for gain in gains.values()])
    rows = [
        [
            claim,
            interval(gain, digits, "+"),
            "<.001" if p_value < 0.001 else number(p_value, 3),
            "not shown" if p_value >= 0.05 else "held" if gain.mean() > 0 else "reversed",
        ]
        for (claim, gain), p_value in zip(gains.items(), corrected, strict=True)
    ]
    return markdown("The claims", ["Claim", "Paired gain", "p (Holm)", "Verdict"], rows)


def settings(results: Mapping[str, Result]) -> str:
    """How each row was run, and the tuned options that differ from the defaults."""
    rows = []
    for name, (_, records) in results.items():
        first, trials = records[0], records[0]["tuning"]["trials"]
        tuned = jaxrec.configure(first["model"], first["settings"])
        changed = [
            f"`{option}={as_text(getattr(tuned, option))}`"
            for option, value in (first["tuning"]["options"] if trials else {}).items()
            if value != trials[0]["options"][option]
        ]
        counts = len(trials) or "", len(records), first["steps"] or "", round(first["seconds"])
        rows.append([f"`{name}`", *counts, " ".join(changed)])
    return markdown("Runs", ["Row", "Trials", "Seeds", "Steps", "Fit (s)", "Tuning changed"], rows)


def of_figures(title: str, table: pd.DataFrame) -> str:
    """A table of measurements, with a gap where one was not made."""
    cells = table.map(lambda value: "" if pd.isna(value) else f"{value:.4g}")
    return markdown(title, ["", *table.columns], cells.itertuples())
