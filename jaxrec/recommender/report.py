"""The picture in a model folder: the training curve, and quality by the length of a history."""

import io
from typing import Any

import numpy as np

from jaxrec.base.records import VALIDATION_K, Training, best_of

_METRIC = f"Validation NDCG@{VALIDATION_K}"


def draw(name: str, training: Training) -> bytes | None:
    """The picture as a PNG, if the fit validated anything."""
    if not training.bands:
        return None
    from matplotlib.figure import Figure

    drawings = [_attempts] * (len(training.attempts) > 1) + [_curve] * (len(training.curve) > 0)
    figure = Figure((4.6 * (len(drawings) + 1), 4), dpi=120, layout="constrained")
    *panels, last = figure.subplots(1, len(drawings) + 1, squeeze=False)[0]
    for drawing, axes in zip(drawings, panels, strict=True):
        drawing(axes, training)
    _bands(last, name, training)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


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
