"""The flags of each command. They are defined on demand, never in absl's global registry."""

import re
from typing import Any

from absl import flags

import jaxrec
from jaxrec.errors import InputError

Paths = str | list[str]
"""DATA or TEST: a path, a glob, or the paths that a shell made of one."""

_READING = {
    "user_column": "name, or position from 1, of the column of user ids",
    "item_column": "the same for item ids",
    "rating_column": "the same for ratings or counts; empty for none",
    "text_column": "the same for review text; empty for none",
    "time_column": "the same for times; empty for none",
    "event_column": "the same for the kind of each event; empty for none",
    "status_column": "the same for the status of each order; empty for none",
    "clock_column": "the same for the time within a day, beside dates; empty for none",
    "event_weights": "the weight of each kind, as in view:1,purchase:5,dislike:0",
    "min_rating": "the lowest value that is a like",
    "guest_ids": "the user ids that stand for nobody, as in 0,NA; empty for none",
    "encoding": "the encoding of a text file, if not UTF-8",
    "sheet": "which sheet of a workbook, or file of a zip, if it has several",
}


def reading(values: flags.FlagValues) -> None:
    for name, meaning in _READING.items():
        flags.DEFINE_string(name, None, meaning, values)
    flags.DEFINE_bool("day_first", None, "read 03/04 as April; --noday_first as March", values)


def encoding(values: flags.FlagValues) -> None:
    flags.DEFINE_string("encoding", None, _READING["encoding"], values)


def reading_options(values: flags.FlagValues) -> dict[str, Any]:
    """The keywords for `jaxrec.read` that the user set."""
    return {name: values[name].value for name in [*_READING, "day_first"] if values[name].present}


def settings(values: flags.FlagValues, flag: str = "set") -> dict[str, Any]:
    """The names and the values given to --set, or to another flag of that form."""
    form = "OPTION=VALUE, such as --set=latent=64" if flag == "set" else "COLUMN=VALUE"
    for setting in (given := getattr(values, flag)):
        if "=" not in setting:
            raise InputError(f"--{flag} takes {form}, not {setting!r}.")
    return dict(setting.split("=", 1) for setting in given)


def model_folder(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the folder to save the model in", values)
    flags.DEFINE_bool("resume", False, "finish the interrupted fit in --out", values)
    flags.DEFINE_float("checkpoint_seconds", 60, "the time between checkpoints", flag_values=values)
    flags.DEFINE_float(
        "budget", None, "seconds to finish within; auto picks, from 600", flag_values=values
    )
    flags.DEFINE_string("plan", None, "a model folder of auto, or its plan, to repeat", values)


def devices(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("devices", None, "how many to use, if not all", flag_values=values)
    flags.DEFINE_bool("split_layers", False, "split the widest layers among them too", values)
    flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, to train with others", values)
    flags.DEFINE_integer("processes", None, "with --coordinator, how many", flag_values=values)
    flags.DEFINE_integer("process", None, "and which this is, from 0", flag_values=values)
    flags.DEFINE_list("local_devices", None, "and which of this machine's GPUs it takes", values)


def titles(values: flags.FlagValues) -> None:
    flags.DEFINE_string("titles", None, "a file with item ids and titles; orders will do", values)


def read_titles(values: flags.FlagValues, items: Any) -> Any:
    """Those of --titles, if it is given, for a model's or some data's `item_ids`."""
    if values.titles is None:
        return None
    return jaxrec.read_titles(values.titles, values.encoding or "utf-8", items)


def item_table(values: flags.FlagValues) -> None:
    flags.DEFINE_string("item_table", None, "a file of item ids and their features", values)


def tables(values: flags.FlagValues) -> None:
    item_table(values)
    flags.DEFINE_string("user_table", None, "the same for users", values)


def table_options(values: flags.FlagValues) -> dict[str, Any]:
    return {"item_table": values.item_table, "user_table": values.user_table}


def other_folder(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "the folder to save the model in, if not DIR", values)


def corrections(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("replace", False, "correct events of the same user, item and time", values)


def new_items(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("new_items", False, "rank only the items that had no event", values)


def one_model(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model", None, "one that `jaxrec models` lists", values)
    flags.DEFINE_multi_string("set", [], "OPTION=VALUE for the model; may be repeated", values)
    flags.DEFINE_string(
        "protocol", None, "aim at time, last or interactions; time if it can", values
    )
    flags.DEFINE_float(
        "validation", 0.1, "share held out to stop early; 0 trains for --epochs", flag_values=values
    )


def training(values: flags.FlagValues) -> None:
    flags.DEFINE_string("preset", None, "paper gives a model as its paper states it", values)
    flags.DEFINE_integer("epochs", None, "the most passes over the data", flag_values=values)
    flags.DEFINE_integer("seed", 0, "fixes the result", flag_values=values)


def tuning(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("trials", None, "tune with at most so many settings", flag_values=values)
    flags.DEFINE_float("budget", None, "tune a model for about so many seconds", flag_values=values)


def comparing(values: flags.FlagValues) -> None:
    models = "jova_hinge,mult_vae,ials,popular"
    flags.DEFINE_string("models", models, "those to compare: jova,'jova(latent=64)'", values)
    flags.DEFINE_integer("seeds", 1, "how many times to fit each", flag_values=values)
    flags.DEFINE_string("out", None, "a folder for the tables and the report", values)
    flags.DEFINE_bool("resume", False, "use the fits that are finished in --out", values)
    forms = ["text", "csv", "markdown", "latex"]
    flags.DEFINE_enum("format", "text", forms, "how to print the table", values)
    flags.DEFINE_multi_string("set", [], "MODEL.OPTION=VALUE; may be repeated", values)
    flags.DEFINE_string(
        "protocol", None, "hold out interactions (default), users, time or last", values
    )
    flags.DEFINE_string(
        "cutoff", None, "the date at which a backtest's first window starts", values
    )
    flags.DEFINE_string("horizon", None, "the length of a window, such as 14d", values)
    flags.DEFINE_integer("windows", 1, "how many windows to test on", flag_values=values)
    flags.DEFINE_string("test", None, "a file to test on, in place of a protocol", values)
    flags.DEFINE_string("plot", None, "a .png, .svg or .pdf file; else a new compare.png", values)


def own_models(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string("module", [], "a Python file to run, which registers models", values)


def report_file(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "report.html", "the HTML file to write", values)
    flags.DEFINE_string("test", None, "a file to score the model on", values)


def one_user(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string("user", [], "a user the model knows", values)
    flags.DEFINE_string(
        "items", None, 'a new user\'s likes, oldest first: A,B,"C, with a comma"', values
    )
    flags.DEFINE_multi_string("text", [], "a new user's words, alone or with --items", values)
    flags.DEFINE_multi_string("profile", [], "COLUMN=VALUE, one feature of a new user", values)


def many_users(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("all", False, "every user the model knows", values)
    flags.DEFINE_string("history", None, "a file of users' items, reviews or both", values)
    flags.DEFINE_bool("explain", False, "name the like that did most to cause each line", values)


def seen_items(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("allow_seen", False, "let a user's own items be listed", values)


def one_item(values: flags.FlagValues) -> None:
    flags.DEFINE_string("item", None, "an id or a title", values)


def filters(values: flags.FlagValues) -> None:
    for name, meaning in [("only", "list only these items"), ("exclude", "never list these items")]:
        flags.DEFINE_multi_string(name, [], f"{meaning}: A,B", values)
        flags.DEFINE_multi_string(f"{name}_file", [], "the same, from a file", values)
    flags.DEFINE_multi_string("where", [], "a condition: category=Toys or 'price<20'", values)
    flags.DEFINE_string("item_table", None, "a file of columns for rules, such as stock", values)


def caps(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string("max_per", [], "most items that share a value: brand=2", values)


def conditions(values: flags.FlagValues) -> dict[str, dict[str, Any]]:
    """Those of --where. Several values for one column and `=` mean any of them."""
    found: dict[str, dict[str, Any]] = {}
    for typed in values.where:
        if not (match := re.fullmatch(r"(?s)(.+?) *(<=|>=|!=|==?|<|>) *(.*)", typed)):
            raise InputError(f"--where takes a condition such as category=Toys, not {typed!r}.")
        tests, test = found.setdefault(match[1], {}), match[2].replace("==", "=")
        tests[test] = [*tests.get(test, []), match[3]] if test in ("=", "!=") else match[3]
    return found


def every_item(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("all", False, "every item's neighbours", values)


def serving(values: flags.FlagValues) -> None:
    flags.DEFINE_string("host", "127.0.0.1", "the address; any other needs a token", values)
    flags.DEFINE_integer("port", 8000, "0 picks a free one", 0, 65535, values)
    flags.DEFINE_string("token_file", None, "a file with the token, else JAXREC_TOKEN", values)
    flags.DEFINE_string("item_table", None, "a file of columns for rules; it is watched", values)
    flags.DEFINE_bool("index", False, "build an approximate index for a large catalogue", values)


def list_file(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "a .csv, .parquet or .jsonl file to write", values)


def list_length(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("k", 10, "the length of a list", flag_values=values)


def json_output(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("json", False, "print one JSON object", values)
