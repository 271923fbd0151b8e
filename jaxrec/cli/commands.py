"""The commands. The docstring of each is its line in the help."""

import inspect
import logging
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl.flags import FlagValues

import jaxrec
from jaxrec.cli import flags, recommending, selecting
from jaxrec.cli.output import print_facts
from jaxrec.errors import InputError
from jaxrec.options import as_text

_log = logging.getLogger(__name__)

_FIT_SETTINGS = (
    *("out", "seed", "epochs", "validation", "protocol", "budget"),
    *("resume", "checkpoint_seconds", "devices", "split_layers"),
)


class Command(NamedTuple):
    run: Callable[..., None]
    operands: Sequence[str] = ()
    flags: Sequence[Callable[[FlagValues], None]] = ()


def demo(values: FlagValues) -> None:
    """Train on synthetic reviews and show some lists."""
    reviews = jaxrec.synthetic_reviews()
    print(f"{len(reviews)} synthetic reviews: every user, film and rating here is made up.")
    train, test = jaxrec.hold_out(jaxrec.read(reviews), 0.2)
    recommender = jaxrec.fit(train, "jova_hinge")
    for row, user in enumerate(train.user_ids.values[:3]):
        liked = train.item_ids.values[train.likes[[row]].indices]
        print(f"\n{user} liked {', '.join(liked[:3])} and {len(liked[3:])} more. Recommended:")
        for line in recommender.recommend(user, k=3).itertuples():
            print(f"  {line.rank}. {line.item}")
    print("\nNDCG@10 on a held-out fifth of the synthetic likes:")
    fitted = recommender, jaxrec.fit(train, "popular")
    print_facts({f"  {each.name}": each.evaluate(test)["ndcg@10"] for each in fitted}, False)


def sample(values: FlagValues, folder: str) -> None:
    """Write the exports of a made-up shop, to try the other commands on."""
    tables = {Path(folder, f"{n}.csv").expanduser(): t for n, t in jaxrec.synthetic_shop().items()}
    if path := next(filter(Path.exists, tables), None):
        raise InputError(f"{path} exists. Name another folder.")
    for path, table in tables.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False)
        _log.info(f"Wrote {len(table)} synthetic rows to {path}.")


def models(values: FlagValues) -> None:
    """List the models, with their options and defaults."""
    for name, model in jaxrec.MODELS.items():
        print(f"{name}{' (the default)' if name == jaxrec.DEFAULT_MODEL else ''}")
        print(f"  {str(inspect.getdoc(model)).splitlines()[0]}")
        kind = "Personal" if model.personal else "Not personal"
        source = "items or text" if model().reads_text else "items"
        print(f"  {kind}; serves known users, and new users from their {source}.")
        if model().reads_tables:
            print("  It learns from --item_table and --user_table, and so ranks new items.")
        if (paper := model.paper_options()) is not None:
            changes = " ".join(f"{option}={as_text(value)}" for option, value in paper.items())
            print(f"  --preset=paper sets {changes or 'nothing'}.")
        for option, (_, spec) in model.declarations.items():
            print(f"    {option + '=' + as_text(getattr(model(), option)):25} {spec.doc}")
        if model.search_space:
            print(f"  `jaxrec tune` searches {', '.join(model.search_space)}.")
        print()


def inspect_data(values: FlagValues, path: flags.Paths) -> None:
    """Show how a file is read."""
    data = jaxrec.read(path, **flags.reading_options(values), **flags.table_options(values))
    facts = {
        "rows": data.source.rows,
        "rows_without_id": data.source.rows_without_id,
        "repeated_rows": data.source.rows - data.source.rows_without_id - len(data),
        "users": len(data.user_ids),
        "items": len(data.item_ids),
        "interactions": len(data),
        "liked": int(data.liked.sum()),
        "not_liked": int((~data.liked).sum()) - data.unrated,
        "unrated": data.unrated,
        "rule": str(data.rule),
        "columns": data.source.columns,
    }
    tables = {"user_table": data.user_table, "item_table": data.item_table}
    schemas = {"schema": data.source.schema} | {
        f"{n}_schema": t.schema for n, t in tables.items() if t
    }
    if data.source.time_fault:
        _log.warning(data.source.time_fault)
    if values.json:
        print_facts(facts | {name: schema.to_json() for name, schema in schemas.items()}, True)
        return
    print_facts(facts, False)
    for title, schema in schemas.items():
        print(f"\n{title}")
        print_facts({f"  {name}": str(column) for name, column in schema.columns.items()}, False)


def fit(values: FlagValues, path: flags.Paths) -> None:
    """Train a model and save it in the folder --out."""
    from jaxrec.io import folders

    started = time.monotonic()
    if not values.out:
        raise InputError("Name the folder to save the model in: --out=DIR.")
    folders.check_destination(values.out)
    cluster = values.coordinator, values.processes, values.process
    if None not in cluster:
        jaxrec.join_cluster(*cluster, values.local_devices)
    elif cluster != (None, None, None):
        raise InputError("Give all of --coordinator, --processes and --process, or none.")
    model, options = values.model or jaxrec.DEFAULT_MODEL, flags.settings(values)
    options |= {"preset": values.preset} if values.preset else {}
    if values.plan is not None:
        is_folder = os.path.isdir(os.path.expanduser(values.plan))  # noqa: PTH111, PTH112 - A plan is too long for a Path.
        options["plan"] = jaxrec.load(values.plan).plan if is_folder else values.plan
    jaxrec.configure(model, options)  # A typo is reported before a large file is read.
    settings = {name: getattr(values, name) for name in _FIT_SETTINGS}
    with folders.claimed_by_a_fit(values.out):
        data = jaxrec.read(path, **flags.reading_options(values), **flags.table_options(values))
        titles = flags.read_titles(values, data.item_ids)
        _fit_or_advise(data, model, titles=titles, started=started, **settings, **options)
    if not values.process:
        _log.info(f"Saved {model} in {values.out} after {time.monotonic() - started:.0f} s.")


def _fit_or_advise(*arguments: Any, **settings: Any) -> None:
    try:
        jaxrec.fit(*arguments, **settings)
    except (KeyboardInterrupt, SystemExit):
        _log.info("To finish this fit, run the same command with --resume.")
        raise


def update(values: FlagValues, folder: str, path: flags.Paths | None = None) -> None:
    """Add new events, users and items to a saved model."""
    from jaxrec.io import folders

    started, out = time.monotonic(), Path(values.out or folder).expanduser()
    folders.read_fields(Path(folder).expanduser())
    folders.check_destination(out)
    with folders.locked(out):  # Of two updates at once, the second must start from the first's.
        folders.refuse_during_a_fit(out)
        options = flags.reading_options(values) | flags.table_options(values)
        options |= {"titles": values.titles, "replace": values.replace}
        jaxrec.load(folder).update(path, **options).save(out)
    _log.info(f"Saved the model in {out} after {time.monotonic() - started:.0f} s.")


def serve(values: FlagValues, folder: str) -> None:
    """Answer requests for lists over HTTP, and follow the folder as it changes."""
    token = os.environ.get("JAXREC_TOKEN")
    if values.token_file is not None:
        token = Path(values.token_file).expanduser().read_text("utf-8-sig")
    settings = {name: getattr(values, name) for name in ("host", "port", "item_table", "index")}
    jaxrec.serve(folder, token=token, encoding=values.encoding or "utf-8", **settings)


_LISTING = flags.list_length, flags.titles, flags.list_file
COMMANDS = {
    "demo": Command(demo),
    "sample": Command(sample, ["DIR"]),
    "models": Command(models),
    "inspect": Command(inspect_data, ["DATA"], [flags.json_output, flags.tables, flags.reading]),
    "fit": Command(
        fit,
        ["DATA"],
        [
            flags.model_folder,
            flags.one_model,
            flags.training,
            flags.titles,
            flags.tables,
            flags.devices,
            flags.reading,
        ],
    ),
    "update": Command(
        update,
        ["DIR", "[NEW]"],
        [flags.other_folder, flags.corrections, flags.titles, flags.tables, flags.reading],
    ),
    "recommend": Command(
        recommending.recommend,
        ["DIR"],
        [
            flags.one_user,
            flags.many_users,
            flags.seen_items,
            flags.filters,
            flags.caps,
            *_LISTING,
            flags.reading,
        ],
    ),
    "similar": Command(
        recommending.similar,
        ["DIR"],
        [flags.one_item, flags.every_item, flags.filters, *_LISTING, flags.encoding],
    ),
    "explain": Command(
        recommending.explain, ["DIR"], [flags.one_item, flags.one_user, *_LISTING, flags.encoding]
    ),
    "serve": Command(serve, ["DIR"], [flags.serving, flags.encoding]),
    "evaluate": Command(
        recommending.evaluate,
        ["DIR", "TEST"],
        [flags.list_length, flags.seen_items, flags.new_items, flags.json_output, flags.reading],
    ),
    "report": Command(
        recommending.report,
        ["DIR"],
        [flags.report_file, flags.list_length, flags.titles, flags.reading],
    ),
    "compare": Command(
        selecting.compare,
        ["DATA"],
        [
            flags.comparing,
            flags.own_models,
            flags.titles,
            flags.seen_items,
            flags.list_length,
            flags.training,
            flags.tuning,
            flags.tables,
            flags.json_output,
            flags.reading,
        ],
    ),
    "tune": Command(
        selecting.tune,
        ["DATA"],
        [flags.one_model, flags.tuning, flags.training, flags.tables, flags.reading],
    ),
}
