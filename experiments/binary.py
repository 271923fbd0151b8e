"""What every experiment binary shares: its data, its folder of results, and how it starts."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags

import jaxrec
from jaxrec.io.atomic import replacing

DATA: flags.FlagHolder[Any] = flags.DEFINE_string("data", None, "a file, or a data set's name")
OUT = flags.DEFINE_string("out", None, "a folder for the results", required=True)


def publish(tables: Sequence[str]) -> None:
    """Writes the tables to `tables.md`, and prints them."""
    text = "\n\n".join(tables)
    write("tables.md", text)
    print(text)


def write(name: str, text: str) -> None:
    """Writes a file in --out, whole or not at all."""
    Path(OUT.value).mkdir(parents=True, exist_ok=True)
    with replacing(Path(OUT.value, name)) as partial:
        partial.write_text(text + "\n", encoding="utf-8")


def kept(name: str, measure: Callable[[], Any]) -> Any:
    """`measure()`, which is kept in --out as JSON, so that a stopped run carries on."""
    if not (path := Path(OUT.value, f"{name}.json")).exists():
        write(path.name, json.dumps(measure()))
    return json.loads(path.read_text())


def start(main: Callable[[], None], needs_data: bool = True) -> None:
    """Runs a binary, with a user's mistake as one message."""

    def guarded(arguments: Sequence[str]) -> None:
        # Our own notes show the progress; gensim's and JAX's would bury them.
        logging.getLogger().setLevel(logging.WARNING)
        logging.getLogger("jaxrec").setLevel(logging.INFO)
        try:
            if arguments[1:]:
                raise jaxrec.InputError(f"Only flags are taken, not {arguments[1]!r}.")
            main()
        except jaxrec.InputError as error:
            raise app.UsageError(str(error), 2) from None

    flags.mark_flags_as_required(["data"] * needs_data)
    app.run(guarded)
