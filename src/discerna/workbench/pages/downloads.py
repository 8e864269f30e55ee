"""The files of a run, and the commands that repeat it."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

from discerna.commands.output_files import JSON_FILE, MODEL_FILE, RECIPE_FILE, REPORT_FILE, WORKBOOK_FILE
from discerna.commands.recipe import Recipe
from discerna.commands.registry import get_command
from discerna.workbench import exports
from discerna.workbench.runs import Run
from discerna.workbench.shells import SHELLS
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.elements import (
    FIELD_PROPS,
    draw_box,
    draw_button,
    draw_panel,
    draw_text,
    set_accessible_name,
    set_pressed,
)
from discerna.workbench.widgets.reactive import draw_reactive_value

_EXPORT_LAYOUTS = {"Clean table": None, "DISCRIM .dat": "discrim", "DISCRYM .dat": "discrym"}
_FILES = {
    "Report": REPORT_FILE,
    "Workbook": WORKBOOK_FILE,
    "Model": MODEL_FILE,
    "Recipe": RECIPE_FILE,
    "JSON": JSON_FILE,
}
_DEFAULT_SHELL = "PowerShell" if os.name == "nt" else "macOS and Linux"


def draw_download(tab: Tab, title: str, write_file: Callable[..., Path], *arguments: Any) -> None:
    """Draw a button that downloads the file that `write_file(*arguments)` returns."""
    client = ui.context.client  # the button may be redrawn while the file is written

    async def download_file() -> None:
        if (path := await tab.run_task("Writing the files", write_file, *arguments)) is not None:
            with client:
                ui.download.file(path)

    set_accessible_name(draw_button(title, download_file), f"Download {title}")


def draw_downloads(tab: Tab, run: Run) -> None:
    """Draw the download buttons, and a panel with the comment and the equivalent commands."""
    project, result = tab.project, run.result
    with draw_box("panel downloads"):
        with draw_box("line"):
            draw_text("Download", tag="strong")
            for title, name in (_FILES | {name: name for name in result.files}).items():
                if name != MODEL_FILE or result.model is not None:
                    draw_download(tab, title, lambda name: exports.save_results(project, run) / name, name)
            if get_command(result.recipe.command).is_inspection:
                for title, layout in _EXPORT_LAYOUTS.items():
                    draw_download(tab, title, exports.export_table, project, result.recipe, layout)
            draw_download(tab, "Everything (zip)", exports.write_zip, project, run)
        with draw_panel(tab, "Add a comment, or repeat this run with a command"):
            ui.textarea(
                "Comment",
                value=project.get_record(run.number).comment,
                on_change=lambda event: project.update_run(run.number, comment=event.value),
            ).props(f"{FIELD_PROPS} rows=2")
            _draw_inputs(result.recipe)
            draw_reactive_value(
                lambda: (exports.get_titled_recipe(project, run), tab.view.shell),
                lambda state: _draw_commands(tab, *state),
            )


def _draw_inputs(recipe: Recipe) -> None:
    if input_names := exports.get_input_names(recipe):
        with draw_box("line"):
            draw_text("The recipe and these commands run in a folder that holds", "hint")
            for path, name in input_names.items():
                if Path(path).is_dir():
                    draw_text(f"the folder {name} (in the zip)", "hint")
                else:
                    button = draw_button(name, partial(ui.download.file, path, name), "link")
                    set_accessible_name(button, f"Download {name}")


def _draw_commands(tab: Tab, recipe: Recipe, shell: str) -> None:
    shell = shell if shell in SHELLS else _DEFAULT_SHELL
    with draw_box("line steps"):
        for name in SHELLS:
            set_pressed(draw_button(name, partial(tab.update_view, shell=name)), name == shell)
    codes = {
        "command line": exports.format_command_line(recipe, shell),
        "Python": exports.format_script(recipe),
    }
    for title, code in codes.items():
        with draw_box("code"):
            set_accessible_name(draw_text(code, tag="pre"), title).props("role=group")
            set_accessible_name(
                draw_button("Copy", partial(ui.clipboard.write, code), "link"), f"Copy {title}"
            )
