"""The figures: of a fit, as a model folder holds it, and of several models side by side."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxrec.base.records import VALIDATION_K, Point, Training, best_of
from jaxrec.io.quoting import printable
from jaxrec.reporting.lists import FIFTHS, ListFacts

_METRIC = f"Validation NDCG@{VALIDATION_K}"
_BLUES = "#08306b", "#2171b5", "#6baed6", "#bdd7e7", "#e3eef7"


def of_fit(name: str, training: Training) -> bytes | None:
    """A PNG of the training curve and of quality by history, if the fit validated anything."""
    if not training.bands:
        return None
    drawings = [_attempts] if len(training.attempts) > 1 else []
    if training.curve:
        drawings.append(_curve)
    figure = _figure(4.6 * (len(drawings) + 1), 4)
    *panels, last = figure.subplots(1, len(drawings) + 1, squeeze=False)[0]
    for drawing, axes in zip(drawings, panels, strict=True):
        drawing(axes, training)
    _bands(last, _literal(name), training)
    return _saved(figure)


def of_scores(table: pd.DataFrame, k: int, form: str = "png") -> bytes:
    """Accuracy, coverage and fit time, from the table of a comparison."""
    table, figure = table[::-1].rename(_literal), _figure(9, 1.2 + 0.35 * len(table))
    accuracy, coverage, seconds = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
    accuracy.barh(table.index, table.ndcg, xerr=table.margin.clip(upper=1), capsize=3)
    accuracy.set(xlabel=f"NDCG@{k}, with its 95% interval", xlim=0)
    coverage.barh(table.index, 100 * table.coverage, color="grey")
    coverage.set(xlabel="Items in some list (%)", xlim=0)
    seconds.barh(table.index, table.seconds, color="grey")
    seconds.set(xlabel="Fit time (s)")
    return _saved(figure, form)


def of_curves(curves: Mapping[str, Sequence[Point]]) -> bytes | None:
    """The learning curves of those models that have any."""
    if not (curves := {name: curve for name, curve in curves.items() if len(curve) > 1}):
        return None
    axes = (figure := _figure(9, 3.6)).subplots()
    lines = [axes.plot(*np.array(curve)[:, ::2].T, marker=".")[0] for curve in curves.values()]
    axes.set(xlabel="Step", ylabel=_METRIC)
    axes.legend(lines, list(map(_literal, curves)))
    return _saved(figure)


def of_popularity(facts: Mapping[str, ListFacts]) -> bytes:
    """How each model's lists divide among popular and rare items, beside how the likes do."""
    shares = {"the likes themselves": [0.2] * 5} | {n: f.by_popularity for n, f in facts.items()}
    axes, left = (figure := _figure(9, 1.4 + 0.35 * len(shares))).subplots(), np.zeros(len(shares))
    for fifth, widths, colour in zip(
        FIFTHS, 100 * np.array(list(shares.values())).T, _BLUES, strict=True
    ):
        axes.barh(list(map(_literal, shares)), widths, left=left, label=fifth, color=colour)
        left += widths
    axes.set(xlabel="Share of the listed items (%)", xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(ncols=5, loc="outside upper center", frameon=False)
    return _saved(figure)


def _figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=120, layout="constrained")


def _saved(figure: Any, form: str = "png") -> bytes:
    figure.savefig(file := io.BytesIO(), format=form)
    return file.getvalue()


def _literal(text: str) -> str:
    """Matplotlib would read what lies between two dollar signs as a formula."""
    return printable(text).replace("$", r"\$")


def _attempts(axes: Any, training: Training) -> None:
    names = [attempt.setting.partition("(")[0] for attempt in training.attempts]
    axes.scatter([attempt.score for attempt in training.attempts], names)
    axes.set(title="What was tried", xlabel=_METRIC)
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)


def _curve(axes: Any, training: Training) -> None:
    steps, losses, scores = zip(*training.curve, strict=True)
    axes.plot(steps, scores, marker=".")
    axes.axvline(best_of(training.curve).step, color="grey", linestyle=":")
    axes.set(title="Training the VAE" if training.attempts else "Training", xlabel="Step")
    axes.set_ylabel(_METRIC, color="C0")
    loss_axes = axes.twinx()
    loss_axes.plot(steps, losses, color="C1")
    loss_axes.set_ylabel("Loss", color="C1")


def _bands(axes: Any, name: str, training: Training) -> None:
    bands, places = training.bands, np.arange(len(training.bands))
    axes.bar(places - 0.2, [band.model for band in bands], 0.4, label=name)
    axes.bar(places + 0.2, [band.popular for band in bands], 0.4, label="popularity", color="grey")
    spans = ["-".join(dict.fromkeys(map(str, band[:2]))) for band in bands]
    axes.set_xticks(places, [f"{span}\n({b.users})" for span, b in zip(spans, bands, strict=True)])
    axes.tick_params(axis="x", labelsize=8)
    axes.set(title="By history", xlabel="Likes in the history (users)", ylabel=_METRIC)
    axes.margins(y=0.2)
    axes.legend(ncols=2, loc="upper center")
