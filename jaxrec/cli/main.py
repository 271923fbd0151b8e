"""Picks the command, parses its flags, and turns a user's mistake into one message."""

import errno
import gc
import inspect
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from absl import flags

import jaxrec
from jaxrec.cli.commands import COMMANDS, Command
from jaxrec.cli.startup import prepare_for_one_answer
from jaxrec.errors import InputError, is_out_of_memory, unknown
from jaxrec.io.quoting import printable

_HELP = {"-h", "--help", "--helpfull", "help"}


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack an id's letters.
    if sys.argv[1:2] not in (["recommend"], ["similar"], ["explain"]):
        sys.exit(run(sys.argv[1:]))
    prepare_for_one_answer()
    status = run(sys.argv[1:])
    gc.freeze()  # Or Python would walk every object once more on its way out.
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Runs a command line and returns its exit status."""
    log, notes = logging.getLogger("jaxrec"), logging.StreamHandler()
    notes.setFormatter(_Printable())
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        _dispatch(arguments)
        sys.stdout.flush()
    except (InputError, OSError) as error:
        if not _is_closed_pipe(error):
            log.error(f"jaxrec: {error}")
            return 2
        # The reader has had enough, as `head` does. Python must not flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        log.error("jaxrec: The memory ran out. Try less data, or a smaller model such as ials.")
        return 2
    except KeyboardInterrupt:
        log.error("jaxrec: Interrupted.")
        return 130
    finally:
        log.removeHandler(notes)
        log.propagate = True
    return 0


def _is_closed_pipe(error: Exception) -> bool:
    on_windows = sys.platform == "win32" and isinstance(error, OSError) and error.filename is None
    return isinstance(error, BrokenPipeError) or (on_windows and error.args[:1] == (errno.EINVAL,))


def _dispatch(arguments: Sequence[str]) -> None:
    name, *rest = arguments or ["help"]
    if name == "--version":
        print(jaxrec.__version__)
    elif name in _HELP:
        print(f"{jaxrec.__doc__}\n")
        for name, command in COMMANDS.items():
            print(f"  {_usage(name, command):28}{inspect.getdoc(command.run)}")
        print("\nFor a command's flags: jaxrec COMMAND --help")
    elif name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    else:
        _run_command(name, COMMANDS[name], rest)


def _run_command(name: str, command: Command, arguments: Sequence[str]) -> None:
    values = flags.FlagValues()
    for define in command.flags:
        define(values)
    if _HELP & {argument for argument in arguments if argument.startswith("-")}:
        print(f"{_usage(name, command)} [flags]\n\n{inspect.getdoc(command.run)}\n")
        for flag in (values[flag_name] for flag_name in values):
            default = f" (default: {flag.default_unparsed})" if flag.default else ""
            print(f"  --{flag.name:20}{flag.help.splitlines()[0].rstrip(';')}{default}")
        return
    try:
        _, *operands = values(["jaxrec", *arguments])
    except flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", [f"--{f}" for f in values], of=name) from None
    except flags.Error as error:
        raise InputError(f"{error}. See jaxrec {name} --help.") from None
    last = len(command.operands) - 1
    if len(operands) > last + 1 and {"DATA", "TEST", "[NEW]"} & set(command.operands):
        command.run(values, *operands[:last], operands[last:])  # The shell has expanded a glob.
    elif last + ("[NEW]" not in command.operands) <= len(operands) <= last + 1:
        command.run(values, *operands)
    else:
        raise InputError(f"Expected `{_usage(name, command)}`, but got {operands or 'nothing'}.")


def _usage(name: str, command: Command) -> str:
    return " ".join(["jaxrec", name, *command.operands])


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())
