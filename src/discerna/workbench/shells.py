"""Quoting a command for the shells of Linux, macOS and Windows."""

import re
import shlex
from collections.abc import Callable, Sequence

from discerna.commands.output_files import RECIPE_FILE
from discerna.core.quoting import PLAIN_ARGUMENT, quote_for_cmd

_MAX_CMD_LENGTH = 8191
_POWERSHELL_QUOTES = re.compile("['\u2018-\u201b]")


def _join_for_cmd(arguments: Sequence[str]) -> str | None:
    line = " ".join(map(quote_for_cmd, arguments))
    return line if len(line) <= _MAX_CMD_LENGTH and not re.search(r"[\r\n]", line) else None


def _join_for_powershell(arguments: Sequence[str]) -> str | None:
    # Windows PowerShell 5.1 and PowerShell 7 pass these to a program differently.
    if any(re.search(r'"|\s.*\\\Z|\A(--%)?\Z', argument, re.DOTALL) for argument in arguments):
        return None
    return " ".join(
        argument
        if PLAIN_ARGUMENT.fullmatch(argument)
        else f"'{_POWERSHELL_QUOTES.sub(r'\g<0>\g<0>', argument)}'"
        for argument in arguments
    )


SHELLS: dict[str, Callable[[Sequence[str]], str | None]] = {
    "macOS and Linux": shlex.join,
    "PowerShell": _join_for_powershell,
    "Command Prompt": _join_for_cmd,
}


def format_command(arguments: Sequence[str], shell: str) -> str:
    """Return `arguments` quoted for one of `SHELLS` or, if it cannot pass them, the run of the recipe."""
    return SHELLS[shell](arguments) or f"discerna run {RECIPE_FILE}"
