"""The commands. The docstring of each is its line in the help."""

import csv
import inspect
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from absl.flags import FlagValues

import jaxrec
from jaxrec.cli import flags, selecting
from jaxrec.cli.output import check_output, print_facts, write_lists
from jaxrec.errors import InputError
from jaxrec.options import as_text

_log = logging.getLogger(__name__)


class Command(NamedTuple):
    run: Callable[..., None]
    operands: Sequence[str] = ()
    flags: Sequence[Callable[[FlagValues], None]] = ()


def demo(values: FlagValues) -> None:
    """Train on synthetic reviews and show some lists."""
    reviews = jaxrec.synthetic_reviews()
    print(f"{len(reviews)} synthetic reviews: every user, film and rating here is made up.")
    train, test = jaxrec.hold_out(jaxrec.read(reviews), 0.2)
    recommender = jaxrec.fit(train)
    for row, user in enumerate(train.user_ids.values[:3]):
        liked = train.item_ids.values[train.likes[[row]].indices]
        print(f"\n{user} liked {', '.join(liked[:3])} and {len(liked[3:])} more. Recommended:")
        for line in recommender.recommend(user, k=3).itertuples():
            print(f"  {line.rank}. {line.item}")
    print("\nNDCG@10 on a held-out fifth of the synthetic likes:")
    fitted = recommender, jaxrec.fit(train, "popular")
    print_facts({f"  {each.name}": each.evaluate(test)["ndcg@10"] for each in fitted}, False)


def models(values: FlagValues) -> None:
    """List the models, with their options and defaults."""
    for name, model in jaxrec.MODELS.items():
        print(f"{name}{' (the default)' if name == jaxrec.DEFAULT_MODEL else ''}")
        print(f"  {str(inspect.getdoc(model)).splitlines()[0]}")
        kind = "Personal" if model.personal else "Not personal"
        source = "items or text" if model().reads_text else "items"
        print(f"  {kind}; serves known users, and new users from their {source}.")
        for option, (_, spec) in model.declarations().items():
            print(f"    {option + '=' + as_text(getattr(model(), option)):26}{spec['doc']}")
        if model.search_space:
            print(f"  `jaxrec tune` searches {', '.join(model.search_space)}.")
        print()


def inspect_data(values: FlagValues, path: str) -> None:
    """Show how a file is read."""
    data = jaxrec.read(path, **flags.reading_options(values))
    facts = {
        "rows": data.source.rows,
        "rows_without_id": data.source.rows_without_id,
        "users": len(data.user_ids),
        "items": len(data.item_ids),
        "interactions": len(data),
        "liked": int(data.liked.sum()),
        "unrated": data.unrated,
        "rule": str(data.rule),
        "columns": data.source.columns,
    }
    print_facts(facts, values.json)


def fit(values: FlagValues, path: str) -> None:
    """Train a model and save it in the folder --out."""
    from jaxrec.storage import check_destination

    started = time.monotonic()
    if not values.out:
        raise InputError("Name the folder to save the model in: --out=DIR.")
    check_destination(values.out)
    model, options = values.model or jaxrec.DEFAULT_MODEL, flags.settings(values)
    jaxrec.configure(model, options)  # A typo is reported before a large file is read.
    data = jaxrec.read(path, **flags.reading_options(values))
    settings = {name: getattr(values, name) for name in ("seed", "epochs", "validation")}
    jaxrec.fit(data, model, **settings, **options).save(values.out)
    _log.info(f"Saved {model} in {values.out} after {time.monotonic() - started:.0f} s.")


def recommend(values: FlagValues, folder: str) -> None:
    """Write top-k lists for known or new users."""
    one_new_user = values.items is not None or bool(values.text)
    if sum([bool(values.user), values.all, one_new_user, values.history is not None]) != 1:
        raise InputError("Give exactly one of: --user; --all; --items, --text or both; --history.")
    if values.out is not None:
        check_output(values.out)
        if values.history and Path(values.out).resolve() == Path(values.history).resolve():
            raise InputError("--out would replace the history file. Name another.")
    recommender = jaxrec.load(folder)
    items = history = None
    if values.items is not None:
        is_one_id = recommender.item_ids.find([values.items])[0] >= 0
        cells = csv.reader(values.items.splitlines(), skipinitialspace=True)
        items = [values.items] if is_one_id else [cell for row in cells for cell in row if cell]
    if values.history is not None:
        history = _read(values, values.history, recommender, history=True)
    lists = recommender.recommend(
        values.user or None, items=items, text=values.text or None, history=history, k=values.k
    )
    write_lists(lists, values.out)


def evaluate(values: FlagValues, folder: str, path: str) -> None:
    """Score a model's lists against a test file."""
    recommender = jaxrec.load(folder)
    print_facts(recommender.evaluate(_read(values, path, recommender), values.k), values.json)


def _read(
    values: FlagValues, path: str, recommender: "jaxrec.Recommender", history: bool = False
) -> "jaxrec.Interactions":
    options = flags.reading_options(values)
    data = jaxrec.read(path, conventions=recommender.conventions, history=history, **options)
    _log.info(f"{path}: {data.source.rows} rows, {data.summary()}.")
    return data


COMMANDS = {
    "demo": Command(demo),
    "models": Command(models),
    "inspect": Command(inspect_data, ["DATA"], [flags.json_output, flags.reading]),
    "fit": Command(
        fit, ["DATA"], [flags.model_folder, flags.one_model, flags.training, flags.reading]
    ),
    "recommend": Command(
        recommend, ["DIR"], [flags.recommending, flags.list_length, flags.reading]
    ),
    "evaluate": Command(
        evaluate, ["DIR", "TEST"], [flags.list_length, flags.json_output, flags.reading]
    ),
    "compare": Command(
        selecting.compare,
        ["DATA"],
        [
            flags.comparing,
            flags.list_length,
            flags.training,
            flags.tuning,
            flags.json_output,
            flags.reading,
        ],
    ),
    "tune": Command(
        selecting.tune, ["DATA"], [flags.one_model, flags.tuning, flags.training, flags.reading]
    ),
}
