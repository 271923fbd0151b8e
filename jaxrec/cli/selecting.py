"""The commands that choose among models and among settings."""

import itertools
import json
import logging
import re
import runpy
from pathlib import Path
from typing import Any

from absl.flags import FlagValues

import jaxrec
from jaxrec.cli import flags
from jaxrec.cli.output import check_output
from jaxrec.errors import InputError
from jaxrec.io.quoting import printable
from jaxrec.options import as_text

_log = logging.getLogger(__name__)


def compare(values: FlagValues, path: flags.Paths) -> None:
    """Fit several models on one split, and give a table and a plot."""
    options: dict[str, dict[str, str]] = {}
    for name, value in flags.settings(values).items():
        model, dot, option = name.rpartition(".")
        if not dot:
            raise InputError(f"--set needs the model too: --set=MODEL.{name}={value}.")
        options.setdefault(model, {})[option] = value
    for file in values.module:
        runpy.run_path(str(Path(file).expanduser()))
    for model in re.findall(r"(?:^|[,+])\s*(\w+)", re.sub(r"\(.*?\)", "", values.models)):
        jaxrec.configure(model, options.get(model, {}))  # Before a large file is read.
    plot = Path(values.plot).expanduser() if values.plot else _unused_plot_name()
    plot = plot if plot.suffix or plot.is_dir() else plot.with_suffix(".png")
    check_output(str(plot), "--plot", [".png", ".svg", ".pdf"])
    reading = flags.reading_options(values)
    data = jaxrec.read(path, **reading, **flags.table_options(values))
    _log.info(f"{path}: {data.summary()}.")
    test = (
        jaxrec.read(values.test, conventions=data.conventions, **reading) if values.test else None
    )
    names = "k", "seed", "seeds", "preset", "epochs", "trials", "budget", "out", "resume"
    settings = {name: getattr(values, name) for name in names}
    settings["titles"] = flags.read_titles(values, data.item_ids)
    parts = _splits(values, data, test)
    result = jaxrec.compare(
        parts, values.models, options=options, allow_seen=values.allow_seen, **settings
    )
    if values.json:
        rows = json.loads(result.table.reset_index().to_json(orient="records"))
        for row, windows in zip(rows, result.by_window.to_numpy(float).tolist(), strict=True):
            row |= {"windows": windows, "by_length": result.by_length.loc[row["model"]].to_dict()}
        facts = {"k": result.k, "users": result.users, "models": rows, "failures": result.failures}
        print(json.dumps(facts))
    else:
        text = str(result) if values.format == "text" else getattr(result, f"to_{values.format}")()
        print(*map(printable, text.splitlines()), sep="\n")
    if values.out:
        _log.info(f"The tables and report.html are in {values.out}.")
    if values.plot or not values.out:
        result.plot(plot)
        _log.info(f"The plot is in {plot}.")


def tune(values: FlagValues, path: flags.Paths) -> None:
    """Search a model's settings, and print the best as flags for fit."""
    model, fixed = values.model or "jova_hinge", flags.settings(values)
    fixed |= {"preset": values.preset} if values.preset else {}
    jaxrec.configure(model, fixed)  # Before a large file is read.
    reading = flags.reading_options(values)
    tables = {name: path for name, path in flags.table_options(values).items() if path}
    names = "trials", "budget", "seed", "epochs", "validation", "protocol"
    settings = {name: getattr(values, name) for name in names}
    tuning = jaxrec.tune(jaxrec.read(path, **reading | tables), model, **settings, **fixed)
    print(f"--model={model}")
    for name, value in tuning.best.options.items():
        print(f"--set={name}={as_text(value)}")
    for name, value in (
        reading | tables | ({"protocol": values.protocol} if values.protocol else {})
    ).items():
        print(f"--{name}={value}")
    _log.info(
        f"The best of {len(tuning.trials)} scored {tuning.best.score:.4f} on validation, and the "
        f"defaults {tuning.trials[0].score:.4f}. Give these flags to fit, or save them in a file "
        "for its --flagfile."
    )


def _splits(
    values: FlagValues, data: "jaxrec.Interactions", test: "jaxrec.Interactions | None"
) -> "list[jaxrec.Split]":
    backtest: dict[str, Any] = {
        name: values[name].value
        for name in ("cutoff", "horizon", "windows")
        if values[name].present
    }
    if not backtest:
        return [jaxrec.split(data, values.protocol, test=test, allow_seen=values.allow_seen)]
    if test is not None or values.protocol not in (None, "time"):
        raise InputError(
            f"--{next(iter(backtest))} splits by time, so leave out --test and --protocol."
        )
    return jaxrec.backtests(data, allow_seen=values.allow_seen, **backtest)


def _unused_plot_name() -> Path:
    names = itertools.chain(["compare.png"], (f"compare-{n}.png" for n in itertools.count(2)))
    return next(path for path in map(Path, names) if not path.exists())
