"""Changes to how a table is read, and recipes that come from the page."""

import shutil

import numpy as np
from support import REFERENCE

from discerna.commands.registry import COMMANDS
from discerna.core.messages import Message, Option, format_message
from discerna.io.checksum import compute_sha256
from discerna.io.options import ReadOptions
from discerna.workbench.labels import format_label
from discerna.workbench.questions import list_questions
from discerna.workbench.recipes import adapt_recipe
from discerna.workbench.table import Table, get_excluded_rows, set_cell, set_excluded_rows, update_options

WINE = str(REFERENCE / "wine.csv")


def adapt_recipe_text(tmp_path, text, source=WINE):
    (tmp_path / "recipe.toml").write_text(text)
    adapted = adapt_recipe(str(tmp_path / "recipe.toml"), Table.read(source, ReadOptions()))
    return adapted.recipe, adapted.table, adapted.notices


def test_every_command_has_a_question_even_a_new_one(monkeypatch):
    monkeypatch.setitem(COMMANDS, "new", COMMANDS["pca"])
    assert sorted([*question.commands for question in list_questions()]) == sorted(
        name for name, command in COMMANDS.items() if not command.takes_model
    )


def test_excluded_rows_match_those_of_the_reader():
    assert set_excluded_rows(ReadOptions(), {20, 3, 17, 18, 19}).exclude_rows == ("3,17-20",)
    rows = set((np.flatnonzero(np.random.default_rng(0).random(178) < 0.4) + 1).tolist())
    options = set_excluded_rows(ReadOptions(), rows)
    assert (
        get_excluded_rows(options)
        == rows
        == set(range(1, 179)) - set(Table.read(WINE, options).data.row_numbers)
    )


def test_only_the_last_correction_of_a_cell_is_kept():
    options = set_cell(set_cell(set_excluded_rows(ReadOptions(), [5]), 2, "ash", "1"), 2, "ash", "2")
    assert options.edit == ("2:ash=2",)
    assert update_options(options, {"label": "class"}).edit == options.edit


def test_no_file_that_a_recipe_names_is_kept(tmp_path):
    for name in ("secret.csv", "example:secret.csv"):
        text = f"command='compare'\ndata='{name}'\ntest='{name}'\n[read]\nlabels='{name}'\n"
        recipe, table, notices = adapt_recipe_text(tmp_path, f"{text}[options]\ncosts='{name}'\nrepeats=2")
        assert "secret" not in repr(recipe) + repr(table.options)
        assert recipe.options.repeats == 2 and len(notices) == 3
        assert (
            adapt_recipe_text(tmp_path, f"command='inspect'\n[options]\nexport='{name}'")[0].options.export
            is None
        )


def test_a_recipe_corrects_only_the_file_that_it_was_made_for(tmp_path):
    sha256 = compute_sha256(REFERENCE / "wine.csv")
    text = f"command='pca'\nsha256='{sha256}'\n[read]\nexclude_rows=['2 - 4']\nedit=['1:ash=9']"
    _, table, notices = adapt_recipe_text(tmp_path, text)
    assert table.excluded_rows == {2, 3, 4} and table.data.X[0, 2] == 9 and not notices
    other = shutil.copy(WINE, tmp_path / "other.csv")
    other.write_text(other.read_text().replace("14.23", "14.2"))
    _, table, notices = adapt_recipe_text(tmp_path, text, str(other))
    assert len(table.data) == 178 and table.data.X[0, 2] == 2.43 and "another file" in notices[0]


def test_messages_name_the_fields_of_the_page():
    message = Message(t"Column '--x' is odd. Choose with {Option('label')}, or {Option('use')}.")
    assert (
        format_message(message, format_label)
        == "Column '--x' is odd. Choose with “Class column”, or “Columns to add”."
    )
