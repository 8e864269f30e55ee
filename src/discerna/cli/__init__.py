"""The command line: parse the arguments, call the library, and print the result."""

import io
import os
import sys
from collections.abc import Sequence

lazy from cyclopts import CycloptsError

from discerna.cli.interpreter import configure_interpreter
from discerna.core.errors import DiscernaError
from discerna.core.messages import format_flag, format_message
lazy from discerna.cli.app import build_app

_EXIT_BAD_INPUT = 2
_EXIT_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0, 2 for bad input or 130 for an interruption."""
    if arguments is None:
        configure_interpreter()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app()(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except DiscernaError as error:
        return _report_error(format_message(error.message, format_flag))
    except CycloptsError as error:
        return _report_error(str(error))
    except MemoryError:
        return _report_error("this needs more memory than the machine has. Use fewer rows or variables.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        _discard_standard_output()
    except OSError as error:  # such as standard output on a full disk
        _discard_standard_output()
        return _report_error(
            f"Cannot access {error.filename or 'standard output'}: {error.strerror or error}."
        )
    return 0


def _report_error(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return _EXIT_BAD_INPUT


def _discard_standard_output() -> None:
    """Prevent a second error when the interpreter flushes standard output at exit."""
    if sys.__stdout__ is not None and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
