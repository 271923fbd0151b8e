"""`Comparison`: the outcomes of several models, as tables with paired intervals and as files."""

import dataclasses
import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxrec.base.records import length_groups
from jaxrec.io.atomic import replacing
from jaxrec.io.quoting import inert
from jaxrec.reporting import figures, page, tables
from jaxrec.selection.outcomes import Outcome
from jaxrec.statistics import estimate, holm

_COLD = "new_users", "new_items"
_LENGTH_GROUPS = 4
_NAMES = {"recall": "recall", "map": "MAP", "mrr": "MRR", "hit_rate": "hit rate"}
FILES = "table.csv", "table.md", "table.tex", "by_length.csv", "report.html"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Printing it gives a table."""

    table: pd.DataFrame
    """A row for each model, best first: `ndcg` and its `margin`; its `gap` to the best, with the
    paired `gap_margin` and corrected `p_value`; `recall`, `map`, `mrr`, `hit_rate`, `coverage`,
    `seconds` and `options`. With several seeds, `seed_spread` is the standard deviation of their
    NDCGs. With tables, `new_users` and `new_items` are the NDCG for those with no event."""
    k: int
    users: int
    failures: dict[str, str]
    """Why a model has no row."""
    by_window: pd.DataFrame
    """Each model's mean NDCG in each window of a backtest."""
    by_length: pd.DataFrame
    """Each model's mean NDCG for groups of users, by the number of likes in their histories."""
    seeds: int
    outcomes: dict[str, Outcome]
    """Each model's fit with the first seed on the last split."""
    targets: str
    """What became of a test like of an item that its user had already seen."""

    @classmethod
    def of(
        cls,
        outcomes: Mapping[str, list[list[Outcome]]],
        options: Mapping[str, dict[str, Any]],
        k: int,
        seeds: int,
        failures: dict[str, str],
        targets: str,
    ) -> Self:
        """From each model's outcomes by window and by seed."""
        flat = {label: list(itertools.chain(*windows)) for label, windows in outcomes.items()}
        # A user who is in several windows, or is scored with several seeds, is one observation.
        by_user = {
            label: pd.concat([each.by_user for each in fits]).groupby(level=0).mean()
            for label, fits in flat.items()
        }
        ndcg = pd.DataFrame({label: table.ndcg for label, table in by_user.items()})
        # By window and by seed.
        means = {
            label: np.array([[each.by_user.ndcg.mean() for each in fits] for fits in windows])
            for label, windows in outcomes.items()
        }
        rows = {
            label: by_user[label][list(_NAMES)].mean().to_dict()
            | pd.DataFrame(
                {"coverage": each.lists.coverage, "seconds": each.seconds} | each.cold
                for each in fits
            )
            .mean()
            .to_dict()
            | ({"seed_spread": pd.Series(means[label].mean(axis=0)).std()} if seeds > 1 else {})
            | {"options": options[label]}
            for label, fits in flat.items()
        }
        table = _against_best(ndcg).join(pd.DataFrame.from_dict(rows, "index"))
        by_window = pd.DataFrame([means[label].mean(axis=1) for label in table.index], table.index)
        return cls(
            table,
            k,
            len(ndcg),
            failures,
            by_window.rename(columns=lambda n: f"window {n + 1}"),
            _by_length(ndcg[table.index], next(iter(by_user.values())).likes),
            seeds,
            {label: outcomes[label][-1][0] for label in table.index},
            targets,
        )

    def __repr__(self) -> str:
        return "\n".join(
            [
                self._shown().to_string(index_names=False),
                "",
                *self._notes(),
                f"\nNDCG@{self.k} by the length of a history:",
                self.by_length.map("{:.4f}".format).to_string(index_names=False),
            ]
        )

    def to_csv(self) -> str:
        """`table`, with every figure in full."""
        return self.table.rename(inert).to_csv(lineterminator="\n")

    def to_markdown(self) -> str:
        return "\n\n".join([tables.markdown(self._shown()), *self._notes()[:3]])

    def to_latex(self) -> str:
        """A `tabular` for the package `booktabs`."""
        return "\n".join(
            [*(f"% {note}" for note in self._notes()[:3]), tables.latex(self._shown())]
        )

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draws accuracy, coverage and fit time, in the format that the path's ending names."""
        path = Path(path).expanduser()
        path = path if path.suffix else path.with_suffix(".png")
        with replacing(path) as partial:
            partial.write_bytes(figures.of_scores(self.table, self.k, path.suffix[1:].lower()))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one HTML file with the tables, learning curves, popularity bias and some lists."""
        sections: page.Sections = {
            "Scores": [self._shown(), *self._notes(), figures.of_scores(self.table, self.k)],
            f"NDCG@{self.k} by the length of a history": [self.by_length.round(4)],
            "Learning curves": [figures.of_curves({n: o.curve for n, o in self.outcomes.items()})],
            **page.about_lists({label: each.lists for label, each in self.outcomes.items()}),
        }
        page.write(path, f"A comparison of {len(self.table)} models", sections)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes `table.csv`, `table.md`, `table.tex`, `by_length.csv` and `report.html`."""
        (folder := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
        by_length = self.by_length.rename(inert).to_csv(lineterminator="\n")
        texts = self.to_csv(), self.to_markdown(), self.to_latex(), by_length
        for name, text in zip(FILES, texts, strict=False):
            with replacing(folder / name) as partial:
                partial.write_text(text.rstrip() + "\n", "utf-8")
        self.report(folder / FILES[-1])

    def _shown(self) -> pd.DataFrame:
        table, rest = self.table, self.table[1:]
        gaps = rest.gap.map("{:+.4f}".format).astype(str) + rest.gap_margin.map(
            " ± {:.4f}".format
        ).astype(str)
        plain = table.filter(["seed_spread", *_NAMES, *_COLD]).rename(
            columns=lambda name: (
                f"{_NAMES[name]}@{self.k}" if name in _NAMES else name.replace("_", " ")
            )
        )
        plain = self.by_window.join(plain) if self.by_window.shape[1] > 1 else plain
        columns = {
            f"NDCG@{self.k}": table.ndcg.map("{:.4f}".format)
            + table.margin.map(" ± {:.4f}".format),
            "gap to best": gaps,
            "p": rest.p_value.map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
            **plain.map("{:.4f}".format, "ignore"),
            "coverage": table.coverage.map("{:.1%}".format),
            "fit": table.seconds.map("{:.1f} s".format),
        }
        return pd.DataFrame(columns, table.index, dtype=object).fillna("")

    def _notes(self) -> list[str]:
        fits = f"the mean of {self.seeds} seeds for" if self.seeds > 1 else "one fit of"
        return [
            f"95% intervals over {self.users} users; {fits} each model on each split.",
            "p: paired t-test against the best, with Holm's correction for all pairs.",
            self.targets,
            *(f"{model} was left out. {why}" for model, why in self.failures.items()),
        ]


def _by_length(ndcg: pd.DataFrame, likes: pd.Series) -> pd.DataFrame:
    groups = length_groups(likes.to_numpy(), _LENGTH_GROUPS)
    spans = likes.groupby(groups).agg(
        lambda n: f"{n.min():.0f}-{n.max():.0f} likes ({len(n)} users)"
    )
    return ndcg.groupby(groups).mean().rename(spans).T.rename_axis("model")


def _against_best(scores: pd.DataFrame) -> pd.DataFrame:
    """From each user's NDCG under each model, a row for each model."""
    ranked = list(scores.mean().sort_values(ascending=False, kind="stable").index)
    # The best is known only after looking, so the correction covers every pair, not just its own.
    pairs = list(itertools.combinations(ranked, 2))
    corrected = holm([estimate(scores[a] - scores[b]).p_value for a, b in pairs])
    rows = [
        (*estimate(scores[model])[:2], *estimate(scores[model] - scores[ranked[0]])[:2], p_value)
        for model, p_value in zip(ranked, [1.0, *corrected], strict=False)
    ]
    columns = ["ndcg", "margin", "gap", "gap_margin", "p_value"]
    return pd.DataFrame(rows, pd.Index(ranked, name="model"), columns)
