"""Quoting one argument of a command line."""

import re
import shlex
import sys

PLAIN_ARGUMENT = re.compile(r"--[a-z][a-z-]*|[A-Za-z_][\w.:/-]*|[1-9]\d*", re.ASCII)
"""What both Windows shells pass on unchanged. PowerShell takes a comma for an array, and 1kb for a number."""


def quote_argument(argument: str) -> str:
    """Quote for this platform's shell. On Windows that is cmd.exe, whose double quotes PowerShell accepts."""
    return quote_for_cmd(argument) if sys.platform == "win32" else shlex.quote(argument)


def quote_for_cmd(argument: str) -> str:
    """Quote for cmd.exe, and for the C runtime that then splits the line.

    cmd expands %NAME% even between quotes, so each % stands escaped outside them. A quote is doubled,
    since \\" would end the quoting for cmd. Backslashes are doubled before a quote.
    """
    if PLAIN_ARGUMENT.fullmatch(argument):
        return argument
    parts = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", part).replace('"', '""') for part in argument.split("%"))
    return "^%".join(f'"{part}"' if part else "" for part in parts) or '""'
