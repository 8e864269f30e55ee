"""Progress and notices on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from discerna.core.events import listen_to_progress
from discerna.core.messages import format_flag, format_message


def print_notices(notices: Iterable[str]) -> None:
    """Print each notice on standard error."""
    for notice in notices:
        print(f"Notice: {format_message(notice, format_flag)}", file=sys.stderr)


def show_progress() -> AbstractContextManager[None]:
    """Show the progress of a block: as a bar on a terminal, and otherwise as one line for each stage."""
    return _show_progress_bar() if sys.stderr.isatty() else _print_stages()


def _print_stages() -> AbstractContextManager[None]:
    printed_stages: set[str] = set()

    def print_stage(stage: str, completed: int, total: int) -> None:
        if stage not in printed_stages:
            printed_stages.add(stage)
            print(f"{stage}...", file=sys.stderr, flush=True)

    return listen_to_progress(print_stage)


@contextmanager
def _show_progress_bar() -> Iterator[None]:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting")

        def update_bar(stage: str, completed: int, total: int) -> None:
            bar.update(task, description=stage, completed=completed, total=total)

        with listen_to_progress(update_bar):
            yield
