"""The experiments' figures, as PNG files."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from jaxrec.statistics import estimate

_MARKERS = "os^vDPX<>*h"


def curves(path: Path, panels: Mapping[str, pd.DataFrame], across: str, log: bool = False) -> None:
    """A panel for each table, with a line for each of its columns."""
    figure = Figure((1.8 + 3.6 * len(panels), 3.8), dpi=100, layout="constrained")
    for axes, (metric, table) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for place, name in enumerate(table):
            color = matplotlib.colormaps["tab20"](2 * place % 20 + place // 10)
            marker = _MARKERS[place % len(_MARKERS)]
            axes.plot(table[name], color=color, marker=marker, markersize=4, label=name)
        axes.set(xlabel=across, ylabel=metric, xscale="log" if log else "linear")
        axes.set_xticks(table.index, map(str, table.index))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path)


def bars(path: Path, scores: Mapping[str, pd.Series], metric: str) -> None:
    """Each row's mean and its 95% interval."""
    means, margins, _ = zip(*map(estimate, scores.values()), strict=True)
    figure = Figure((7, 1 + 0.25 * len(scores)), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.barh(list(scores), means, xerr=margins, capsize=2)
    axes.set(xlabel=metric)
    axes.invert_yaxis()
    figure.savefig(path)
