"""The commands that open a model folder."""

import csv
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl.flags import FlagValues

import jaxrec
from jaxrec.cli import flags
from jaxrec.cli.output import check_output, print_facts, write_lists
from jaxrec.errors import InputError

_log = logging.getLogger(__name__)

_MOST_COMMAS = 8
_INPUT_FLAGS = "history", "test", "titles", "item_table", "only_file", "exclude_file"


def recommend(values: FlagValues, folder: str) -> None:
    """Write top-k lists for known or new users."""
    one_new_user = values.items is not None or bool(values.text or values.profile)
    if sum([bool(values.user), values.all, one_new_user, values.history is not None]) != 1:
        raise InputError(
            "Give exactly one of: --user; --all; any of --items, --text and --profile; --history."
        )
    recommender = _open(values, folder)
    history = values.history and _read(values, values.history, recommender, history=True)
    parts = recommender.recommend_in_parts(
        users=values.user or None,
        history=history,
        k=values.k,
        allow_seen=values.allow_seen,
        explain=values.explain,
        max_per=flags.settings(values, "max_per"),
        **_new_user(values, recommender),
        **_filters(values, recommender),
    )
    write_lists(parts, values.out)


def similar(values: FlagValues, folder: str) -> None:
    """List the items that are most like --item, or like each item."""
    if values.all and values.item:
        raise InputError("Give either --item or --all.")
    item, recommender = None if values.all else _item(values), _open(values, folder)
    write_lists([recommender.similar(item, values.k, **_filters(values, recommender))], values.out)


def explain(values: FlagValues, folder: str) -> None:
    """List the likes that do most to recommend --item to a user."""
    item, recommender = _item(values), _open(values, folder)
    user = _new_user(values, recommender)
    write_lists([recommender.explain(item, values.user or None, k=values.k, **user)], values.out)


def evaluate(values: FlagValues, folder: str, path: flags.Paths) -> None:
    """Score a model's lists against a test file."""
    recommender = jaxrec.load(folder)
    test = _read(values, path, recommender)
    print_facts(
        recommender.evaluate(
            test, values.k, allow_seen=values.allow_seen, new_items=values.new_items
        ),
        values.json,
    )


def report(values: FlagValues, folder: str) -> None:
    """Write one HTML file about a model: its curves, scores, biases and sample lists."""
    recommender = _open(values, folder, endings=[".html", ".htm"])
    recommender.report(
        values.out, values.test and _read(values, values.test, recommender), values.k
    )
    _log.info(f"The report is in {values.out}.")


def _open(values: FlagValues, folder: str, **output: Any) -> "jaxrec.Recommender":
    if values.out is not None:
        check_output(values.out, **output)
    recommender = jaxrec.load(folder)
    if values.out is not None:
        _protect_inputs(values, recommender)
    if getattr(values, "item_table", None):
        recommender = recommender.with_item_table(values.item_table, values.encoding or "utf-8")
    if values.titles is None:
        return recommender
    return recommender.with_titles(flags.read_titles(values, recommender.item_ids))


def _protect_inputs(values: FlagValues, recommender: "jaxrec.Recommender") -> None:
    from jaxrec.io.files import files_in, is_named
    from jaxrec.io.folders import is_own_file

    target = Path(values.out).expanduser().resolve()
    given = (values[name].value or [] for name in _INPUT_FLAGS if name in values)
    names = [name for each in given for name in ([each] if isinstance(each, str) else each)]
    inputs = files_in([name for name in names if not is_named(name)])
    if target.is_file() and (
        any(map(target.samefile, inputs))
        or is_own_file(target)
        or recommender.was_fitted_on(target)
    ):
        raise InputError(f"--out would replace {values.out}, which is an input. Name another.")


def _item(values: FlagValues) -> str:
    if not values.item:
        raise InputError("Name the item: --item=ID.")
    return values.item


def _new_user(values: FlagValues, recommender: "jaxrec.Recommender") -> dict[str, Any]:
    items = None if values.items is None else _names([values.items], recommender)
    profile = flags.settings(values, "profile") or None
    return {"items": items, "text": values.text or None, "profile": profile}


def _filters(values: FlagValues, recommender: "jaxrec.Recommender") -> dict[str, Any]:
    filters: dict[str, Any] = {"where": flags.conditions(values)}
    for kind in ("only", "exclude"):
        typed, files = getattr(values, kind), getattr(values, f"{kind}_file")
        parts = [jaxrec.read_filter(file, kind, values.encoding or "utf-8") for file in files]
        if typed:
            parts.append(_names(typed, recommender))
        if len(parts) > 1 and any(isinstance(part, dict) for part in parts):
            raise InputError(
                f"A --{kind}_file with each user's own items must be the only --{kind}."
            )
        if parts:
            filters[kind] = (
                parts[0] if len(parts) == 1 else [item for part in parts for item in part]
            )
    return filters


def _names(typed: Sequence[str], recommender: "jaxrec.Recommender") -> list[Any]:
    """Splits at commas, but joins the pieces again where they make a known id or title."""
    find, names = (recommender.titles or recommender.item_ids).find, []
    for cells in csv.reader("\n".join(typed).splitlines(), skipinitialspace=True):
        while cells:
            joined = (
                (count, comma.join(cells[:count]))
                for count in range(min(len(cells), _MOST_COMMAS + 1), 1, -1)
                for comma in (", ", ",")
            )
            count, name = next((j for j in joined if find([j[1]])[0] >= 0), (1, cells[0]))
            names.append(name)
            del cells[:count]
    return list(filter(None, names))


def _read(
    values: FlagValues, path: flags.Paths, recommender: "jaxrec.Recommender", history: bool = False
) -> "jaxrec.Interactions":
    options = flags.reading_options(values)
    data = jaxrec.read(path, conventions=recommender.conventions, history=history, **options)
    _log.info(f"{path}: {data.source.rows} rows, {data.summary()}.")
    return data
