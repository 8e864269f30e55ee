"""Opening data, recipes and models, and changing how the data are read, without a browser."""

import io
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE

import discerna
from discerna.core.errors import DiscernaError
from discerna.io.checksum import compute_sha256
from discerna.workbench.exports import write_zip
from discerna.workbench.opening import (
    open_source,
    read_table,
    set_read_values,
    show_source,
    update_read_options,
)
from discerna.workbench.option_changes import get_grouping_values
from discerna.workbench.project import Project
from discerna.workbench.runs import Run
from discerna.workbench.tab import Tab
from discerna.workbench.table import set_cell, set_excluded_rows

CELLS = "mass\twidth\tclass\n" + "".join(
    f"1,2{index:02}.5\t{index * 7 % 11}.5\t{'abc'[index % 3]}\n" for index in range(12)
)


def open_files(tab, contents_by_name):
    files = [
        (name, io.BytesIO(contents.encode() if isinstance(contents, str) else contents))
        for name, contents in contents_by_name.items()
    ]
    open_source(tab, tab.project.uploads.get_path(tab.project.uploads.store_files(files)))
    return read_table(tab) if tab.draft.data else None


def change(tab, **values):
    set_read_values(tab, "change", values)
    return read_table(tab)


def correct_cell(tab, row_number, column, value):
    update_read_options(tab, "correct", partial(set_cell, row_number=row_number, column=column, value=value))
    return read_table(tab)


def make_recipe(tmp_path, data, read="", rest=""):
    (tmp_path / "data").write_bytes(data.encode())
    sha256 = compute_sha256(tmp_path / "data")
    return f"command='compare'\ndata='cells.txt'\nsha256='{sha256}'\n{rest}\n[read]\n{read}"


def make_replicates(names):
    """Return 12 specimens of two classes, each in 3 rows that `names` formats from both indices."""
    rng = np.random.default_rng(0)
    specimens = np.repeat(np.arange(12), 3)
    frame = pd.DataFrame(rng.normal(size=(12, 4))[specimens] + rng.normal(0, 0.3, (36, 4))).add_prefix("v")
    for column, template in names.items():
        frame[column] = [
            template.format(300 + specimen, row % 3 + 1) for row, specimen in enumerate(specimens)
        ]
    return frame.assign(**{"class": np.where(specimens % 2, "a", "b")}).to_csv(index=False), specimens


@pytest.fixture
def workbook(tab):
    content = io.BytesIO()
    frame = pd.read_csv(io.StringIO(CELLS), sep="\t", thousands=",")
    with pd.ExcelWriter(content, engine="xlsxwriter") as writer:
        pd.concat([frame.assign(site=list("xxyy") * 3)] * 4).to_excel(writer, sheet_name="A", index=False)
        frame[:3].assign(**{"class": list("pqp")}).to_excel(writer, sheet_name="B", index=False)
    return open_files(tab, {"book.xlsx": content.getvalue()})


@pytest.mark.parametrize(
    ("names", "title"),
    [
        ({"MouseID": "{}_{}"}, "Part of MouseID"),
        ({"MouseID": "m{}r{}"}, "Part of MouseID"),
        ({"id": "{1}x{1}{0}{1}{0}", "Animal": "m{}"}, "Equal values in Animal"),
    ],
)
def test_offered_grouping_gives_the_specimens_to_the_run(tab, names, title):
    text, specimens = make_replicates(names)
    table = open_files(tab, {"mice.csv": text})
    [grouping] = table.groupings
    assert (grouping.title, grouping.specimen_count) == (title, 12)
    table = change(tab, **get_grouping_values(table, grouping))
    assert [other.matches(table.data.groups) for other in table.groupings] == [True]
    recipe = tab.data.build_recipe()
    data = discerna.io.read.read_dataset(recipe.data, recipe.read)
    np.testing.assert_array_equal(pd.factorize(data.groups)[0], specimens)


def test_specimen_column_without_repeats_gets_the_part_that_repeats(tab):
    open_files(tab, {"mice.csv": make_replicates({"MouseID": "{}_{}"})[0]})
    assert len(set(change(tab, group=["MouseID"]).data.groups)) == 12
    table = change(tab, group=["none"], group_pattern=None)
    assert len(set(table.data.groups)) == 36 and len(set(table.detected_groups)) == 12
    with pytest.raises(DiscernaError, match="groups nothing"):
        change(tab, group=["v0"])


def test_independent_rows_are_offered_no_grouping(tab):
    frame = pd.read_csv(REFERENCE / "iris.csv")
    frame.insert(0, "id", [f"{'abc'[row // 50]}_{row % 50}" for row in range(150)])
    assert open_files(tab, {"iris.csv": frame.to_csv(index=False)}).groupings == ()


def test_batch_order_and_controls_reach_the_recipe(tab):
    frame = pd.read_csv(io.StringIO(CELLS), sep="\t").assign(
        plate=np.repeat(["p", "q"], 6), **{"1": range(12)}
    )
    table = open_files(tab, {"run.csv": frame.to_csv(index=False)})
    table = change(tab, batch="plate", order=table.get_column_reference("1"), qc="c")
    roles = {column.name: column.role for column in table.data.origin.columns}
    assert (roles["plate"], roles["1"], tab.data.build_recipe().read.qc) == ("batch", "order", "c")


def test_evident_class_column_is_suggested(tab):
    assert open_files(tab, {"a.txt": CELLS.replace("class", "kind")}).label_suggestions == (("kind", 3),)
    assert change(tab, label="kind").label_suggestions == ()
    assert open_files(tab, {"b.txt": CELLS.replace("class", "day")}).label_suggestions == ()


def test_each_sheet_keeps_its_corrections_and_excluded_classes(tab, workbook):
    correct_cell(tab, 2, "width", "99")
    table = change(tab, exclude_classes=["c"])
    assert table.excluded_class_rows == set(range(3, 49, 3))
    for values in ({"sheet": "A"}, {"header": 1}, {"header": None}, {"label": "class"}):
        assert change(tab, **values).data.X[1, 1] == 99 and tab.data.read.exclude_classes == ("c",)
    table = change(tab, sheet="B")
    assert list(table.data.classes) == ["p", "q"] and not table.options.edit
    correct_cell(tab, 1, "width", "77")
    tab = Tab(tab.project, tab.queue, tab.key)
    assert change(tab, sheet="A").options.edit == ("2:width=99",) and tab.data.read.exclude_classes == ("c",)
    assert change(tab, sheet="B").options.edit == ("1:width=77",)


def test_excluded_class_does_not_block_another_class_column(tab, workbook):
    change(tab, exclude_classes=["c"])
    table = change(tab, label="site")
    assert len(table.data) == 48 and list(table.data.classes) == ["x", "y"]
    tab.undo()
    assert len(read_table(tab).data) == 32


def test_correction_is_parsed_as_its_column_and_can_be_undone(tab):
    open_files(tab, {"cells.txt": CELLS})
    assert correct_cell(tab, 2, "mass", "1,250").data.X[1, 0] == 1250
    assert correct_cell(tab, 3, "width", "3..5").refused_cell == (3, 1)
    tab.undo()
    assert read_table(tab).edited_cells == {(2, 0)}
    tab.undo()
    assert read_table(tab).data.X[1, 0] == 1201.5


def test_refused_table_keeps_its_corrections_while_other_data_are_open(tab):
    valid = open_files(tab, {"cells.txt": CELLS})
    files = {"typos.txt": CELLS.replace("\t7.5", "\t7..5").replace("\t3.5", "\t3..5")}
    with pytest.raises(DiscernaError, match=r"7\.\.5"):
        open_files(tab, files)
    assert tab.data.source == valid.source
    show_source(tab, tab.view.refused_source)
    assert read_table(tab).refused_cell == (2, 1)
    assert correct_cell(tab, 2, "width", "7.5").refused_cell == (3, 1)
    open_source(tab, valid.source)
    assert open_files(tab, files).refused_cell == (3, 1)
    assert correct_cell(tab, 3, "width", "3.5").data.X.tolist() == valid.data.X.tolist()


def test_recipe_adds_to_the_corrections_of_the_user(tab, tmp_path):
    open_files(tab, {"cells.txt": CELLS})
    correct_cell(tab, 1, "width", "11")
    update_read_options(tab, "exclude", partial(set_excluded_rows, row_numbers=[12]))
    recipe = make_recipe(tmp_path, CELLS, "edit=['1:2=0', '2:2=22']\nexclude_rows=['10 - 11']")
    table = open_files(tab, {"recipe.toml": recipe})
    assert table.data.X[:2, 1].tolist() == [11, 22] and table.excluded_rows == {10, 11, 12}
    assert "2 changes that you made" in tab.message
    tab.undo()
    assert tab.data.read.edit == ("1:width=11",)


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_recipe_fits_the_same_cells_with_other_line_ends(tab, tmp_path, line_end):
    cells = CELLS.replace("\t7.5", "\t7..5")
    recipe = make_recipe(tmp_path, cells.replace("\n", line_end).rstrip(), "edit=['2:width=7.5']")
    assert open_files(tab, {"pasted.txt": cells}).error
    assert open_files(tab, {"recipe.toml": recipe}).data.X[1, 1] == 7.5 and not tab.message
    with pytest.raises(DiscernaError, match=r"does not fit.*another file"):
        open_files(tab, {"pasted.txt": cells.replace("1,200", "1,199"), "recipe.toml": recipe})


@pytest.mark.parametrize("is_zipped", [False, True])
def test_data_open_with_their_recipe_and_its_files(tab, tmp_path, is_zipped):
    source = open_files(tab, {"cells.txt": CELLS}).source
    open_files(tab, {"other.txt": CELLS})
    files = {
        "recipe.toml": make_recipe(tmp_path, CELLS, "edit=['1:width=9']", "test='../new.txt'\nseed=7"),
        "cells.txt": CELLS,
        "new.txt": CELLS[:60],
        "results/model.discerna": "",
    }
    if is_zipped:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        files = {"discerna-results.zip": content.getvalue()}
    assert open_files(tab, files).data.X[0, 1] == 9
    recipe = tab.data.build_recipe()
    assert (recipe.data, recipe.seed, Path(recipe.test).read_text()) == (source, 7, CELLS[:60])
    assert tab.view.step == "ask" and not tab.message


def test_data_named_like_a_result_are_matched_with_their_recipe(tab, tmp_path):
    files = {"recipe.toml": make_recipe(tmp_path, CELLS), "results.xlsx": b""}
    with pytest.raises(DiscernaError, match=r"does not fit results\.xlsx"):
        open_files(tab, files)


def test_data_open_with_a_model_as_its_new_samples(tab):
    fis = REFERENCE / "sugeno.fis"
    names = discerna.load(fis).schema.source_columns
    open_files(
        tab, {"a.fis": fis.read_bytes(), "new.csv": ",".join(names) + "\n" + ",".join("1" * len(names))}
    )
    assert tab.view.step == "apply" and tab.draft.data is None
    assert (Path(tab.draft.apply.model).name, Path(tab.draft.apply.files[0].source).name) == (
        "a.fis",
        "new.csv",
    )


def test_zip_of_spectra_opens_with_its_directories_as_classes(tab, tmp_path):
    rng = np.random.default_rng(0)
    for index, name in enumerate(["pure", "pure", "blend", "blend"]):
        (tmp_path / "oils" / name).mkdir(parents=True, exist_ok=True)
        np.savetxt(tmp_path / "oils" / name / f"{index}.txt", np.c_[np.arange(1000, 1100, 2), rng.random(50)])
    (tmp_path / "oils" / "instrument.toml").write_text("resolution = 2")
    archive = Path(shutil.make_archive(tmp_path / "oils", "zip", tmp_path / "oils"))
    table = open_files(tab, {"oils.zip": archive.read_bytes()})
    assert (table.name, table.data.X.shape, list(table.data.classes)) == ("oils", (4, 50), ["blend", "pure"])


def test_large_file_is_previewed_in_one_chunk_and_run_in_chunks(tab, monkeypatch):
    monkeypatch.setattr("discerna.commands.chunked.MAX_IN_MEMORY_CELLS", 100)
    monkeypatch.setattr("discerna.io.table_loader.CHUNK_CELLS", 100)
    monkeypatch.setattr("discerna.io.formats.delimited.BLOCK_CHARACTERS", 2000)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3))).add_prefix("v")
    table = open_files(tab, {"large.csv": frame.to_csv(index=False)})
    assert table.is_partial and len(table.cells) == len(table.data) < 300
    update_read_options(tab, "exclude", partial(set_excluded_rows, row_numbers=[1, 599]))
    record = tab.submit(tab.data.build_recipe("pca"))
    tab.queue.wait()
    size = tab.project.load_result(record.number).data.source_size
    assert size["samples"] == 598


def test_class_that_fills_the_first_chunks_can_be_excluded(tab, monkeypatch):
    monkeypatch.setattr("discerna.commands.chunked.MAX_IN_MEMORY_CELLS", 100)
    monkeypatch.setattr("discerna.io.table_loader.CHUNK_CELLS", 100)
    monkeypatch.setattr("discerna.io.formats.delimited.BLOCK_CHARACTERS", 2000)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3))).add_prefix("v")
    frame["class"] = np.repeat(["a", "b", "c"], 200)
    key = open_files(tab, {"sorted.csv": frame.to_csv(index=False)}).key
    table = change(tab, exclude_classes=["a"])
    assert table.is_partial and table.key == key and table.data.row_numbers[0] == 201
    with pytest.raises(DiscernaError, match="Every row is left out"):
        change(tab, exclude_classes=["a", "b", "c"])


@pytest.mark.parametrize("columns", [["mass", "width"], range(1000, 1100, 2)], ids=["table", "spectra"])
def test_tables_that_are_dropped_together_are_stacked(tab, tmp_path, columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(24, len(columns))), columns=columns)
    frame["class"] = ["a", "b"] * 12
    parts = {"day10.csv": frame[8:], "day9.csv": frame[:8]}
    table = open_files(tab, {name: part.to_csv(index=False) for name, part in parts.items()})
    assert table.name == "day9.csv, day10.csv" and table.data.y.tolist() == frame["class"].tolist()
    assert len(set(table.data.ids)) == 24
    correct_cell(tab, 10, str(columns[0]), "0.5")
    assert Tab(Project(tab.project.directory), tab.queue).draft == tab.draft

    record = tab.submit(tab.data.build_recipe("inspect"))
    tab.queue.wait()
    zip_path = write_zip(tab.project, Run.load(tab.project, record.number))
    other_tab = Tab(Project.create(tmp_path / "other", "Other"), tab.queue)
    assert open_files(other_tab, {zip_path.name: zip_path.read_bytes()}).data.X[9, 0] == 0.5


def test_spectra_that_are_dropped_together_are_named_after_their_files(tab):
    lines = "".join(f"{1000 + index},{index % 7 / 9:.3f}\n" for index in range(60))
    assert open_files(tab, {"a.csv": lines, "b.csv": lines}).data.ids.tolist() == ["a", "b"]


def test_downloaded_zip_opens_in_another_project(tab, tmp_path):
    open_files(tab, {"cells.txt": CELLS})
    correct_cell(tab, 2, "mass", "1,250")
    record = tab.submit(tab.data.build_recipe("inspect"))
    tab.queue.wait()
    zip_path = write_zip(tab.project, Run.load(tab.project, record.number))
    other_tab = Tab(Project.create(tmp_path / "other", "Other"), tab.queue)
    assert open_files(other_tab, {zip_path.name: zip_path.read_bytes()}).data.X[1, 0] == 1250
    assert other_tab.data.command == "inspect" and not other_tab.message
